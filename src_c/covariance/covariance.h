/* The values of any tree of kernels, a tile at a time. The matrix is never held unless the caller keeps it. */
#ifndef FM_COVARIANCE_H
#define FM_COVARIANCE_H

#include "compute/compute.h"
#include "runtime/runtime.h"

typedef enum { FM_LEAF, FM_CONSTANT, FM_WHITE, FM_SUM, FM_PRODUCT, FM_POWER, FM_PRECOMPUTED, FM_CALLBACK } fm_term_kind;
typedef enum { FM_DOT, FM_SQUARED_DISTANCE, FM_MANHATTAN } fm_measure;

/* A leaf is a profile of a measure between two rows of one source, each multiplied by `scale` and `column_scales`. */
typedef struct {
    fm_term_kind kind;
    double value; /* the constant, the noise level or the exponent */
    int source;
    fm_measure measure;
    fm_profile profile;
    double scale;
    const double *column_scales; /* may be NULL */
} fm_term;

/* Writes the kernel's values between two lists of samples into out[row][column]. Returns nonzero to cancel. */
typedef int (*fm_kernel_callback)(void *state, const int64_t *rows, int64_t row_count, const int64_t *columns,
                                  int64_t column_count, double *out);

/* The terms are in postfix order. FM_PRECOMPUTED and FM_CALLBACK stand alone. */
typedef struct {
    const fm_term *terms;
    int count;
    /* Rows stay dense, and distances come from differences. That costs more, but a matrix stays definite down to
     * rounding, a value is the same either way round, and there is a gradient. */
    bool exact;
} fm_kernel;

/* Samples, as each leaf sees them: sources[0] is the data, and the others are derived from it. A precomputed kernel is
 * the left samples' sources[0], and a callback is the left samples' too. */
typedef struct {
    const fm_matrix *sources;
    fm_kernel_callback callback;
    void *callback_state;
} fm_samples;

/* A kernel's parameters are three for each term, and then each term's column scales. The magnitude is a leaf's scale,
 * and another term's value. */
enum { FM_MAGNITUDE, FM_OFFSET, FM_EXPONENT, FM_SLOTS };

static inline int64_t fm_count_parameters(const fm_kernel *kernel, const fm_samples *samples) {
    int64_t count = FM_SLOTS * kernel->count;
    for (const fm_term *term = kernel->terms; term < kernel->terms + kernel->count; term++)
        if (term->column_scales) count += samples->sources[term->source].columns;
    return count;
}

/* Sums to add to: in the logarithms of the parameters, and unless `inputs` is NULL, in the left samples' features, as
 * inputs[source][sample][column]. A power's exponent has none, nor a polynomial's. */
typedef struct {
    double *parameters;
    double **inputs;
} fm_gradient;

/* A callback must run on the calling thread. */
static inline bool fm_kernel_is_threadable(const fm_kernel *kernel) { return kernel->terms->kind != FM_CALLBACK; }

/* out[i][j] = k(left[i], right[j]). With `right` NULL, the left samples stand on both sides, and white noise counts. */
fm_status fm_gram_f64(fm_context *context, const fm_kernel *kernel, const fm_samples *left, const fm_samples *right,
                      double *out);

/* out[i] = k(samples[i], samples[i]), with white noise if `noisy`. The kernel is neither precomputed nor a callback. */
fm_status fm_gram_diagonal(const fm_kernel *kernel, const fm_samples *samples, bool noisy, double *out);

/* Whether that is the same for every sample. */
bool fm_is_stationary(const fm_kernel *kernel);

/* The variance of the given rows' entries, all columns together, counting rows[i] weights[i] times. */
fm_status fm_pooled_variance(fm_context *context, const fm_matrix *matrix, const int64_t *rows, const double *weights,
                             int64_t count, double *variance);

