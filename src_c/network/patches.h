/* The im2col matrix, which has a row for each output pixel and a column for each value in its window. It is never
 * written out to be multiplied: in images with their zeros around them, its entry is at corner(pixel) + offset(column),
 * and the tile product reads it there. */
#ifndef FM_PATCHES_H
#define FM_PATCHES_H

#include "network/layer.h"

/* A band of output rows in each of a block's images, and the input that it reads. */
typedef struct {
    const fm_layer *layer;
    fm_real *values;
    int64_t image_stride, images;
    int64_t first_row, rows;
} fm_patches;

static inline int64_t fm_patch_size(const fm_layer *layer) {
    return layer->spec.down.size * layer->spec.across.size * layer->input.channels;
}

static inline int64_t fm_count_patches(const fm_patches *patches) {
    return patches->images * patches->rows * patches->layer->spec.output.width;
}

#define fm_plan_windows FM_TYPED(fm_plan_windows)
#define fm_open_patches FM_TYPED(fm_open_patches)
#define fm_open_sums FM_TYPED(fm_open_sums)
#define fm_find_corners FM_TYPED(fm_find_corners)
#define fm_input_after FM_TYPED(fm_input_after)
#define fm_add_patches FM_TYPED(fm_add_patches)
#define fm_close_sums FM_TYPED(fm_close_sums)

/* Sets the layer's offsets, and its scratch for each row, which the functions below are given as `scratch`. */
void fm_plan_windows(fm_layer *layer, fm_arena *arena);

fm_patches fm_open_patches(const fm_layer *layer, const fm_block *block, fm_range outputs, fm_real *scratch);
void fm_find_corners(const fm_patches *patches, int64_t first, int64_t count, fm_real **corners);

/* As much input again as the patches moved through, from where they end. It may lie beyond the block. */
fm_region fm_input_after(const fm_patches *patches, const fm_block *block);

/* col2im: open the sums, add each pixel's row of the matrix, and close them to get the block's input deltas. */
fm_patches fm_open_sums(const fm_layer *layer, const fm_block *block, fm_real *scratch);
void fm_add_patches(const fm_patches *sums, int64_t first, fm_grid rows);
void fm_close_sums(const fm_patches *sums, const fm_block *block);

#endif
