#include "network/feed.h"

#include <string.h>

/* A stored value costs the sparse products about as much as this many cost the dense ones. */
enum { SPARSE_COST = 5 };

bool fm_stays_sparse(const fm_layer *first, const fm_matrix *matrix) {
    return fm_matrix_is_sparse(matrix) && (first->wide || first->weights.transposed) &&
           SPARSE_COST * fm_matrix_stored(matrix) < (double)matrix->rows * (double)matrix->columns;
}

fm_feed fm_open_feed(fm_arena *arena, const fm_layer *first, fm_selection inputs, int64_t slots) {
    const fm_matrix *matrix = inputs.matrix;
    fm_feed feed = {matrix, inputs.scale, .stride = first->input_stride};
    if (fm_stays_sparse(first, matrix)) {
        feed.stride = 0;
        for (int64_t row = 0; row < matrix->rows; row++)
            feed.stride = fm_max(feed.stride, fm_matrix_row_length(matrix, row));
        feed.features = FM_TAKE(arena, int32_t, slots *feed.stride);
        feed.sparse_rows = FM_TAKE(arena, fm_row, slots);
    }
    if (fm_has_time_axis(first->spec.kind))
        feed.steps = FM_TAKE(arena, int64_t, slots), feed.step_size = first->input.channels;
    feed.values = FM_TAKE(arena, fm_real, slots * feed.stride);
    return feed;
}

static fm_status read_sequence(const fm_feed *feed, int64_t slot, int64_t row, double *scratch) {
    const fm_matrix *matrix = feed->matrix;
    fm_matrix stored = {fm_matrix_row_start(matrix, row), matrix->dtype, 1, fm_matrix_row_length(matrix, row),
                        .value_stride = matrix->value_stride};
    feed->steps[slot] = stored.columns / feed->step_size;
    return fm_read_rows(&stored, feed->scale, &(int64_t){0},
                        (fm_grid){feed->values + slot * feed->stride, 1, stored.columns, feed->stride}, scratch);
}

fm_status fm_fill_feed(const fm_feed *feed, int64_t slot, const int64_t *rows, int64_t count, double *scratch) {
    for (int64_t i = 0; i < count && feed->steps; i++) FM_TRY(read_sequence(feed, slot + i, rows[i], scratch));
    if (feed->steps) return FM_OK;
    if (!feed->sparse_rows) {
        fm_grid out = {feed->values + slot * feed->stride, count, feed->matrix->columns, feed->stride};
        return fm_read_rows(feed->matrix, feed->scale, rows, out, scratch);
    }
    for (int64_t i = 0, at = slot * feed->stride; i < count; i++, at += feed->stride)
        FM_TRY(fm_read_sparse_row(feed->matrix, feed->scale, rows[i], feed->values + at, feed->features + at, scratch,
                                  &feed->sparse_rows[slot + i]));
    return FM_OK;
}

void fm_jitter(fm_real *image, fm_shape shape, const fm_training *training, fm_random random, fm_real *scratch) {
    int64_t most = training->max_shift, channels = shape.channels;
    int64_t down = shape.height > 1 ? fm_random_below(&random, 2 * most + 1) - most : 0;
    int64_t across = fm_random_below(&random, 2 * most + 1) - most;
    bool upturned = training->flip_down && fm_random_below(&random, 2);
    bool mirrored = training->flip_across && fm_random_below(&random, 2);
    size_t bytes = (size_t)fm_shape_size(shape) * sizeof *image;
    memcpy(scratch, image, bytes);
    memset(image, 0, bytes);
    for (int64_t y = fm_max(0, down); y < fm_min(shape.height, shape.height + down); y++) {
        const fm_real *from = scratch + (upturned ? shape.height - 1 - (y - down) : y - down) * shape.width * channels;
        fm_real *to = image + y * shape.width * channels;
        for (int64_t c = 0; c < channels; c++)
            for (int64_t x = fm_max(0, across); x < fm_min(shape.width, shape.width + across); x++)
                to[x * channels + c] = from[(mirrored ? shape.width - 1 - (x - across) : x - across) * channels + c];
    }
}

void fm_transpose_sparse(const fm_feed *rows, int64_t count, const fm_feed *columns) {
    fm_row *out = columns->sparse_rows;
    memset(out, 0, (size_t)rows->matrix->columns * sizeof *out);
    for (const fm_row *row = rows->sparse_rows; row < rows->sparse_rows + count; row++)
        for (int32_t k = 0; k < row->length; k++) out[row->features[k]].length++;
    for (int64_t j = 0, at = 0; j < rows->matrix->columns; j++) {
        int32_t length = out[j].length;
        out[j] = (fm_row){columns->values + at, columns->features + at, 0, 0};
        at += length;
    }
    for (int32_t i = 0; i < count; i++) {
        fm_row row = rows->sparse_rows[i];
        for (int32_t k = 0; k < row.length; k++) {
            fm_row *column = &out[row.features[k]];
            int64_t at = column->values - columns->values + column->length++;
            columns->values[at] = row.values[k], columns->features[at] = i;
        }
    }
}
