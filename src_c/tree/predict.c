/* A block of rows goes through one tree after another, so that each is read once. A row's trees are always added in
 * their order, so it has the same bits alone. */
#include <math.h>

#include "compute/compute.h"
#include "tree/walk.h"

enum {
    BLOCK_VALUES = 1 << 15,  /* of rows and their sums, which leaves most of the second-level cache to a tree */
    ROWS_FOR_EACH_TREE = 64, /* a few trees gain nothing from a block that overflows the first-level cache */
    WALK_WORK = 1500,        /* of one row in one tree, in multiply-adds */
    VALUE_WORK = 30,
};

typedef struct {
    const fm_forest *forest;
    fm_forest_output output;
    fm_walkers walkers;
    int64_t width; /* of each row's sums; or for leaves and medians, the number of trees */
    double *sums;
    fm_visit *waiting;
} desk;

typedef struct {
    fm_context *context;
    const fm_matrix *X;
    char *out;
    int64_t block_rows;
    desk *desks;
} prediction;

static bool keeps_each_tree(fm_forest_output output) { return output == FM_LEAF_NUMBERS || output == FM_MEDIAN_VALUE; }

int64_t fm_forest_width(const fm_forest *forest, fm_forest_output output) {
    switch (output) {
    case FM_BEST_CLASSES: return forest->shape.outputs;
    case FM_LEAF_NUMBERS: return forest->count;
    case FM_MEDIAN_VALUE: return 1;
    case FM_MARGINS: return forest->shape.classes == 2 ? 1 : forest->shape.classes;
    default: return fm_value_count(forest->shape);
    }
}

static void add_values(const fm_forest *forest, const double *values, double weight, double *restrict sums) {
    int64_t classes = forest->shape.classes, width = fm_value_count(forest->shape);
    for (int64_t k = 0; k < width && !forest->votes; k++) sums[k] += weight * values[k];
    for (int64_t k = 0; k < width && forest->votes; k += classes) sums[k + fm_winner(values + k, classes)] += weight;
}

typedef enum { ONE_VALUE, ONE_LABEL, SEVERAL, EACH_TREE } leaf_use;

static inline __attribute__((always_inline)) void add_leaf(const desk *d, leaf_use use, int64_t t,
                                                           const fm_tree_node *leaf, double share, double *sums) {
    const fm_forest *forest = d->forest;
    double weight = forest->weights[t] * share;
    if (use == ONE_VALUE)
        *sums += weight * leaf->value;
    else if (use == EACH_TREE)
        sums[t] = d->output == FM_MEDIAN_VALUE ? leaf->value : (double)(leaf - forest->trees[t].nodes);
    else if (use == ONE_LABEL && (forest->votes || leaf->row < 0))
        sums[leaf->winner] += weight;
    else
        add_values(forest, forest->trees[t].values + leaf->row * d->width, weight, sums);
}

/* Whole groups of rows walk one tree together. Each of the others walks a group of trees. */
static inline __attribute__((always_inline)) fm_status walk_plain_trees(fm_context *context, const desk *d,
                                                                        leaf_use use) {
    const fm_forest *forest = d->forest;
    const fm_walkers *walkers = &d->walkers;
    const fm_tree *trees[FM_WALKS];
    const double *rows[FM_WALKS];
    const fm_tree_node *leaves[FM_WALKS];
    int64_t grouped = walkers->count - walkers->count % FM_WALKS;
    for (int64_t t = 0; t < forest->count && grouped; t++) {
        for (int w = 0; w < FM_WALKS; w++) trees[w] = &forest->trees[t];
        for (int64_t i = 0; i < grouped; i += FM_WALKS) {
            for (int w = 0; w < FM_WALKS; w++) rows[w] = walkers->values + (i + w) * walkers->stride;
            fm_walk_in_step(trees, rows, walkers->has_gaps, leaves);
            for (int w = 0; w < FM_WALKS; w++) add_leaf(d, use, t, leaves[w], 1, d->sums + (i + w) * d->width);
        }
        if (t % 64 == 63) FM_TRY(fm_poll(context));
    }
    for (int64_t i = grouped; i < walkers->count; i++) {
        for (int w = 0; w < FM_WALKS; w++) rows[w] = walkers->values + i * walkers->stride;
        for (int64_t t = 0; t < forest->count; t += FM_WALKS) {
            for (int w = 0; w < FM_WALKS; w++) trees[w] = &forest->trees[fm_min(t + w, forest->count - 1)];
            fm_walk_in_step(trees, rows, walkers->has_gaps, leaves);
            for (int w = 0; w < fm_min(FM_WALKS, forest->count - t); w++)
                add_leaf(d, use, t + w, leaves[w], 1, d->sums + i * d->width);
        }
    }
    return FM_OK;
}

/* A row that is spread has the mean of its leaves' values, and counts as being in the one that has most of it. */
static void walk_any_tree(const desk *d, leaf_use use, int64_t t, int64_t i) {
    const fm_tree *tree = &d->forest->trees[t];
    double *sums = d->sums + i * d->width, most = 0;
    for (fm_tree_walk walk = fm_start_walk(tree, d->walkers.values + i * d->walkers.stride, d->waiting); walk.count;) {
        fm_visit visit = fm_next_visit(&walk);
        if (tree->kinds[visit.node] != FM_NO_TEST || (use == EACH_TREE && visit.share <= most)) continue;
        add_leaf(d, use, t, &tree->nodes[visit.node], most = visit.share, sums);
    }
}

