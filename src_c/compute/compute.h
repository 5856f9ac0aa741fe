/* The inner loops, built for each CPU level and precision and reached through a table. None allocates or fails. */
#ifndef FM_COMPUTE_H
#define FM_COMPUTE_H

#include "compute/arma.h"
#include "compute/cells.h"
#include "compute/histograms.h"
#include "compute/images.h"
#include "compute/margins.h"
#include "compute/multiplier.h"
#include "compute/neural.h"
#include "compute/profiles.h"
#include "compute/statistics.h"
#include "runtime/runtime.h"

/* A panel holds FM_PANEL rows of data transposed, as panel[feature][row]. Its width is the same at every level. */
#define FM_PANEL ((int64_t)(256 / sizeof(fm_real)))

/* The partial sums that `add_to_lanes` keeps for each row: a cache line of them. */
#define FM_SUM_LANES (FM_PANEL / 4)

/* Buffers that `compress` writes need this much room beyond their last value. */
enum { FM_COMPRESS_SLACK = 16 };

typedef struct {
    const void *start;
    int64_t bytes;
} fm_region;

/* c[i][j] = the sum over k of a[i][k * a_step] times b[k * b_stride + j], added in order of k: an entry's bits do not
 * depend on the shape of the tile that it is in. */
typedef struct {
    const fm_real *const *a;
    int64_t a_step;
    const fm_real *b;
    int64_t b_stride; /* not 0 */
    fm_real *c;
    int64_t c_stride;
    int64_t rows, columns, depth;
    bool accumulate;     /* start from what c holds... */
    const fm_real *bias; /* ...or else from this row, if there is one */
    bool rectify;        /* store zero in place of a negative sum */
    const fm_real *gate; /* laid out as c: store zero where this is not positive */
    const int64_t
        *a_offsets;  /* in place of k * a_step. They make `a` an im2col matrix, without its being written out */
    fm_region ahead; /* to fetch into the cache meanwhile */
    fm_real sign;    /* for `add_product` */
    bool a_floats;   /* for `multiply_transposed`: a's rows are floats, and no shorter than a vector */
    bool upper;      /* for `add_product`: entries below the diagonal may be left out */
} fm_tile;

static inline const fm_real *const *fm_point_at(const fm_real **pointers, const fm_real *first, int64_t count,
                                                int64_t stride) {
    for (int64_t i = 0; i < count; i++) pointers[i] = first + i * stride;
    return pointers;
}

/* The product of `rows` rows, yet to be given, with a whole panel. */
static inline fm_tile fm_panel_product(const fm_real *panel, int64_t rows, fm_real *out) {
    return (fm_tile){.a_step = 1,
                     .b = panel,
                     .b_stride = FM_PANEL,
                     .c = out,
                     .c_stride = FM_PANEL,
                     .rows = rows,
                     .columns = FM_PANEL};
}

/* Equation i is the sum, over k up to i, of coefficients[i * equation_step + k * unknown_step] times row k of the
 * unknowns. They replace the right-hand sides, and have one column or whole vectors of them. */
typedef struct {
    const fm_real *coefficients;
    int64_t equation_step, unknown_step;
    fm_real *unknowns;
    int64_t stride, size, columns;
} fm_substitution;

/* A row of data that is ready to multiply. */
typedef struct {
    const fm_real *values;
    const int32_t *features; /* of each value; NULL when the row is dense */
    int32_t length;
    fm_real squared_norm;
} fm_row;

typedef struct {
    double sum, squares;
} fm_moments;

/* The most rows in an SMO block: their numbers must fit in the low bits of a float. */
enum { FM_MAX_BLOCK = 2048 };

/* The dual problem on a few rows, with all the others held still. */
typedef struct {
    int64_t count;
    fm_multiplier *multipliers; /* moved in place */
    const double *residuals;
    fm_dual_form form;
    double centres[2], gap; /* the middle of each side's scores, and the widest spread, at the start */
    double tolerance;       /* no less than a thousandth of `gap` */
    int64_t max_steps;
} fm_smo_block;

