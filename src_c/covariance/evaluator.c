/* Chooses each leaf's centre and row form from a few of the samples. */
#include "covariance/leaf.h"

enum {
    SURVEYED_ROWS = 15,
    WIDE_DEPTH = 1024, /* a dense panel this deep still sits in the second-level cache */
};

/* A sparse row's value costs about two of a dense row's, and a wide row's about six. */
static const double SPARSE_COST = 2, WIDE_COST = 6, SPARSE_DENSITY = 0.3, WIDE_DENSITY = 0.05;
static const double PROFILE_COST = 16, LOOKUP_COST = 48, CALLBACK_COST = 1000;

/* Keeps the error of a squared distance under about 1e-5 in single precision, and 1e-11 in double. */
static const double FAR_IN_SINGLE = 24, FAR_IN_DOUBLE = 1e4;

/* Sorts every column at once, by exchanges between neighbouring rows. */
static void sort_columns(double *values, int64_t rows, int64_t columns) {
    for (int64_t pass = 0; pass < rows; pass++)
        for (int64_t i = pass % 2; i + 1 < rows; i += 2) {
            double *restrict low = values + i * columns, *restrict high = low + columns;
            for (int64_t j = 0; j < columns; j++) {
                double a = low[j], b = high[j];
                low[j] = fm_smaller(a, b), high[j] = fm_larger(b, a);
            }
        }
}

/* Centres distances on the median, which outliers do not move and which leaves sparse columns sparse. Returns the
 * fraction of values that are off the centre. */
static double survey(fm_leaf *leaf, const fm_points *points, fm_arena *arena) {
    int64_t count = fm_min(SURVEYED_ROWS, points->count), depth = leaf->depth, off_centre = 0;
    double *centre = FM_TAKE_ZEROED(arena, double, depth);
    fm_arena_mark mark = arena->top;
    double *values = FM_TAKE(arena, double, count *depth);
    if (arena->failed || count * depth == 0) return 1;

    for (int64_t i = 0; i < count; i++)
        fm_matrix_gather(&points->samples->sources[leaf->term->source], points->ids[i * points->count / count], NULL,
                         depth, values + i * depth);
    if (leaf->term->measure != FM_DOT) {
        sort_columns(values, count, depth);
        for (int64_t j = 0; j < depth; j++) centre[j] = values[count / 2 * depth + j];
        leaf->centre = centre;
    }
    for (int64_t i = 0; i < count; i++)
        for (int64_t j = 0; j < depth; j++) off_centre += values[i * depth + j] != centre[j];
    arena->top = mark;
    return (double)off_centre / (double)(count * depth);
}

static double far_norm(const fm_term *term, bool wide, bool exact) {
    if (term->measure == FM_DOT) return INFINITY;
    /* A root magnifies the error of a small squared distance, and a sine keeps that of a large one. */
    bool sensitive = term->profile.kind == FM_MATERN_1_2 || term->profile.kind == FM_EXP_SINE_SQUARED;
    if (term->measure == FM_MANHATTAN || sensitive || exact) return 0;
    /* Exact differences of wide rows cost far more than moving to double precision, where that is needed. */
    return sizeof(fm_real) == 4 && !wide ? FAR_IN_SINGLE : FAR_IN_DOUBLE;
}

static void add_leaf(fm_evaluator *evaluator, const fm_term *term, const fm_points *points, fm_arena *arena) {
    const fm_matrix *source = &points->samples->sources[term->source];
    fm_leaf *leaf = &evaluator->leaves[evaluator->leaf_count++];
    double depth = (double)source->columns, stored = fm_matrix_stored(source) / (double)fm_max(source->rows, 1);
    bool exact = evaluator->kernel.exact;
    bool wide = !exact && fm_matrix_is_sparse(source) && depth > WIDE_DEPTH && stored < WIDE_DENSITY * depth;
    *leaf = (fm_leaf){.term = term, .depth = source->columns, .far_norm = far_norm(term, wide, exact)};

    if (wide) {
        leaf->form = FM_WIDE_ROWS;
        evaluator->cost += WIDE_COST * stored;
    } else {
        stored = survey(leaf, points, arena) * depth;
        leaf->form = stored < SPARSE_DENSITY * depth && leaf->far_norm > 0 && !exact ? FM_SPARSE_ROWS : FM_DENSE_ROWS;
        evaluator->cost += leaf->form == FM_SPARSE_ROWS ? SPARSE_COST * stored : depth;
    }
    double bytes = leaf->form == FM_DENSE_ROWS ? depth * sizeof(fm_real) : stored * (sizeof(fm_real) + sizeof(int32_t));
    evaluator->row_bytes += bytes + sizeof(fm_row) + FM_ALIGNMENT;
    evaluator->panel_size += (leaf->depth + 1) * FM_PANEL;
}

fm_status fm_evaluator_open(fm_evaluator *evaluator, const fm_kernel *kernel, const fm_points *points,
                            fm_arena *arena) {
    *evaluator = (fm_evaluator){.kernel = *kernel, .leaves = FM_TAKE(arena, fm_leaf, kernel->count)};
    for (int t = 0, stacked = 0; t < kernel->count && !arena->failed; t++) {
        fm_term_kind kind = kernel->terms[t].kind;
        if (kind == FM_LEAF) add_leaf(evaluator, &kernel->terms[t], points, arena);
        evaluator->cost += kind == FM_PRECOMPUTED ? LOOKUP_COST : kind == FM_CALLBACK ? CALLBACK_COST : PROFILE_COST;
        stacked += kind == FM_SUM || kind == FM_PRODUCT ? -1 : kind != FM_POWER;
        evaluator->stack_depth = (int)fm_max(evaluator->stack_depth, stacked);
    }
    evaluator->cost *= sizeof(fm_real) / sizeof(float);
    for (int l = 0; l < evaluator->leaf_count; l++)
        if (evaluator->leaves[l].form == FM_WIDE_ROWS) evaluator->panel_size = 0;
    return arena->failed ? FM_NO_MEMORY : FM_OK;
}