static fm_status add_up_trees(fm_context *context, const desk *d) {
    fm_tree_shape shape = d->forest->shape;
    leaf_use use = keeps_each_tree(d->output) ? EACH_TREE
                   : shape.outputs > 1        ? SEVERAL
                   : shape.classes            ? ONE_LABEL
                                              : ONE_VALUE;
    fm_clear(d->sums, d->walkers.count * d->width);
    if (d->forest->is_plain)
        return use == ONE_VALUE   ? walk_plain_trees(context, d, ONE_VALUE)
               : use == ONE_LABEL ? walk_plain_trees(context, d, ONE_LABEL)
                                  : walk_plain_trees(context, d, use);
    for (int64_t t = 0; t < d->forest->count; t++) {
        for (int64_t i = 0; i < d->walkers.count; i++) walk_any_tree(d, use, t, i);
        FM_TRY(fm_poll(context));
    }
    return FM_OK;
}

/* A vote is 1 for its class, and shares out -1 among the others. */
static void write_margins(const desk *d, const double *sums, double *out) {
    int64_t classes = d->width;
    double rivals = (double)fm_max(1, classes - 1), total = 0, whole = d->forest->whole_weight;
    if (d->output == FM_MARGINS && classes == 2) {
        *out = 2 * (sums[1] - sums[0]) / whole;
        return;
    }
    for (int64_t c = 0; c < classes; c++) out[c] = ((double)classes * sums[c] / whole - 1) / rivals;
    if (d->output == FM_MARGINS) return;
    for (int64_t c = 0; c < classes; c++) total += out[c] = exp(out[c] / rivals);
    for (int64_t c = 0; c < classes; c++) out[c] /= total;
}

static void write_rows(const desk *d, void *out) {
    double *values = out;
    int64_t *numbers = out, classes = d->forest->shape.classes, count = d->walkers.count,
            width = fm_forest_width(d->forest, d->output);
    switch (d->output) {
    case FM_MEAN_VALUES:
        for (int64_t k = 0; k < count * width; k++) values[k] = d->sums[k] / d->forest->whole_weight;
        break;
    case FM_BEST_CLASSES:
        for (int64_t k = 0; k < count * width; k++) numbers[k] = fm_winner(d->sums + k * classes, classes);
        break;
    case FM_LEAF_NUMBERS:
        for (int64_t k = 0; k < count * width; k++) numbers[k] = (int64_t)d->sums[k];
        break;
    case FM_MEDIAN_VALUE:
        for (int64_t i = 0; i < count; i++)
            values[i] = fm_compute()->weighted_median(d->sums + i * d->width, d->forest->weights, d->width,
                                                      d->forest->whole_weight / 2);
        break;
    default:
        for (int64_t i = 0; i < count; i++) write_margins(d, d->sums + i * d->width, values + i * width);
    }
}

static fm_status predict_block(void *state, int64_t block, int worker) {
    const prediction *job = state;
    desk *d = &job->desks[worker];
    int64_t first = block * job->block_rows;
    FM_TRY(fm_read_walkers(&d->walkers, job->X, first, fm_min(job->block_rows, job->X->rows - first)));
    if (d->forest->categories) fm_look_up_codes(&d->walkers, d->forest);
    FM_TRY(add_up_trees(job->context, d));
    write_rows(d, job->out + first * fm_forest_width(d->forest, d->output) * (int64_t)sizeof(double));
    return FM_OK;
}

fm_status fm_forest_predict(fm_context *context, const fm_forest *forest, const fm_matrix *X, fm_forest_output output,
                            void *out) {
    if (X->rows == 0) return FM_OK;
    int64_t width = keeps_each_tree(output) ? forest->count : fm_value_count(forest->shape);
    int workers = fm_plan_workers(context, WALK_WORK * (double)X->rows * (double)forest->count +
                                               VALUE_WORK * fm_matrix_stored(X));
    int64_t most = fm_max(FM_WALKS, fm_min(BLOCK_VALUES / (X->columns + width), ROWS_FOR_EACH_TREE * forest->count));
    int64_t tasks = fm_round_up(fm_ceil_divide(X->rows, most), workers);
    fm_arena arena = fm_arena_within(context->loan);
    prediction job = {context, X, out, fm_min(X->rows, fm_round_up(fm_ceil_divide(X->rows, tasks), FM_WALKS)),
                      FM_TAKE(&arena, desk, workers)};
    for (int worker = 0; worker < workers && !arena.failed; worker++)
        job.desks[worker] = (desk){forest,
                                   output,
                                   fm_open_walkers(X, job.block_rows, &arena),
                                   width,
                                   FM_TAKE(&arena, double, job.block_rows *width),
                                   FM_TAKE(&arena, fm_visit, forest->branching)};
    fm_status status =
        arena.failed ? FM_NO_MEMORY
                     : fm_parallel_for(context, workers, fm_ceil_divide(X->rows, job.block_rows), predict_block, &job);
    fm_arena_free(&arena);
    return status;
}