typedef struct {
    int64_t lanes; /* in a vector */

    void (*multiply)(const fm_tile *tile);
    /* Adds the finished sums, times `sign`, to c. `columns` is a multiple of `lanes`, and only `ahead` applies too. */
    void (*add_product)(const fm_tile *tile);
    /* As `multiply`, with (a - b)^2 or |a - b| for the product. `columns` is FM_PANEL. */
    void (*squared_distances)(const fm_tile *tile);
    void (*manhattan_distances)(const fm_tile *tile);
    /* For very few columns: b is read as b[j * b_stride + k], a_step is 1, only `bias` applies too, and the order of
     * addition differs. */
    void (*multiply_transposed)(const fm_tile *tile);
    /* The bits that `multiply` gives for the same rows with their zeros written out. `rows` stands in for a, `columns`
     * is a multiple of `lanes`, and it neither rectifies, gates nor fetches. */
    void (*multiply_sparse)(const fm_row *rows, const fm_tile *tile);
    /* out[j] += the sum over i of weights[i] rows[i][offset + j], for j below `columns`, a multiple of FM_PANEL. */
    void (*add_weighted_rows)(const fm_real *const *rows, const fm_real *weights, int64_t count, int64_t offset,
                              int64_t columns, double *out);
    /* Adds each row of tile[count][FM_PANEL], times `weights`, to its lanes[FM_SUM_LANES]. Their sum is left for later.
     */
    void (*add_to_lanes)(const fm_real *tile, int64_t count, const fm_real *weights, fm_real *lanes);

    /* Turns the upper triangle of block[size][FM_PANEL] into its Cholesky factor, as far as it can, and says how far.
     */
    int64_t (*factorise_block)(fm_real *block, int64_t size);
    void (*substitute)(const fm_substitution *system);

    /* Makes `count` rows the first columns of out, and fills the others with zeros, up to a whole vector. */
    void (*transpose)(const fm_real *const *rows, int64_t count, const fm_grid *out);
    /* out = (values - centre) * scale, in double and then rounded. centre may be NULL. Returns out's squared norm. */
    fm_real (*convert_doubles)(const double *values, const double *centre, double scale, int64_t count, fm_real *out);
    fm_real (*convert_floats)(const float *values, const double *centre, double scale, int64_t count, fm_real *out);
    /* Copies a row for each of out's, and tells whether all their values are finite. */
    bool (*gather_rows)(const fm_real *const *rows, const fm_grid *out);
    bool (*widen_rows)(const float *const *rows, const fm_grid *out);
    /* Keeps the nonzero values and their positions, and counts them. */
    int32_t (*compress)(const fm_real *dense, int32_t count, fm_real *values, int32_t *features);
    /* Of values - shift. */
    fm_moments (*moments)(const fm_real *values, int64_t count, fm_real shift);

    /* Applies a profile in place to tile[count][FM_PANEL]. Given `column_norms`, the tile holds dot products with
     * `rows`, and they are first turned into squared distances. */
    void (*apply_profile)(const fm_profile *profile, fm_real *tile, int64_t count, const fm_row *rows,
                          const fm_real *column_norms);
    /* Replaces a tile of u by the weights times the profile's slope there. `values` are the profile's. */
    fm_profile_sums (*differentiate_profile)(const fm_profile *profile, fm_real *tile, const fm_real *values,
                                             const fm_real *weights, int64_t count);
    void (*weigh_features)(fm_comparison kind, const fm_weighing *weighing);
    /* out = a b + c */
    void (*multiply_add)(fm_operand a, fm_operand b, fm_operand c, int64_t rows, fm_real *out);
    /* `column_scales` may be NULL. */
    void (*scale_tile)(const fm_real *tile, const fm_real *row_scales, const fm_real *column_scales, int64_t rows,
                       fm_real *out);
    double (*sum_tile)(const fm_real *tile, int64_t rows);
    /* Down each of 1 or FM_PANEL columns, with the same bits. `out` has room for FM_PANEL. */
    void (*sum_squares)(const fm_real *values, int64_t rows, int64_t columns, fm_real *out);

    /* Moves pairs of multipliers until the block's KKT gap is under its tolerance, and returns the number of steps.
     * kernel[i] is the block's row i, finite up to a multiple of FM_PANEL. */
    int64_t (*solve_block)(const fm_real *const *kernel, const fm_smo_block *block);
    /* The greatest of sign * (values + offsets), or NaN if a value is not finite. `count` is a multiple of FM_PANEL. */
    fm_real (*greatest_score)(const fm_real *values, const fm_real *offsets, int64_t count, fm_real sign);
    /* Finds the positions of up to `wanted` of the greatest positive (values + offsets - zero) * scale, and counts
     * them. The scores are at most 1, and are told apart to 1 in 30,000. `ranks` is scratch of `count` entries. */
    int64_t (*best_scores)(const fm_real *values, const fm_real *offsets, int64_t count, fm_real zero, fm_real scale,
                           int16_t *ranks, int64_t wanted, int64_t *positions);

    /* Finds the entries of tile[rows][FM_PANEL] that are at most their rows' limits, and counts the rows that have any.
     */
    int64_t (*mark_at_most)(const fm_real *tile, int64_t rows, const fm_real *limits, fm_marked_row *marked);
    /* From a row to each of boxes[features][lows and highs][FM_PANEL]: Manhattan's distance, or half the square of
     * Euclid's. */
    void (*box_distances)(const fm_real *boxes, const fm_real *row, int64_t features, bool is_manhattan, fm_real *out);
    /* A bit for each row of tile[rows][FM_PANEL] in which a value, over its row's and its column's terms, may be at
     * most the row's limit. */
    uint32_t (*find_lesser_ratios)(const fm_real *tile, int64_t rows, const fm_real *row_terms,
                                   const fm_real *column_terms, const fm_real *limits);
    /* Lowers `kept`, unless that is NULL, to the values, and returns the least of all. `count` is a multiple of
     * FM_PANEL. */
    fm_real (*keep_lesser)(fm_real *kept, const fm_real *values, int64_t count);
    /* Lists the rows whose margins the drifts have used up, and counts them. */
    int64_t (*find_unsettled)(const fm_real *margins, const int32_t *labels, int64_t count, const fm_drifts *drifts,
                              int32_t *places);
    void (*rank_centres)(const fm_ranking *ranking);

    /* A row against a vector of doubles: their dot product, and vector += scale * row. Meanwhile `next`, if not NULL,
     * is fetched from memory. */
    double (*row_dot)(const fm_row *row, const double *vector, const fm_row *next);
    void (*row_add)(const fm_row *row, double scale, double *vector);

    void (*activate)(fm_activation kind, const fm_grid *grid);
    /* Multiplies deltas by the derivative of the activation that gave `outputs`. */
    void (*differentiate)(fm_activation kind, const fm_grid *deltas, const fm_real *outputs);
    /* out = in / (1 - rate), with that share of it zeroed. Each row takes one draw from `rows`. */
    void (*drop_out)(const fm_grid *out, const fm_real *in, double rate, fm_random rows);
    /* Both return the sum of the losses times their factors, and write its gradient in the logits to `deltas`. The
     * first takes a target and a factor for each logit, and the second a label and a factor for each row. */
    double (*pointwise_loss)(fm_loss loss, fm_activation kind, int64_t count, const fm_real *logits,
                             const fm_real *targets, const fm_real *factors, fm_real *deltas);
    double (*softmax_loss)(const fm_grid *logits, const int64_t *labels, const fm_real *factors, fm_real *deltas);
    /* Returns the sum of the squares that the parameters had before. */
    double (*update)(const fm_update *rule, const fm_real *gradient, const fm_span *span);
    /* sum = kept * sum + added * values */
    void (*blend)(fm_real *sum, fm_real kept, const fm_real *values, fm_real added, int64_t count);

    void (*step_lstm)(const fm_lstm_step *step);
    /* Returns the unit that is then nearest to the next row. */
    int64_t (*step_map)(const fm_map_step *step);

    /* Adds each column's sum, and its sum of products with `other`'s, or else of squares. */
    void (*sum_columns)(const fm_grid *grid, const fm_real *other, double *sums, double *products);
    void (*scale_columns)(const fm_grid *out, const fm_scaling *scaling);
    /* Adds `count` rows of runs, `stride` apart, to their places. */
    void (*add_runs)(const fm_real *runs, int64_t stride, int64_t count, const fm_runs *to);
    /* `winners` is laid out as `out`. It may be NULL on the way forward, and the mean has no use for it. */
    void (*pool)(const fm_pooling *pooling, const fm_real *in, fm_real *out, fm_real *winners);
    void (*unpool)(const fm_pooling *pooling, const fm_real *deltas, const fm_real *winners, fm_real *in);

    /* From images to Winograd's planes, and back. `bias` and `gate` may be NULL, and work as a tile's do. */
    void (*spread_inputs)(const fm_squares *squares);
    void (*spread_deltas)(const fm_squares *squares);
    void (*collect_outputs)(const fm_squares *squares, const fm_real *bias, bool rectify, const fm_real *gate);
    /* Between kernel[9][count] and planes[16][count], where `count` is a multiple of `lanes`. */
    void (*spread_kernel)(const fm_real *kernel, int64_t count, fm_real *planes);
    void (*collect_kernel)(const fm_real *planes, int64_t count, fm_real *kernel, bool accumulate);

    /* The rest are NULL for floats. */

    /* out = (row - centre) * factor, and zeros up to a whole vector. */
    void (*centre_rows)(const fm_grouped_rows *rows, const fm_grid *out);
    /* Returns the least of 0 and the values, or NaN if any is not finite. */
    double (*add_to_groups)(const fm_grouped_rows *rows, const fm_group_sums *sums);
    /* Adds the rows times their factors, and meanwhile fetches what lies `ahead` bytes after them. */
    void (*add_scaled_rows)(const fm_grouped_rows *rows, int64_t ahead, double *sum);
    /* As `multiply_transposed`, with (b[j][k] (a[i][k] - centres[j][k]))^2 for the product. */
    void (*scaled_distances)(const fm_tile *tile, const double *centres);
    /* sums[width] += a sparse row times table[features][width], whose rows are `stride` apart. */
    void (*add_table_rows)(const fm_row *row, const fm_real *table, int64_t stride, int64_t width, fm_real *sums);
    /* The least of some finite values that has `half` of the weight at or below it. */
    double (*weighted_median)(const double *values, const double *weights, int64_t count, double half);
    /* Its low end is NaN if any value is not finite. */
    fm_extent (*find_range)(const double *values, int64_t count);

    /* Takes from each row the `order` rows before it, times the coefficients from the nearest on. The stride is whole
     * vectors. */
    void (*feed_back_rows)(const fm_grid *rows, const double *coefficients, int64_t order);
    /* Goes on for a millisecond or so, or to the end of the series. */
    void (*run_arma_filter)(fm_arma_filter *filter);

    /* The second adds to what the histograms hold. */
    void (*bin_ranks)(fm_binning *binning);
    void (*fill_histograms)(const fm_histograms *histograms, const fm_binned_rows *rows);
    void (*scan_histograms)(const fm_histograms *histograms, int64_t lanes, fm_bin_scan *scan);
} fm_compute_table;

extern const fm_compute_table FM_TYPED(fm_compute_baseline), FM_TYPED(fm_compute_avx2), FM_TYPED(fm_compute_avx512);

static inline const fm_compute_table *fm_compute(void) {
#ifdef __x86_64__
    if (fm_level == FM_AVX512) return &FM_TYPED(fm_compute_avx512);
    if (fm_level == FM_AVX2) return &FM_TYPED(fm_compute_avx2);
#endif
    return &FM_TYPED(fm_compute_baseline);
}

/* Transposes up to FM_PANEL rows into a panel. */
static inline void fm_pack_panel(const fm_real *const *rows, int64_t count, int64_t depth, fm_real *panel) {
    fm_compute()->transpose(rows, count, &(fm_grid){panel, depth, FM_PANEL, FM_PANEL});
}

#endif
