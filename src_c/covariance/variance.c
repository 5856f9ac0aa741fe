/* The variance behind gamma="scale", in one pass and with no copy of the data. */
#include "covariance/covariance.h"

/* Sums are formed for bands of about this many values and added in order, whatever the number of threads. */
enum { BAND_VALUES = 1 << 17, MEMORY_BOUND_COST = 32 };

typedef struct {
    const fm_matrix *matrix;
    const int64_t *rows;
    const double *weights;
    int64_t count, band_rows, longest_row;
    double shift; /* near the mean, so that the squares do not cancel */
    fm_moments *bands;
    double *scratch;
} variance_job;

static fm_moments row_moments(const variance_job *job, int64_t row, double *scratch) {
    int64_t length = fm_matrix_row_length(job->matrix, row);
    fm_moments moments = fm_compute()->moments(fm_matrix_row_values(job->matrix, row, scratch), length, job->shift);
    double zeros = (double)(job->matrix->columns - length);
    return (fm_moments){moments.sum - zeros * job->shift, moments.squares + zeros * job->shift * job->shift};
}

static fm_status sum_band(void *state, int64_t band, int worker) {
    const variance_job *job = state;
    fm_moments total = {0};
    for (int64_t i = band * job->band_rows; i < fm_min(job->count, (band + 1) * job->band_rows); i++) {
        fm_moments moments = row_moments(job, job->rows[i], job->scratch + worker * job->longest_row);
        total.sum += job->weights[i] * moments.sum;
        total.squares += job->weights[i] * moments.squares;
    }
    job->bands[band] = total;
    return FM_OK;
}

fm_status fm_pooled_variance(fm_context *context, const fm_matrix *matrix, const int64_t *rows, const double *weights,
                             int64_t count, double *variance) {
    double stored = fm_matrix_stored(matrix), columns = (double)matrix->columns;
    variance_job job = {matrix, rows, weights, count,
                        .band_rows = 1 + (int64_t)(BAND_VALUES / (1 + stored / (double)matrix->rows))};
    int64_t bands = fm_ceil_divide(count, job.band_rows);
    int workers = fm_plan_workers(context, stored * MEMORY_BOUND_COST);
    fm_arena arena = {0};
    job.bands = FM_TAKE(&arena, fm_moments, bands);
    for (int64_t i = 0; i < count; i++)
        job.longest_row = fm_max(job.longest_row, fm_matrix_row_length(matrix, rows[i]));
    job.longest_row = fm_round_up(job.longest_row, FM_ALIGNMENT);
    job.scratch = FM_TAKE(&arena, double, workers *job.longest_row);
    fm_status status = arena.failed ? FM_NO_MEMORY : FM_OK;
    if (status == FM_OK) {
        job.shift = row_moments(&job, rows[0], job.scratch).sum / columns;
        status = fm_parallel_for(context, workers, bands, sum_band, &job);
    }
    if (status == FM_OK) {
        double entries = 0, sum = 0, squares = 0;
        for (int64_t i = 0; i < count; i++) entries += weights[i] * columns;
        for (int64_t band = 0; band < bands; band++) sum += job.bands[band].sum, squares += job.bands[band].squares;
        *variance = squares / entries - (sum / entries) * (sum / entries);
    }
    fm_arena_free(&arena);
    return status;
}
