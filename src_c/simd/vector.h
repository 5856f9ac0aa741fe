/* The vector type, the tile shape that suits it, and the few operations that vector extensions cannot say. */
#ifndef FM_VECTOR_H
#define FM_VECTOR_H

#include <string.h>

#include "runtime/runtime.h"

#ifdef FM_SINGLE
#    define FM_BY_PRECISION(single, double) single
#else
#    define FM_BY_PRECISION(single, double) double
#endif

/* A tile's sums, one row of its right operand and a broadcast value must fit the registers: 32, or 16 below AVX-512. */
#define FM_TILE_ROWS 6
#if defined(__AVX512F__)
#    define FM_VECTOR_BYTES 64
#    define FM_TILE_VECTORS 4
#    define FM_X86(operation) FM_BY_PRECISION(_mm512_##operation##_ps, _mm512_##operation##_pd)
#elif defined(__AVX2__)
#    define FM_VECTOR_BYTES 32
#    define FM_TILE_VECTORS 2
#    define FM_X86(operation) FM_BY_PRECISION(_mm256_##operation##_ps, _mm256_##operation##_pd)
#elif defined(__x86_64__)
#    define FM_VECTOR_BYTES 16
#    define FM_TILE_VECTORS 2
#    define FM_X86(operation) FM_BY_PRECISION(_mm_##operation##_ps, _mm_##operation##_pd)
#else
#    define FM_VECTOR_BYTES 16
#    define FM_TILE_VECTORS 4
#    define FM_NEON(operation) FM_BY_PRECISION(v##operation##q_f32, v##operation##q_f64)
#endif

#ifdef FM_X86
#    include <immintrin.h>
#else
#    include <arm_neon.h>
#endif

#define FM_LANES (FM_VECTOR_BYTES / FM_BY_PRECISION(4, 8))
#define FM_INLINE static inline __attribute__((always_inline))

/* Given a count, Clang unrolls before it has inlined the loop's constant bound, and then keeps a tile in memory. */
#ifdef __clang__
#    define FM_UNROLL _Pragma("clang loop unroll(full)")
#else
#    define FM_UNROLL _Pragma("GCC unroll 16")
#endif

typedef FM_BY_PRECISION(int32_t, int64_t) fm_lane_bits;
typedef fm_real fm_vector __attribute__((vector_size(FM_VECTOR_BYTES)));
typedef fm_lane_bits fm_bits __attribute__((vector_size(FM_VECTOR_BYTES))); /* also what a comparison gives */

/* f(0), f(1), ... for each lane. */
#define FM_LANES_2(f) f(0), f(1)
#define FM_LANES_4(f) FM_LANES_2(f), f(2), f(3)
#define FM_LANES_8(f) FM_LANES_4(f), f(4), f(5), f(6), f(7)
#define FM_LANES_16(f) FM_LANES_8(f), f(8), f(9), f(10), f(11), f(12), f(13), f(14), f(15)
#if FM_LANES == 16
#    define FM_EACH_LANE FM_LANES_16
#elif FM_LANES == 8
#    define FM_EACH_LANE FM_LANES_8
#elif FM_LANES == 4
#    define FM_EACH_LANE FM_LANES_4
#else
#    define FM_EACH_LANE FM_LANES_2
#endif
#define FM_LANE(i) (i)
#define FM_ZIP_LOW(i) ((i) / 2 + (i) % 2 * FM_LANES)
#define FM_ZIP_HIGH(i) (FM_ZIP_LOW(i) + FM_LANES / 2)
#ifdef __clang__
#    define FM_SHUFFLE(a, b, source) __builtin_shufflevector(a, b, FM_EACH_LANE(source))
#else
#    define FM_SHUFFLE(a, b, source) __builtin_shuffle(a, b, (fm_bits){FM_EACH_LANE(source)})
#endif

FM_INLINE fm_vector fm_splat(fm_real value) { return value - (fm_vector){0}; }
FM_INLINE fm_bits fm_lane_numbers(void) { return (fm_bits){FM_EACH_LANE(FM_LANE)}; }

FM_INLINE fm_vector fm_load(const fm_real *from) {
    fm_vector v;
    memcpy(&v, from, sizeof v);
    return v;
}

FM_INLINE void fm_store(fm_real *to, fm_vector v) { memcpy(to, &v, sizeof v); }

