/* Pooling, and the way back through it. A winner is the number of a place in the window. */
#include "compute/level.h"

typedef struct {
    int64_t height, width, row_stride, pixel_stride;
    bool greatest, backward, overlapping;
} window;

FM_INLINE void pool_window(window w, const fm_real *in, fm_real *out, fm_real *winners, int lanes) {
    fm_vector result = fm_load_part(in, lanes), winner = fm_splat(0), number = fm_splat(0);
    for (int64_t i = 0; i < w.height; i++)
        for (int64_t j = i == 0; j < w.width; j++) {
            fm_vector v = fm_load_part(in + i * w.row_stride + j * w.pixel_stride, lanes);
            number += 1;
            if (winners) winner = fm_select(v > result, number, winner);
            result = w.greatest ? fm_greater_or_nan(result, v) : result + v;
        }
    fm_store_part(out, w.greatest ? result : result / (fm_real)(w.height * w.width), lanes);
    if (winners) fm_store_part(winners, winner, lanes);
}

FM_INLINE void unpool_window(window w, fm_real *in, const fm_real *out, const fm_real *winners, int lanes) {
    fm_vector delta = fm_load_part(out, lanes), number = fm_splat(0);
    fm_vector winner = w.greatest ? fm_load_part(winners, lanes) : number;
    if (!w.greatest) delta /= (fm_real)(w.height * w.width);
    for (int64_t i = 0; i < w.height; i++)
        for (int64_t j = 0; j < w.width; j++, number += 1) {
            fm_real *to = in + i * w.row_stride + j * w.pixel_stride;
            fm_vector v = w.greatest ? fm_select(winner == number, delta, fm_splat(0)) : delta;
            fm_store_part(to, w.overlapping ? fm_load_part(to, lanes) + v : v, lanes);
        }
}

FM_INLINE void visit(window w, fm_real *in, fm_real *out, fm_real *winners, int64_t at, int lanes) {
    if (w.backward)
        unpool_window(w, in, out + at, w.greatest ? winners + at : NULL, lanes);
    else
        pool_window(w, in, out + at, winners ? winners + at : NULL, lanes);
}

FM_INLINE void visit_all(window w, fm_pooling p, fm_real *in, fm_real *out, fm_real *winners) {
    int64_t channels = p.input.channels, whole = channels / FM_LANES * FM_LANES;
    for (int64_t y = p.first_row; y < p.end_row; y++) {
        fm_real *corner = in + y * p.down.stride * w.row_stride;
        for (int64_t x = 0; x < p.output.width; x++, corner += p.across.stride * channels) {
            int64_t at = (y * p.output.width + x) * channels;
            for (int64_t c = 0; c < whole; c += FM_LANES) visit(w, corner + c, out, winners, at + c, FM_LANES);
            if (whole < channels) visit(w, corner + whole, out, winners, at + whole, (int)(channels - whole));
        }
    }
}

/* The common window has loops of its own. */
FM_INLINE void choose_loops(const fm_pooling *p, bool backward, fm_real *in, fm_real *out, fm_real *winners) {
    int64_t channels = p->input.channels, row = p->input.width * channels;
    bool overlapping = p->down.stride < p->down.size || p->across.stride < p->across.size;
    if (p->down.size != 2 || p->across.size != 2 || overlapping)
        visit_all((window){p->down.size, p->across.size, row, channels, p->greatest, backward, overlapping}, *p, in,
                  out, winners);
    else if (!p->greatest)
        visit_all((window){2, 2, row, channels, false, backward, false}, *p, in, out, NULL);
    else if (backward || winners)
        visit_all((window){2, 2, row, channels, true, backward, false}, *p, in, out, winners);
    else
        visit_all((window){2, 2, row, channels, true, false, false}, *p, in, out, NULL);
}

void FM_LOOP(pool)(const fm_pooling *pooling, const fm_real *in, fm_real *out, fm_real *winners) {
    choose_loops(pooling, false, (fm_real *)in, out, winners);
}

void FM_LOOP(unpool)(const fm_pooling *pooling, const fm_real *deltas, const fm_real *winners, fm_real *in) {
    fm_axis down = pooling->down, across = pooling->across;
    bool tiles = down.stride == down.size && down.size * pooling->output.height == pooling->input.height &&
                 across.stride == across.size && across.size * pooling->output.width == pooling->input.width;
    if (!tiles) fm_clear(in, fm_shape_size(pooling->input));
    choose_loops(pooling, true, in, (fm_real *)deltas, (fm_real *)winners);
}
