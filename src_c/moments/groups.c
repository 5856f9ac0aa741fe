/* Each group's sums of values and of squares. */
#include "moments/moments.h"

enum { FAR_OFF = 1000 }; /* variances: a centre whose squared distance from the mean is more was an outlier */

typedef struct {
    const fm_weighted_rows *rows;
    fm_group_sums wanted;
    int64_t size; /* of the sums. They follow a count of blocks with negative values, and any squares follow them */
} grouping;

static double add_sparse_rows(const fm_row *sparse, const fm_grouped_rows *rows, fm_group_sums to) {
    double least = 0, spoilt = 0;
    for (int64_t i = 0; i < rows->count; i++) {
        int64_t place = rows->groups ? rows->groups[i] * rows->columns : 0;
        double factor = rows->factors ? rows->factors[i] : 1;
        for (int32_t k = 0; k < sparse[i].length; k++) {
            double value = sparse[i].values[k];
            least = fm_smaller(least, value), spoilt = isfinite(value) ? spoilt : NAN;
            if (!isnan(to.threshold)) value = value > to.threshold;
            to.sums[place + sparse[i].features[k]] += factor * value;
            if (to.squares) to.squares[place + sparse[i].features[k]] += factor * value * value;
        }
    }
    return least + spoilt;
}

static fm_status add_block(const void *state, fm_summand summand) {
    const grouping *job = state;
    const fm_weighted_rows *all = job->rows;
    bool sparse = fm_matrix_is_sparse(all->X);
    fm_block block;
    FM_TRY(sparse ? fm_view_sparse_rows(all->X, summand.first, summand.count, summand.arena, &block)
                  : fm_view_dense_rows(all->X, summand.first, summand.count, NULL, summand.arena, &block));
    fm_grouped_rows rows = {block.rows,
                            summand.count,
                            all->X->columns,
                            all->weights ? all->weights + summand.first : NULL,
                            all->groups ? all->groups + summand.first : NULL,
                            all->centres,
                            all->X->columns};
    fm_group_sums to = {summand.sums + 1, job->wanted.squares ? summand.sums + 1 + job->size : NULL,
                        job->wanted.threshold};
    double least = sparse ? add_sparse_rows(block.sparse_rows, &rows, to) : fm_compute()->add_to_groups(&rows, &to);
    *summand.sums += least < 0;
    return isnan(least) ? FM_NOT_FINITE : FM_OK;
}

fm_status fm_sum_groups(fm_context *context, const fm_weighted_rows *rows, fm_group_sums out, bool *has_negatives) {
    fm_arena arena = {0};
    grouping job = {rows, out, rows->group_count * rows->X->columns};
    double width = fm_matrix_stored(rows->X) / (double)rows->X->rows, *totals;
    fm_summation sum = {rows->X->rows,
                        fm_block_height(rows->X, width),
                        1,
                        1 + job.size * (out.squares ? 2 : 1),
                        FM_READING_WORK * (4 + width),
                        add_block,
                        &job};
    fm_status status = fm_sum_over_rows(context, &sum, &arena, &totals);
    if (status == FM_OK) {
        *has_negatives = *totals > 0, memcpy(out.sums, totals + 1, (size_t)job.size * sizeof *totals);
        if (out.squares) memcpy(out.squares, totals + 1 + job.size, (size_t)job.size * sizeof *totals);
    }
    fm_arena_free(&arena);
    return status;
}

/* Each group's first guess at its means is one of its heaviest rows. */
static void weigh_groups(const fm_weighted_rows *rows, double *heaviest, double *weights, double *means) {
    int64_t columns = rows->X->columns;
    fm_clear(weights, rows->group_count), fm_clear(means, rows->group_count * columns);
    for (int64_t i = 0; i < rows->X->rows; i++) {
        int64_t group = rows->groups ? rows->groups[i] : 0;
        double weight = rows->weights ? rows->weights[i] : 1;
        weights[group] += weight;
        if (weight <= 2 * heaviest[group] || fm_matrix_is_sparse(rows->X)) continue;
        heaviest[group] = weight, fm_matrix_gather(rows->X, i, NULL, columns, means + group * columns);
    }
}

fm_status fm_group_moments(fm_context *context, fm_weighted_rows rows, double *weights, double *means,
                           double *variances) {
    fm_arena arena = {0};
    int64_t columns = rows.X->columns, size = rows.group_count * columns;
    double *sums = FM_TAKE_ZEROED(&arena, double, size + rows.group_count);
    if (!sums) return FM_NO_MEMORY;
    weigh_groups(&rows, sums, weights, means);
    rows.centres = means;
    fm_status status = FM_OK;
    bool is_far_off = true, has_negatives;
    for (int attempts = fm_matrix_is_sparse(rows.X) ? 1 : 2; attempts && is_far_off && status == FM_OK; attempts--) {
        status = fm_sum_groups(context, &rows, (fm_group_sums){sums, variances, NAN}, &has_negatives);
        is_far_off = false;
        for (int64_t group = 0, k = 0; group < rows.group_count && status == FM_OK; group++)
            for (double weight = weights[group] > 0 ? weights[group] : INFINITY; k < (group + 1) * columns; k++) {
                if (!isfinite(variances[k])) status = FM_OVERFLOW;
                double shift = sums[k] / weight;
                means[k] += shift, variances[k] = fm_larger(0, variances[k] / weight - shift * shift);
                is_far_off |= shift * shift > FAR_OFF * variances[k];
            }
    }
    fm_arena_free(&arena);
    return status;
}
