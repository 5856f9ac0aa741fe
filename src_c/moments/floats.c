/* Some rows' part of a scatter matrix, multiplied in single precision and added to the rest in double. */
#include "moments/scatter.h"
#include "product/product.h"

/* Less their centre, and then 1. `centring` reads the block itself. */
static fm_status read_block(const fm_matrix *X, int64_t first, fm_scaling centring, double *scratch, fm_grid block) {
    if (fm_matrix_is_packed(X, FM_FLOAT32) && X->row_stride > 0)
        centring.values = (const float *)fm_matrix_row_start(X, first), centring.value_stride = X->row_stride / 4;
    else
        FM_TRY(fm_read_run_with_gaps(X, first, block, scratch, NULL));
    fm_compute()->scale_columns(&block, &centring);
    for (int64_t i = 0; i < block.rows; i++) block.values[i * block.stride + block.columns] = 1;
    return FM_OK;
}

fm_status fm_scatter_floats(const void *scattering, fm_summand summand) {
    const fm_scattering *job = scattering;
    const fm_matrix *X = job->rows->X;
    int64_t size = job->size, stride = job->stride, features = size - 1, end = summand.first + summand.count;
    int64_t start = summand.part * FM_SCATTER_BAND, step = summand.parts * FM_SCATTER_BAND;
    int64_t band_size = fm_min(size, FM_SCATTER_BAND) * stride;
    float *block = FM_TAKE(summand.arena, float, job->depth *stride);
    float *bands = FM_TAKE(summand.arena, float, fm_ceil_divide(size - start, step) * band_size);
    float *ones = FM_TAKE(summand.arena, float, 2 * features), *offsets = ones + features;
    double *scratch = FM_TAKE(summand.arena, double, features);
    if (summand.arena->failed) return FM_NO_MEMORY;
    for (int64_t j = 0; j < features; j++) ones[j] = 1, offsets[j] = (float)-job->rows->centres[j];
    for (fm_summand rows = summand; rows.first < end; rows.first += rows.count) {
        rows.count = fm_min(job->depth, end - rows.first);
        FM_TRY(read_block(X, rows.first, (fm_scaling){block, ones, .offsets = offsets}, scratch,
                          (fm_grid){block, rows.count, features, stride}));
        float *band = bands;
        for (int64_t top = start; top < size; top += step, band += band_size) {
            int64_t height = fm_min(size - top, FM_SCATTER_BAND);
            for (int64_t i = 0; i < height && rows.first == summand.first; i++)
                fm_clear(band + i * stride + top, stride - top);
            fm_add_band_products((fm_grid){block, rows.count, size, stride}, top, band, fm_rows_after(X, rows));
            for (int64_t i = top; i < top + height && rows.first + rows.count == end; i++)
                fm_compute()->row_add(&(fm_row){band + (i - top) * stride + i, .length = (int32_t)(size - i)}, 1,
                                      summand.sums + i * stride + i);
        }
    }
    return FM_OK;
}
