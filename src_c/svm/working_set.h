/* The rows that the next block solves: those of the last block that are still free, and the worst violators. */
#ifndef FM_WORKING_SET_H
#define FM_WORKING_SET_H

#include "svm/dual.h"

typedef struct {
    int64_t *positions;
    int64_t count;
    int64_t kept;      /* the first positions, which the last block had too */
    int64_t intake;    /* how many violators to add */
    int64_t all_moved; /* new rows that have moved, in all rounds */
    int64_t toured;    /* rows that have been offered in the tour's order */
    bool *is_member;
    int16_t *ranks;
} fm_working_set;

/* With `tour`, every row is first offered once, in a scattered order. Taking only the worst violators reaches the
 * optimum sooner, but on the way it fits the mislabelled rows first, and a model stopped there is no better than
 * chance. Check the arena afterwards. */
fm_working_set fm_working_set_new(const fm_dual *dual, bool tour, fm_arena *arena);

void fm_working_set_choose(fm_working_set *set, const fm_dual *dual, const fm_extremes *extremes);

/* Sizes the next intake by what became of this one. */
void fm_working_set_review(fm_working_set *set, const fm_dual *dual, const fm_multiplier *solved);

/* Visits each of `count` rows once as i * stride % count, spread evenly all the way. */
int64_t fm_scattering_stride(int64_t count);

#endif
