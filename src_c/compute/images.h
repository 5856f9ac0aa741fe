/* What the inner loops of convolution and pooling work on. An image is [height][width][channels], with no padding. */
#ifndef FM_IMAGES_H
#define FM_IMAGES_H

#include "runtime/runtime.h"

typedef struct {
    int64_t height, width, channels;
} fm_shape;

static inline int64_t fm_shape_size(fm_shape shape) { return shape.height * shape.width * shape.channels; }

/* How a window moves along one axis. `padding` zeros come before the image, and as many as are needed after it. */
typedef struct {
    int64_t size, stride, dilation, padding;
} fm_axis;

/* The output rows from `first_row` to `end_row` of one image. A window has neither padding nor dilation. */
typedef struct {
    fm_shape input, output;
    fm_axis down, across;
    int64_t first_row, end_row;
    bool greatest; /* or else the mean */
} fm_pooling;

/* Row i's run k belongs at corners[i] + offsets[k * length]. */
typedef struct {
    fm_real *const *corners;
    const int64_t *offsets;
    int64_t count, length;
} fm_runs;

/* Winograd's F(2x2, 3x3) gets a square of 2 x 2 outputs from 16 products, where the plain sum takes 36. Each of the 16
 * has a plane, with a row of channels for each square. */
enum { FM_PLANES = 16 };

/* A run of squares, numbered along the rows, and then through the images. */
typedef struct {
    fm_real *images;
    fm_shape shape;
    int64_t image_stride;
    int64_t top, left; /* where the first square begins, which may be outside the image */
    int64_t down, across;
    int64_t dilation; /* so many squares in a row or column interleave, each starting a pixel after the last */
    bool pooled;      /* the images are half the size of `shape`, and take each square's greatest output */
    int64_t first, count;
    fm_real *planes;
    int64_t plane_stride, square_stride; /* each a whole number of vectors */
} fm_squares;

#endif