/* GCC splits the generic conversion in halves. */
FM_INLINE fm_vector fm_load_floats(const float *from) {
#if defined(FM_SINGLE)
    return fm_load(from);
#elif defined(__AVX512F__)
    return _mm512_cvtps_pd(_mm256_loadu_ps(from));
#elif defined(__AVX2__)
    return _mm256_cvtps_pd(_mm_loadu_ps(from));
#else
    return (fm_vector){from[0], from[1]};
#endif
}

/* These touch only the first `count` values, from 0 to FM_LANES. The other lanes load as zero. */
#if defined(__AVX512F__)
FM_INLINE fm_vector fm_load_first(const fm_real *from, int count) {
    return FM_X86(maskz_loadu)((1u << count) - 1, from);
}
FM_INLINE void fm_store_first(fm_real *to, fm_vector v, int count) { FM_X86(mask_storeu)(to, (1u << count) - 1, v); }
#elif defined(__AVX2__)
FM_INLINE fm_vector fm_load_first(const fm_real *from, int count) {
    return FM_X86(maskload)(from, (__m256i)(fm_lane_numbers() < count));
}
FM_INLINE void fm_store_first(fm_real *to, fm_vector v, int count) {
    FM_X86(maskstore)(to, (__m256i)(fm_lane_numbers() < count), v);
}
#else
#    define FM_VALUE_OR_ZERO(i) ((i) < count ? from[i] : 0)
FM_INLINE fm_vector fm_load_first(const fm_real *from, int count) {
    return (fm_vector){FM_EACH_LANE(FM_VALUE_OR_ZERO)};
}
FM_INLINE void fm_store_first(fm_real *to, fm_vector v, int count) {
    FM_UNROLL
    for (int lane = 0; lane < FM_LANES; lane++)
        if (lane < count) to[lane] = v[lane];
}
#endif

/* The same, at no cost where `count` is known to be FM_LANES. */
FM_INLINE fm_vector fm_load_part(const fm_real *from, int count) {
    return count == FM_LANES ? fm_load(from) : fm_load_first(from, count);
}

FM_INLINE void fm_store_part(fm_real *to, fm_vector v, int count) {
    if (count == FM_LANES)
        fm_store(to, v);
    else
        fm_store_first(to, v, count);
}

/* a * b + c. Spelled out, because a compiler may fuse one loop and not its twin, and twins must give the same bits. */
FM_INLINE fm_vector fm_fma(fm_vector a, fm_vector b, fm_vector c) {
#if defined(__FMA__) && defined(FM_X86)
    return FM_X86(fmadd)(a, b, c);
#elif defined(FM_NEON)
    return FM_NEON(fma)(c, a, b);
#else
    return a * b + c;
#endif
}

/* A NaN in the second operand of fm_lesser or fm_greater comes through. */
#ifdef FM_X86
FM_INLINE fm_vector fm_lesser(fm_vector a, fm_vector b) { return FM_X86(min)(a, b); }
FM_INLINE fm_vector fm_greater(fm_vector a, fm_vector b) { return FM_X86(max)(a, b); }
FM_INLINE fm_vector fm_sqrt(fm_vector v) { return FM_X86(sqrt)(v); }
#else
FM_INLINE fm_vector fm_lesser(fm_vector a, fm_vector b) { return FM_NEON(min)(a, b); }
FM_INLINE fm_vector fm_greater(fm_vector a, fm_vector b) { return FM_NEON(max)(a, b); }
FM_INLINE fm_vector fm_sqrt(fm_vector v) { return FM_NEON(sqrt)(v); }
#endif

/* A bit for each. */
FM_INLINE unsigned fm_lanes_at_most(fm_vector v, fm_real limit) {
#if defined(__AVX512F__)
    return FM_BY_PRECISION(_mm512_cmp_ps_mask, _mm512_cmp_pd_mask)(v, fm_splat(limit), _CMP_LE_OQ);
#elif defined(FM_X86)
    return (unsigned)FM_X86(movemask)((fm_vector)(v <= limit));
#else
    fm_bits bits = (v <= limit) & (((fm_bits){0} + 1) << fm_lane_numbers());
    return (unsigned)FM_BY_PRECISION(vaddvq_s32((int32x4_t)bits), vaddvq_s64((int64x2_t)bits));
#endif
}

