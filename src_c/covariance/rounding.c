/* Carries a size and an error through a kernel's terms, to tell when single precision is not enough. */
#include "covariance/leaf.h"

/* The error is in units of FM_EPSILON. */
typedef struct {
    double size, error;
} estimate;

void fm_largest_norms(const fm_evaluator *evaluator, const fm_points *points, int64_t first, int64_t count,
                      double *norms) {
    for (int l = 0; l < evaluator->leaf_count; l++)
        for (int64_t i = first; i < first + count; i++)
            norms[l] = fm_larger(norms[l], points->rows[l * points->count + i].squared_norm);
}

static estimate raise_to(estimate base, double exponent) {
    if (exponent == 1) return base;
    if (exponent < 1) return (estimate){INFINITY, INFINITY}; /* the slope has no bound near zero */
    double slope = exponent * pow(base.size, exponent - 1);
    return (estimate){slope * base.size / exponent, slope * (base.error + base.size)};
}

static estimate estimate_leaf(const fm_leaf *leaf, double left_norm, double right_norm) {
    const fm_profile *profile = &leaf->term->profile;
    double long_sum = 1 + sqrt((double)fm_min(leaf->depth, 4096)) / 8;
    if (leaf->term->measure == FM_DOT) {
        double size = sqrt(left_norm * right_norm) + fabs(profile->offset);
        estimate product = {size, size * long_sum};
        return profile->kind == FM_SIGMOID ? (estimate){1, 2 + product.error} : raise_to(product, profile->exponent);
    }
    /* A decaying kernel feels an error only between close points, whose norms are alike. */
    double norm =
        profile->kind == FM_EXP_SINE_SQUARED ? fm_larger(left_norm, right_norm) : fm_smaller(left_norm, right_norm);
    double cancellation = 2 * fm_smaller(norm, leaf->far_norm) * long_sum, conversion = 2 * sqrt(norm) * long_sum;
    return (estimate){1, 1 + fm_larger(cancellation, conversion) * fm_larger(1, profile->exponent)};
}

typedef struct {
    const fm_evaluator *evaluator;
    const double *left_norms, *right_norms;
    int terms_left, leaves_left;
} backward_walk;

static estimate estimate_subtree(backward_walk *w) {
    const fm_term *term = &w->evaluator->kernel.terms[--w->terms_left];
    switch (term->kind) {
    case FM_LEAF:
        w->leaves_left--;
        return estimate_leaf(&w->evaluator->leaves[w->leaves_left], w->left_norms[w->leaves_left],
                             w->right_norms[w->leaves_left]);
    case FM_CONSTANT:
    case FM_WHITE: return (estimate){fabs(term->value), fabs(term->value)};
    case FM_POWER: return raise_to(estimate_subtree(w), term->value);
    case FM_SUM:
    case FM_PRODUCT: {
        estimate b = estimate_subtree(w), a = estimate_subtree(w);
        if (term->kind == FM_SUM) return (estimate){a.size + b.size, a.error + b.error};
        return (estimate){a.size * b.size, a.size * b.error + b.size * a.error};
    }
    default: return (estimate){INFINITY, INFINITY};
    }
}

double fm_estimate_rounding(const fm_evaluator *evaluator, const double *left_norms, const double *right_norms) {
    backward_walk w = {evaluator, left_norms, right_norms, evaluator->kernel.count, evaluator->leaf_count};
    estimate whole = estimate_subtree(&w);
    double rounding = FM_EPSILON * (whole.error + whole.size);
    return isnan(rounding) ? INFINITY : rounding;
}
