/* Carries a tile of weights back through the kernel's terms, to the gradient of the weighted sum of its values. */
#include "covariance/walk.h"

static void add_input_gradient(const fm_walk *w, const fm_leaf *leaf, fm_weighing all, double *inputs) {
    static const fm_comparison slopes[] = {
        [FM_DOT] = FM_RIGHT_VALUE, [FM_SQUARED_DISTANCE] = FM_DIFFERENCE, [FM_MANHATTAN] = FM_SIGN_OF_DIFFERENCE};
    const fm_term *term = leaf->term;
    double scale = term->scale * (term->measure == FM_SQUARED_DISTANCE ? 2 : 1);
    for (int64_t i = 0; i < all.count; i++) {
        fm_weighing row = {all.weights + i * FM_PANEL, all.rows + i, 1, all.panel, all.depth, all.out};
        fm_compute()->weigh_features(slopes[term->measure], &row);
        double *out = inputs + w->block->left->ids[w->tile.first_row + i] * leaf->depth;
        for (int64_t k = 0; k < leaf->depth; k++)
            out[k] += all.out[k] * scale * (term->column_scales ? term->column_scales[k] : 1);
    }
}

/* The node's `argument` holds the weights of the leaf's measure. */
static void differentiate_measure(const fm_walk *w, const fm_node *node) {
    const fm_leaf *leaf = &w->evaluator->leaves[node->leaf];
    const fm_gradient *gradient = w->block->gradient;
    fm_weighing weighing = {node->argument, w->lefts[node->leaf].values + w->tile.first_row,
                            w->tile.rows,   w->panels[node->leaf].values,
                            leaf->depth,    w->features};
    if (gradient->inputs) add_input_gradient(w, leaf, weighing, gradient->inputs[leaf->term->source]);
    if (!leaf->term->column_scales) return;
    fm_compute()->weigh_features(FM_SQUARED_DIFFERENCE, &weighing);
    for (int64_t k = 0; k < leaf->depth; k++) gradient->parameters[node->column_scales + k] += 2 * w->features[k];
}

static void differentiate(const fm_walk *w, int t, const fm_real *weights) {
    const fm_compute_table *compute = fm_compute();
    const fm_term *term = &w->evaluator->kernel.terms[t];
    const fm_node *node = &w->nodes[t];
    double *out = w->block->gradient->parameters + FM_SLOTS * t;
    fm_operand given = {weights, FM_PANEL};
    int64_t rows = w->tile.rows;
    switch (term->kind) {
    case FM_CONSTANT: out[FM_MAGNITUDE] += term->value * compute->sum_tile(weights, rows); break;
    case FM_WHITE:
        for (const fm_self *self = w->selves; self->row >= 0; self++)
            out[FM_MAGNITUDE] += term->value * weights[self->row * FM_PANEL + self->column];
        break;
    case FM_SUM: differentiate(w, node->first_operand, weights), differentiate(w, t - 1, weights); break;
    case FM_PRODUCT:
        /* Both shares are found first, because going back through an operand spoils the values of its products. */
        compute->multiply_add(given, w->nodes[t - 1].result, w->zeros, rows, node->argument);
        compute->multiply_add(given, w->nodes[node->first_operand].result, w->zeros, rows, node->room);
        differentiate(w, node->first_operand, node->argument), differentiate(w, t - 1, node->room);
        break;
    case FM_POWER:
        compute->differentiate_profile(&(fm_profile){FM_POLYNOMIAL, 0, term->value}, node->argument, node->room,
                                       weights, rows);
        differentiate(w, t - 1, node->argument);
        break;
    case FM_LEAF: {
        fm_profile_sums sums =
            compute->differentiate_profile(&term->profile, node->argument, node->room, weights, rows);
        out[FM_MAGNITUDE] += sums.of_argument * (term->measure == FM_MANHATTAN ? 1 : 2);
        out[FM_OFFSET] += sums.of_offset, out[FM_EXPONENT] += sums.of_exponent;
        differentiate_measure(w, node);
        break;
    }
    case FM_PRECOMPUTED:
    case FM_CALLBACK: break;
    }
}

void fm_differentiate_tile(const fm_walk *walk) {
    differentiate(walk, walk->evaluator->kernel.count - 1, walk->tile.values);
}
