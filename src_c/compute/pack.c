/* From the caller's rows to the forms that the tile product reads. */
#include "compute/level.h"

FM_INLINE void transpose_square(const fm_real *const *rows, int64_t count, int64_t k, int depth, fm_real *out,
                                int64_t stride) {
    fm_vector square[FM_LANES];
    FM_UNROLL
    for (int i = 0; i < FM_LANES; i++) square[i] = i < count ? fm_load_part(rows[i] + k, depth) : fm_splat(0);
    fm_transpose(square);
    FM_UNROLL
    for (int i = 0; i < FM_LANES; i++)
        if (i < depth) fm_store(out + (k + i) * stride, square[i]);
}

void FM_LOOP(transpose)(const fm_real *const *rows, int64_t count, const fm_grid *out) {
    int64_t depth = out->rows, stride = out->stride;
    for (int64_t row = 0; row < out->columns; row += FM_LANES) {
        fm_real *to = out->values + row;
        int64_t k = 0;
        if (count - row >= FM_LANES)
            for (; k + FM_LANES <= depth; k += FM_LANES)
                transpose_square(rows + row, FM_LANES, k, FM_LANES, to, stride);
        for (; k < depth; k += FM_LANES)
            transpose_square(rows + fm_min(row, count), count - row, k, (int)fm_min(FM_LANES, depth - k), to, stride);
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

/* Squares are summed in registers, because a load that spans two stores waits for both. The last vector ends with the
 * row. */
#define DEFINE_CONVERSION(name, type)                                                                                  \
    FM_INLINE fm_vector name##_vector(const type *values, const double *centre, double scale, int64_t k) {             \
        fm_vector v;                                                                                                   \
        for (int i = 0; i < FM_LANES; i++) v[i] = (fm_real)((values[k + i] - (centre ? centre[k + i] : 0)) * scale);   \
        return v;                                                                                                      \
    }                                                                                                                  \
    FM_INLINE fm_real name##_row(const type *values, const double *centre, double scale, int64_t count,                \
                                 fm_real *out) {                                                                       \
        int64_t k = 0, end = count - FM_LANES;                                                                         \
        fm_vector last = name##_vector(values, centre, scale, end), squares = {0};                                     \
        for (; k < end; k += FM_LANES) {                                                                               \
            fm_vector v = name##_vector(values, centre, scale, k);                                                     \
            fm_store(out + k, v), squares = fm_fma(v, v, squares);                                                     \
        }                                                                                                              \
        fm_store(out + end, last), last = fm_select(fm_lane_numbers() < (fm_lane_bits)(k - end), fm_splat(0), last);   \
        return fm_sum_lanes(fm_fma(last, last, squares));                                                              \
    }                                                                                                                  \
    fm_real FM_LOOP(name)(const type *values, const double *centre, double scale, int64_t count, fm_real *out) {       \
        if (count >= FM_LANES)                                                                                         \
            return centre ? name##_row(values, centre, scale, count, out)                                              \
                          : name##_row(values, NULL, scale, count, out);                                               \
        fm_real squares = 0;                                                                                           \
        for (int64_t k = 0; k < count; k++)                                                                            \
            out[k] = (fm_real)((values[k] - (centre ? centre[k] : 0)) * scale), squares += out[k] * out[k];            \
        return squares;                                                                                                \
    }

DEFINE_CONVERSION(convert_doubles, double)
DEFINE_CONVERSION(convert_floats, float)

bool FM_LOOP(gather_rows)(const fm_real *const *rows, const fm_grid *out) {
    enum { ROWS_AHEAD = 2 }; /* the hardware can't guess where the next row is */
    int64_t whole = out->columns / FM_LANES * FM_LANES;
    int last = (int)(out->columns - whole);
    fm_bits spoilt = {0}; /* v - v has no bit set, unless v is not finite */
    fm_real *to = out->values;
    for (int64_t i = 0, count = out->rows, stride = out->stride; i < count; i++, to += stride) {
        const fm_real *from = rows[i], *later = rows[fm_min(i + ROWS_AHEAD, count - 1)];
        for (int64_t k = 0; k < whole; k += FM_LANES) {
            __builtin_prefetch(later + k, 0, 2);
            fm_vector v = fm_load(from + k);
            fm_store(to + k, v);
            spoilt |= (fm_bits)(v - v);
        }
        if (!last) continue;
        fm_vector v = fm_load_first(from + whole, last);
        fm_store_first(to + whole, v, last);
        spoilt |= (fm_bits)(v - v);
    }
    return fm_sum_lanes((fm_vector)spoilt) == 0;
}

bool FM_LOOP(widen_rows)(const float *const *rows, const fm_grid *out) {
    fm_bits spoilt = {0};
    fm_real *to = out->values;
    for (int64_t i = 0, columns = out->columns; i < out->rows; i++, to += out->stride) {
        const float *from = rows[i];
        /* The last vector ends with the row. */
        for (int64_t k = 0; k < columns && columns >= FM_LANES; k += FM_LANES) {
            int64_t at = fm_min(k, columns - FM_LANES);
            fm_vector v = fm_load_floats(from + at);
            fm_store(to + at, v), spoilt |= (fm_bits)(v - v);
        }
        for (int64_t k = 0; k < columns && columns < FM_LANES; k++)
            to[k] = from[k], spoilt |= (fm_bits)fm_splat(to[k] - to[k]);
    }
    return fm_sum_lanes((fm_vector)spoilt) == 0;
}

int32_t FM_LOOP(compress)(const fm_real *dense, int32_t count, fm_real *values, int32_t *features) {
    int32_t kept = 0, k = 0;
    for (; k + FM_LANES <= count; k += FM_LANES)
        kept += fm_store_nonzero(fm_load(dense + k), k, values + kept, features + kept);
    return kept + fm_store_nonzero(fm_load_first(dense + k, count - k), k, values + kept, features + kept);
}