FM_INLINE fm_bits fm_sign_bit(void) { return (fm_bits)fm_splat((fm_real)-0.0); }
FM_INLINE fm_vector fm_abs(fm_vector v) { return (fm_vector)((fm_bits)v & ~fm_sign_bit()); }

FM_INLINE fm_vector fm_select(fm_bits where, fm_vector yes, fm_vector no) {
    return (fm_vector)((where & (fm_bits)yes) | (~where & (fm_bits)no));
}

FM_INLINE fm_vector fm_greater_or_nan(fm_vector a, fm_vector b) { return fm_select(a == a, fm_greater(a, b), a); }

/* v where `test` is positive, and zero elsewhere. */
FM_INLINE fm_vector fm_where_positive(fm_vector test, fm_vector v) { return (fm_vector)((test > 0) & (fm_bits)v); }

FM_INLINE fm_vector fm_zip_low(fm_vector a, fm_vector b) { return FM_SHUFFLE(a, b, FM_ZIP_LOW); }
FM_INLINE fm_vector fm_zip_high(fm_vector a, fm_vector b) { return FM_SHUFFLE(a, b, FM_ZIP_HIGH); }

FM_INLINE fm_real fm_sum_lanes(fm_vector v) {
#if defined(__AVX512F__)
    return FM_X86(reduce_add)(v);
#else
    FM_UNROLL
    for (int left = FM_LANES; left > 1; left /= 2) v = fm_zip_low(v, v) + fm_zip_high(v, v);
    return v[0];
#endif
}

FM_INLINE fm_real fm_greatest_lane(fm_vector v) {
#if defined(__AVX512F__)
    return FM_X86(reduce_max)(v);
#else
    FM_UNROLL
    for (int left = FM_LANES; left > 1; left /= 2) v = fm_greater(fm_zip_low(v, v), fm_zip_high(v, v));
    return v[0];
#endif
}

/* Lane i of the result is the sum, or else the greatest, of the lanes of each[i]. It overwrites `each`. */
FM_INLINE fm_vector fm_fold_each(fm_vector each[FM_LANES], bool greatest) {
    FM_UNROLL
    for (int half = FM_LANES / 2; half > 0; half /= 2) {
        FM_UNROLL
        for (int i = 0; i < half; i++) {
            fm_vector low = fm_zip_low(each[i], each[i + half]), high = fm_zip_high(each[i], each[i + half]);
            each[i] = greatest ? fm_greater(low, high) : low + high;
        }
    }
    return each[0];
}

/* Each round of perfect shuffles rotates one bit of the lane number into the row number. */
FM_INLINE void fm_transpose(fm_vector square[FM_LANES]) {
    FM_UNROLL
    for (int left = FM_LANES; left > 1; left /= 2) {
        fm_vector zipped[FM_LANES];
        FM_UNROLL
        for (int i = 0; i < FM_LANES / 2; i++) {
            zipped[2 * i] = fm_zip_low(square[i], square[i + FM_LANES / 2]);
            zipped[2 * i + 1] = fm_zip_high(square[i], square[i + FM_LANES / 2]);
        }
        FM_UNROLL
        for (int i = 0; i < FM_LANES; i++) square[i] = zipped[i];
    }
}

/* Writes the nonzero lanes and their `first` + lane number side by side, and counts them. Needs room for all lanes. */
FM_INLINE int fm_store_nonzero(fm_vector v, int32_t first, fm_real *values, int32_t *numbers) {
#if defined(__AVX512F__)
    unsigned nonzero = FM_BY_PRECISION(_mm512_cmpneq_ps_mask, _mm512_cmpneq_pd_mask)(v, fm_splat(0));
    __m512i all = _mm512_add_epi32(_mm512_set1_epi32(first),
                                   _mm512_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15));
    fm_store(values, FM_X86(maskz_compress)(nonzero, v));
    _mm512_mask_storeu_epi32(numbers, (1u << FM_LANES) - 1, _mm512_maskz_compress_epi32(nonzero, all));
    return __builtin_popcount(nonzero);
#else
    int count = 0;
    FM_UNROLL
    for (int lane = 0; lane < FM_LANES; lane++) {
        values[count] = v[lane];
        numbers[count] = first + lane;
        count += v[lane] != 0;
    }
    return count;
#endif
}

#endif
