/* SplitMix64 streams, keyed by a seed and a task so that no result depends on which thread drew the numbers. */
#ifndef FM_RANDOM_H
#define FM_RANDOM_H

#include <stdint.h>

typedef struct {
    uint64_t state;
} fm_random;

#define FM_RANDOM_STEP UINT64_C(0x9e3779b97f4a7c15)

static inline uint64_t fm_random_bits(fm_random *random) {
    uint64_t bits = random->state += FM_RANDOM_STEP;
    bits = (bits ^ bits >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    bits = (bits ^ bits >> 27) * UINT64_C(0x94d049bb133111eb);
    return bits ^ bits >> 31;
}

static inline fm_random fm_random_stream(uint64_t seed, uint64_t task) {
    fm_random keyed = {fm_random_bits(&(fm_random){seed}) ^ task};
    return (fm_random){fm_random_bits(&keyed)};
}

/* The stream as it will be after `draws` of bits. */
static inline fm_random fm_random_after(fm_random random, int64_t draws) {
    return (fm_random){random.state + (uint64_t)draws * FM_RANDOM_STEP};
}

/* MurmurHash3's finaliser: random bits from a counter, narrow enough for a loop of them to be vectorised. */
static inline uint32_t fm_scramble(uint32_t bits) {
    bits = (bits ^ bits >> 16) * UINT32_C(0x85ebca6b);
    bits = (bits ^ bits >> 13) * UINT32_C(0xc2b2ae35);
    return bits ^ bits >> 16;
}

static inline int64_t fm_random_below(fm_random *random, int64_t limit) {
    return (int64_t)((__uint128_t)fm_random_bits(random) * (uint64_t)limit >> 64);
}

/* From 0, to just under 1. */
static inline double fm_random_share(fm_random *random) { return (double)(fm_random_bits(random) >> 11) * 0x1p-53; }

static inline void fm_shuffle(fm_random *random, int64_t *items, int64_t count) {
    for (int64_t i = count - 1; i > 0; i--) {
        int64_t j = fm_random_below(random, i + 1), item = items[i];
        items[i] = items[j];
        items[j] = item;
    }
}

#endif