/* The rest is built for each precision. */
#define fm_evaluator_open FM_TYPED(fm_evaluator_open)
#define fm_points_select FM_TYPED(fm_points_select)
#define fm_points_convert FM_TYPED(fm_points_convert)
#define fm_points_pack FM_TYPED(fm_points_pack)
#define fm_evaluate FM_TYPED(fm_evaluate)
#define fm_largest_norms FM_TYPED(fm_largest_norms)
#define fm_estimate_rounding FM_TYPED(fm_estimate_rounding)

/* A kernel, with the choices that suit one set of samples. It never changes, so threads share it. */
typedef struct {
    fm_kernel kernel;
    struct fm_leaf *leaves;
    int leaf_count, stack_depth;
    int64_t panel_size; /* in values; 0 if panels cannot be kept */
    double row_bytes;   /* to keep one converted row, about */
    double cost;        /* of one value, in single-precision multiply-adds */
} fm_evaluator;

/* A list of samples. Converting and packing them beforehand are both optional, and change no result. */
typedef struct {
    const fm_samples *samples;
    const int64_t *ids;
    int64_t count;
    fm_row *rows; /* [leaf][count] */
    fm_real *panels;
} fm_points;

/* Check the arena afterwards, as `fm_evaluator_open` and `fm_points_convert` do. */
static inline fm_points fm_run_of_points(const fm_samples *samples, int64_t first, int64_t count, fm_arena *arena) {
    int64_t *ids = FM_TAKE(arena, int64_t, count);
    for (int64_t i = 0; ids && i < count; i++) ids[i] = first + i;
    return (fm_points){samples, ids, .count = count};
}

static inline fm_points fm_all_points(const fm_samples *samples, fm_arena *arena) {
    return fm_run_of_points(samples, 0, samples->sources->rows, arena);
}

fm_status fm_evaluator_open(fm_evaluator *evaluator, const fm_kernel *kernel, const fm_points *points, fm_arena *arena);

/* Some of `points`: those at `positions`, or else a run from `first`. Check the arena afterwards. */
fm_points fm_points_select(const fm_evaluator *evaluator, const fm_points *points, const int64_t *positions,
                           int64_t first, int64_t count, fm_arena *arena);

/* Converts the points, unless they are already. Fails if one is not finite, or overflows this precision. */
fm_status fm_points_convert(const fm_evaluator *evaluator, fm_points *points, fm_arena *arena);
fm_status fm_points_pack(const fm_evaluator *evaluator, fm_points *points, fm_arena *arena);

/* The rows of a tile: enough to repay reading a panel, and few enough to stay in the first-level cache. */
enum { FM_TILE_HEIGHT = 48 };

/* values[rows][FM_PANEL]. Those past `columns` are zero. */
typedef struct {
    fm_real *values;
    int64_t first_row, rows, first_column, columns;
} fm_kernel_tile;

typedef struct {
    const fm_points *left; /* converted */
    const fm_points *right;
    int64_t first_column, end_column; /* the first is a multiple of FM_PANEL */
    const int64_t *diagonal;          /* the column that is each left point itself; NULL if the sets are unrelated */
    void (*sink)(void *state, const fm_kernel_tile *tile);
    void *state;
    /* If not NULL, the sink writes a weight for each value in place of reading it, and this gains the gradient of their
     * weighted sum. */
    const fm_gradient *gradient;
} fm_kernel_block;

/* Hands each tile of the block to its sink, on this thread: panel by panel, and from the top down in each. */
fm_status fm_evaluate(const fm_evaluator *evaluator, const fm_kernel_block *block, fm_arena *scratch);

/* As fm_gram_diagonal, in double precision alone. */
fm_status fm_find_diagonal(const fm_evaluator *evaluator, const fm_points *points, bool noisy, double *out,
                           fm_arena *scratch);

/* Raises norms[leaf] to the largest squared norm among a run of converted points. */
void fm_largest_norms(const fm_evaluator *evaluator, const fm_points *points, int64_t first, int64_t count,
                      double *norms);

/* How far rounding may move a kernel value, or its share of a sum, between points that have these norms. */
double fm_estimate_rounding(const fm_evaluator *evaluator, const double *left_norms, const double *right_norms);

#endif
