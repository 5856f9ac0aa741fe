/* The transforms of Winograd's F(2x2, 3x3). Along one axis, with d the inputs, g the kernel and m their products:
 *
 *     m = (d0 - d2, d1 + d2, d2 - d1, d1 - d3) * (g0, (g0 + g1 + g2) / 2, (g0 - g1 + g2) / 2, g2)
 *     outputs = (m0 + m1 + m2, m1 - m2 - m3)
 *
 * They only add and halve, so the result is about as accurate as the plain sum. The gradients are their transposes. */
#include "compute/level.h"

typedef enum { INPUTS, DELTAS, OUTPUTS, POOLED_OUTPUTS } transform;

/* One vector of channels of one square. */
typedef struct {
    fm_real *corner, *plane;
    int64_t row_stride, pixel_stride, plane_stride;
    unsigned rows, columns; /* a bit for each that is inside the image */
    int lanes;
    const fm_real *bias, *gate;
    bool rectify;
} square;

FM_INLINE bool is_inside(square s, int i, int j) { return (s.rows >> i & 1) && (s.columns >> j & 1); }
FM_INLINE int64_t place(square s, int i, int j) { return i * s.row_stride + j * s.pixel_stride; }

FM_INLINE fm_vector pixel(square s, int i, int j) {
    return is_inside(s, i, j) ? fm_load_part(s.corner + place(s, i, j), s.lanes) : fm_splat(0);
}

FM_INLINE void spread(transform kind, const fm_vector d[4], fm_vector m[4]) {
    if (kind == INPUTS)
        m[0] = d[0] - d[2], m[1] = d[1] + d[2], m[2] = d[2] - d[1], m[3] = d[1] - d[3];
    else
        m[0] = d[0], m[1] = d[0] + d[1], m[2] = d[0] - d[1], m[3] = -d[1];
}

FM_INLINE void spread_square(transform kind, square s) {
    int side = kind == INPUTS ? 4 : 2;
    fm_vector rows[4][4] = {0}, line[4] = {0}, spread_line[4];
    FM_UNROLL
    for (int i = 0; i < side; i++) {
        FM_UNROLL
        for (int j = 0; j < side; j++) line[j] = pixel(s, i, j);
        spread(kind, line, rows[i]);
    }
    FM_UNROLL
    for (int j = 0; j < 4; j++) {
        spread(kind, (fm_vector[]){rows[0][j], rows[1][j], rows[2][j], rows[3][j]}, spread_line);
        FM_UNROLL
        for (int i = 0; i < 4; i++) fm_store(s.plane + (4 * i + j) * s.plane_stride, spread_line[i]);
    }
}

FM_INLINE fm_vector collect(const fm_vector m[4], int output) {
    return output == 0 ? m[0] + (m[1] + m[2]) : (m[1] - m[2]) - m[3];
}

FM_INLINE void collect_square(transform kind, square s) {
    fm_vector columns[2][4], m[4], bias = s.bias ? fm_load(s.bias) : fm_splat(0);
    FM_UNROLL
    for (int i = 0; i < 4; i++) {
        FM_UNROLL
        for (int j = 0; j < 4; j++) m[j] = fm_load(s.plane + (4 * i + j) * s.plane_stride);
        columns[0][i] = collect(m, 0), columns[1][i] = collect(m, 1);
    }
    FM_UNROLL
    for (int output = 0; output < 4; output++) {
        int i = output / 2, j = output % 2;
        if (kind == POOLED_OUTPUTS ? output > 0 : !is_inside(s, i, j)) continue;
        fm_vector v = collect(columns[j], i);
        if (kind == POOLED_OUTPUTS)
            v = fm_greater_or_nan(fm_greater_or_nan(v, collect(columns[0], 1)),
                                  fm_greater_or_nan(collect(columns[1], 0), collect(columns[1], 1)));
        v += bias;
        if (s.rectify) v = fm_greater(fm_splat(0), v);
        if (s.gate) v = fm_where_positive(fm_load_part(s.gate + place(s, i, j), s.lanes), v);
        fm_store_part(s.corner + place(s, i, j), v, s.lanes);
    }
}

FM_INLINE void run_channels(transform kind, square s, int64_t channels) {
    for (s.lanes = FM_LANES; channels >= FM_LANES; channels -= FM_LANES) {
        kind >= OUTPUTS ? collect_square(kind, s) : spread_square(kind, s);
        s.corner += FM_LANES, s.plane += FM_LANES;
        if (s.bias) s.bias += FM_LANES;
        if (s.gate) s.gate += FM_LANES;
    }
    if ((s.lanes = (int)channels)) kind >= OUTPUTS ? collect_square(kind, s) : spread_square(kind, s);
}

/* A square's place along one axis, and a bit for each of its pixels that is inside the image. */
typedef struct {
    int64_t number, phase, start;
    unsigned inside;
} cursor;

FM_INLINE cursor placed(int64_t number, int64_t phase, int64_t start, int64_t dilation, int64_t size) {
    unsigned inside = 0;
    FM_UNROLL
    for (int i = 0; i < 4; i++) inside |= (unsigned)((uint64_t)(start + i * dilation) < (uint64_t)size) << i;
    return (cursor){number, phase, start, inside};
}

