/* What the core's test programs share. */
#ifndef FM_CHECK_H
#define FM_CHECK_H

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "runtime/runtime.h"

#define CHECK(condition)                                                                                               \
    ((condition) ? (void)0 : (fprintf(stderr, "%s:%d: failed: %s\n", __FILE__, __LINE__, #condition), abort()))

/* From -1 to 1. */
static inline double uniform(fm_random *random) { return (double)(fm_random_bits(random) >> 11) * 0x1p-52 - 1; }

static inline void at_each_cpu_level(void (*test)(void)) {
    for (int level = FM_BASELINE; level <= FM_AVX512; level++) {
        fm_choose_cpu_level((fm_cpu_level)level);
        if ((int)fm_level == level) test();
    }
}

#endif
