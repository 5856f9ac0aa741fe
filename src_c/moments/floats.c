/* A block's part of a scatter matrix, multiplied in single precision and added to the rest in double. */
#include "moments/scatter.h"
#include "product/product.h"

fm_status fm_scatter_floats(const void *scattering, fm_summand summand) {
    const fm_scattering *job = scattering;
    int64_t size = job->size, stride = job->stride, features = size - 1;
    fm_grid block = {FM_TAKE(summand.arena, float, summand.count *stride), summand.count, features, stride};
    float *band = FM_TAKE(summand.arena, float, fm_min(size, FM_SCATTER_BAND) * stride);
    float *ones = FM_TAKE(summand.arena, float, 2 * features), *offsets = ones + features;
    double *scratch = FM_TAKE(summand.arena, double, features);
    if (summand.arena->failed) return FM_NO_MEMORY;
    const fm_matrix *X = job->rows->X;
    fm_scaling centring = {block.values, ones, .offsets = offsets};
    if (fm_matrix_is_packed(X, FM_FLOAT32) && X->row_stride > 0)
        centring.values = (const float *)fm_matrix_row_start(X, summand.first),
        centring.value_stride = X->row_stride / 4;
    else
        FM_TRY(fm_read_run_with_gaps(X, summand.first, block, scratch, NULL));
    for (int64_t j = 0; j < features; j++) ones[j] = 1, offsets[j] = (float)-job->rows->centres[j];
    fm_compute()->scale_columns(&block, &centring);
    for (int64_t i = 0; i < block.rows; i++) block.values[i * stride + features] = 1;
    block.columns = size;
    for (int64_t top = summand.part * FM_SCATTER_BAND; top < size; top += summand.parts * FM_SCATTER_BAND) {
        int64_t end = fm_min(size, top + FM_SCATTER_BAND);
        for (int64_t i = top; i < end; i++) fm_clear(band + (i - top) * stride + top, stride - top);
        fm_add_band_products(block, top, band, fm_rows_after(X, summand, top));
        for (int64_t i = top; i < end; i++)
            fm_compute()->row_add(&(fm_row){band + (i - top) * stride + i, .length = (int32_t)(size - i)}, 1,
                                  summand.sums + i * stride + i);
    }
    return FM_OK;
}
