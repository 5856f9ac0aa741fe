/* Code that needs both precisions is written on fm_real and built twice. Code that is built once sees double. */
#ifndef FM_REAL_H
#define FM_REAL_H

#include <float.h>
#include <stdint.h>
#include <string.h>

#ifdef FM_SINGLE
typedef float fm_real;
#    define FM_TYPED(name) name##_f32
#    define FM_EPSILON FLT_EPSILON
#    define FM_TINY FLT_MIN
#    define FM_REAL_DTYPE FM_FLOAT32
#else
typedef double fm_real;
#    define FM_TYPED(name) name##_f64
#    define FM_EPSILON DBL_EPSILON
#    define FM_TINY DBL_MIN
#    define FM_REAL_DTYPE FM_FLOAT64
#endif

static inline void fm_clear(fm_real *values, int64_t count) { memset(values, 0, (size_t)count * sizeof *values); }

#endif
