/* Which rows of a kernel matrix are kept, and where. The oldest makes room, unless the current batch needs it. */
#ifndef FM_ROW_CACHE_H
#define FM_ROW_CACHE_H

#include "runtime/runtime.h"

typedef struct {
    int64_t owner, batch;
} fm_cache_slot;

typedef struct {
    int64_t capacity, filled, hand, batch;
    int64_t stride;
    fm_real *values;
    fm_real **rows; /* of each position; NULL if it is not kept */
    fm_cache_slot *slots;
} fm_row_cache;

/* Check the arena afterwards. */
static inline fm_row_cache fm_row_cache_new(int64_t count, int64_t capacity, int64_t stride, fm_arena *arena) {
    return (fm_row_cache){.capacity = capacity,
                          .stride = stride,
                          .rows = FM_TAKE_ZEROED(arena, fm_real *, count),
                          .slots = FM_TAKE(arena, fm_cache_slot, capacity),
                          .values = FM_TAKE(arena, fm_real, capacity * stride)};
}

static inline int64_t fm_row_cache_vacate(fm_row_cache *cache) {
    if (cache->filled < cache->capacity) return cache->filled++;
    do cache->hand = (cache->hand + 1) % cache->capacity;
    while (cache->slots[cache->hand].batch == cache->batch);
    cache->rows[cache->slots[cache->hand].owner] = NULL;
    return cache->hand;
}

/* Gives a place to each of up to `capacity` distinct rows. Lists those whose values are yet to be written. */
static inline int64_t fm_row_cache_admit(fm_row_cache *cache, const int64_t *positions, int64_t count,
                                         int64_t *missing) {
    int64_t missed = 0;
    cache->batch++;
    for (int64_t i = 0; i < count; i++)
        if (cache->rows[positions[i]])
            cache->slots[(cache->rows[positions[i]] - cache->values) / cache->stride].batch = cache->batch;
        else
            missing[missed++] = positions[i];
    for (int64_t i = 0; i < missed; i++) {
        int64_t slot = fm_row_cache_vacate(cache);
        cache->slots[slot] = (fm_cache_slot){missing[i], cache->batch};
        cache->rows[missing[i]] = cache->values + slot * cache->stride;
    }
    return missed;
}

#endif
