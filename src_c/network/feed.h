/* From the caller's matrices to the rows that a network reads. */
#ifndef FM_FEED_H
#define FM_FEED_H

#include "network/layer.h"

/* Slots for rows of input. If they stay sparse, a slot has room for the longest. */
typedef struct {
    const fm_matrix *matrix;
    double scale;
    int64_t stride;
    fm_real *values;
    int32_t *features;
    fm_row *sparse_rows;       /* NULL if the rows are dense */
    int64_t *steps, step_size; /* NULL unless they are sequences */
} fm_feed;

#define fm_stays_sparse FM_TYPED(fm_stays_sparse)
#define fm_open_feed FM_TYPED(fm_open_feed)
#define fm_fill_feed FM_TYPED(fm_fill_feed)
#define fm_jitter FM_TYPED(fm_jitter)
#define fm_transpose_sparse FM_TYPED(fm_transpose_sparse)

bool fm_stays_sparse(const fm_layer *first, const fm_matrix *matrix);
fm_feed fm_open_feed(fm_arena *arena, const fm_layer *first, fm_selection inputs, int64_t slots);

/* As fm_read_rows, into the slots. */
fm_status fm_fill_feed(const fm_feed *feed, int64_t slot, const int64_t *rows, int64_t count, double *scratch);

/* Shifts and flips an image in place, as `training` asks. `scratch` has room for it. */
void fm_jitter(fm_real *image, fm_shape shape, const fm_training *training, fm_random random, fm_real *scratch);

/* Writes a row of `columns` for each of the matrix's columns, from the first `count` slots of `rows`. */
void fm_transpose_sparse(const fm_feed *rows, int64_t count, const fm_feed *columns);

#endif