FM_INLINE cursor cursor_at(int64_t number, int64_t origin, int64_t dilation, int64_t size) {
    return placed(number, number % dilation, origin + 2 * number - number % dilation, dilation, size);
}

FM_INLINE cursor next(cursor c, int64_t dilation, int64_t size) {
    bool wraps = c.phase + 1 == dilation;
    return placed(c.number + 1, wraps ? 0 : c.phase + 1, c.start + 1 + (wraps ? dilation : 0), dilation, size);
}

FM_INLINE void run_squares(transform kind, const fm_squares *given, const fm_real *bias, bool rectify,
                           const fm_real *gate) {
    fm_squares run = *given;
    int64_t channels = run.shape.channels, height = run.shape.height, width = run.shape.width, dilation = run.dilation;
    int64_t image = run.first / run.across / run.down;
    cursor top = cursor_at(0, run.top, dilation, height), left = cursor_at(0, run.left, dilation, width);
    cursor y = cursor_at(run.first / run.across % run.down, run.top, dilation, height);
    cursor x = cursor_at(run.first % run.across, run.left, dilation, width);
    unsigned all = kind == INPUTS ? 15 : 3;
    for (int64_t i = 0; i < run.count; i++) {
        int64_t at = image * run.image_stride + (y.start * width + x.start) * channels;
        if (kind == POOLED_OUTPUTS) at = image * run.image_stride + (y.number * run.across + x.number) * channels;
        square s = {
            .corner = run.images + at,
            .plane = run.planes + i * run.square_stride,
            .row_stride = dilation * width * channels,
            .pixel_stride = dilation * channels,
            .plane_stride = run.plane_stride,
            .rows = y.inside & all,
            .columns = x.inside & all,
            .bias = bias,
            .gate = gate ? gate + at : NULL,
            .rectify = rectify,
        };
        if ((s.rows & s.columns) == all) {
            s.rows = s.columns = all; /* as constants, so that this copy of the loop has no tests */
            run_channels(kind, s, channels);
        } else {
            run_channels(kind, s, channels);
        }
        if ((x = next(x, dilation, width)).number < run.across) continue;
        x = left, y = next(y, dilation, height);
        if (y.number == run.down) y = top, image++;
    }
}

void FM_LOOP(spread_inputs)(const fm_squares *squares) { run_squares(INPUTS, squares, NULL, false, NULL); }

void FM_LOOP(spread_deltas)(const fm_squares *squares) { run_squares(DELTAS, squares, NULL, false, NULL); }

void FM_LOOP(collect_outputs)(const fm_squares *squares, const fm_real *bias, bool rectify, const fm_real *gate) {
    if (squares->pooled)
        run_squares(POOLED_OUTPUTS, squares, bias, rectify, NULL);
    else
        run_squares(OUTPUTS, squares, bias, rectify, gate);
}

FM_INLINE void spread_three(fm_vector g0, fm_vector g1, fm_vector g2, fm_vector u[4]) {
    u[0] = g0, u[1] = (g0 + g2 + g1) / 2, u[2] = (g0 + g2 - g1) / 2, u[3] = g2;
}

void FM_LOOP(spread_kernel)(const fm_real *kernel, int64_t count, fm_real *planes) {
    for (const fm_real *end = kernel + count; kernel < end; kernel += FM_LANES, planes += FM_LANES) {
        fm_vector rows[3][4], u[4];
        FM_UNROLL
        for (int i = 0; i < 3; i++) {
            const fm_real *g = kernel + 3 * i * count;
            spread_three(fm_load(g), fm_load(g + count), fm_load(g + 2 * count), rows[i]);
        }
        FM_UNROLL
        for (int j = 0; j < 4; j++) {
            spread_three(rows[0][j], rows[1][j], rows[2][j], u);
            FM_UNROLL
            for (int i = 0; i < 4; i++) fm_store(planes + (4 * i + j) * count, u[i]);
        }
    }
}

FM_INLINE void collect_three(fm_vector u0, fm_vector u1, fm_vector u2, fm_vector u3, fm_vector g[3]) {
    g[0] = u0 + (u1 + u2) / 2, g[1] = (u1 - u2) / 2, g[2] = u3 + (u1 + u2) / 2;
}

void FM_LOOP(collect_kernel)(const fm_real *planes, int64_t count, fm_real *kernel, bool accumulate) {
    for (const fm_real *end = planes + count; planes < end; planes += FM_LANES, kernel += FM_LANES) {
        fm_vector rows[4][3], g[3];
        FM_UNROLL
        for (int i = 0; i < 4; i++) {
            const fm_real *u = planes + 4 * i * count;
            collect_three(fm_load(u), fm_load(u + count), fm_load(u + 2 * count), fm_load(u + 3 * count), rows[i]);
        }
        FM_UNROLL
        for (int j = 0; j < 3; j++) {
            collect_three(rows[0][j], rows[1][j], rows[2][j], rows[3][j], g);
            FM_UNROLL
            for (int i = 0; i < 3; i++) {
                fm_real *to = kernel + (3 * i + j) * count;
                fm_store(to, accumulate ? fm_load(to) + g[i] : g[i]);
            }
        }
    }
}
