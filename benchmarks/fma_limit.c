/* Fused multiply-adds that touch no memory, for fma_limit.py. REAL is float or double. */

#if defined(__AVX512F__)
#    define VECTOR_BYTES 64
#elif defined(__AVX__)
#    define VECTOR_BYTES 32
#else
#    define VECTOR_BYTES 16
#endif

/* Enough independent sums to hide the latency of every FMA unit, and few enough to stay in registers. */
#if defined(__AVX512F__) || defined(__aarch64__)
enum { SUMS = 24 };
#else
enum { SUMS = 12 };
#endif

typedef REAL vector __attribute__((vector_size(VECTOR_BYTES)));

/* Returns the number of operations done, at two for each multiply-add. */
double multiply_add(long rounds) {
    /* Volatile, so that the compiler can neither work out the sums nor drop them. */
    volatile vector opaque = (vector){0} + (REAL)0.5;
    const vector half = opaque;
    vector sums[SUMS];
#pragma GCC unroll SUMS
    for (int i = 0; i < SUMS; i++) sums[i] = opaque;

    for (long round = 0; round < rounds; round++) {
#pragma GCC unroll SUMS
        for (int i = 0; i < SUMS; i++) sums[i] = sums[i] * half + half;
    }

#pragma GCC unroll SUMS
    for (int i = 0; i < SUMS; i++) opaque = sums[i];
    return 2.0 * rounds * SUMS * (VECTOR_BYTES / sizeof(REAL));
}
