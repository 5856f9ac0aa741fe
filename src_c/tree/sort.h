/* Rows, or anything else that is numbered, in order of a key. */
#ifndef FM_SORT_H
#define FM_SORT_H

#include "runtime/runtime.h"

/* A key in the high half, which is usually a rank, and a number in the low. */
typedef uint64_t fm_ranked;

static inline fm_ranked fm_rank(uint32_t key, int64_t number) { return (uint64_t)key << 32 | (uint32_t)number; }
static inline uint32_t fm_key_of(fm_ranked entry) { return (uint32_t)(entry >> 32); }
static inline uint32_t fm_number_of(fm_ranked entry) { return (uint32_t)entry; }

/* Equal keys must come in order of their numbers, and stay so. `spare` is as long. */
void fm_sort_ranked(fm_ranked *entries, int64_t count, fm_ranked *spare);

/* Sorts rising numbers by values[number * stride], with NaN last. The keys mean nothing, before or after. */
void fm_sort_by_value(const double *values, int64_t stride, fm_ranked *entries, int64_t count, fm_ranked *spare);

#endif
