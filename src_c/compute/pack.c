/* From the caller's rows to the forms that the tile product reads. */
#include "compute/level.h"

FM_INLINE void pack_square(const fm_real *const *rows, int64_t count, int64_t k, int depth, fm_real *out) {
    fm_vector square[FM_LANES];
    FM_UNROLL
    for (int i = 0; i < FM_LANES; i++)
        square[i] = i >= count          ? fm_splat(0)
                    : depth == FM_LANES ? fm_load(rows[i] + k)
                                        : fm_load_first(rows[i] + k, depth);
    fm_transpose(square);
    FM_UNROLL
    for (int i = 0; i < FM_LANES; i++)
        if (i < depth) fm_store(out + (k + i) * FM_PANEL, square[i]);
}

void FM_LOOP(pack_panel)(const fm_real *const *rows, int64_t count, int64_t depth, fm_real *panel) {
    for (int64_t row = 0; row < FM_PANEL; row += FM_LANES) {
        int64_t k = 0;
        if (count - row >= FM_LANES)
            for (; k + FM_LANES <= depth; k += FM_LANES) pack_square(rows + row, FM_LANES, k, FM_LANES, panel + row);
        for (; k < depth; k += FM_LANES)
            pack_square(rows + fm_min(row, count), count - row, k, (int)fm_min(FM_LANES, depth - k), panel + row);
    }
}

FM_INLINE fm_moments moments(const fm_real *values, int64_t count, fm_real shift) {
    fm_vector sums[2] = {0}, squares[2] = {0};
    int64_t k = 0;
    for (; k + 2 * FM_LANES <= count; k += 2 * FM_LANES) {
        FM_UNROLL
        for (int half = 0; half < 2; half++) {
            fm_vector v = fm_load(values + k + half * FM_LANES) - shift;
            sums[half] += v;
            squares[half] = fm_fma(v, v, squares[half]);
        }
    }
    for (; k < count; k += FM_LANES) {
        int lanes = (int)fm_min(FM_LANES, count - k);
        fm_vector v = fm_select(fm_lane_numbers() < lanes, fm_load_first(values + k, lanes) - shift, fm_splat(0));
        sums[0] += v;
        squares[0] = fm_fma(v, v, squares[0]);
    }
    return (fm_moments){fm_sum_lanes(sums[0] + sums[1]), fm_sum_lanes(squares[0] + squares[1])};
}

fm_moments FM_LOOP(moments)(const fm_real *values, int64_t count, fm_real shift) {
    return moments(values, count, shift);
}

#define DEFINE_CONVERSION(name, type)                                                                                  \
    fm_real FM_LOOP(name)(const type *values, const double *centre, double scale, int64_t count, fm_real *out) {       \
        for (int64_t k = 0; k < count; k++) out[k] = (fm_real)((values[k] - (centre ? centre[k] : 0)) * scale);        \
        return (fm_real)moments(out, count, 0).squares;                                                                \
    }

DEFINE_CONVERSION(convert_doubles, double)
DEFINE_CONVERSION(convert_floats, float)

int32_t FM_LOOP(compress)(const fm_real *dense, int32_t count, fm_real *values, int32_t *features) {
    int32_t kept = 0, k = 0;
    for (; k + FM_LANES <= count; k += FM_LANES)
        kept += fm_store_nonzero(fm_load(dense + k), k, values + kept, features + kept);
    return kept + fm_store_nonzero(fm_load_first(dense + k, count - k), k, values + kept, features + kept);
}
