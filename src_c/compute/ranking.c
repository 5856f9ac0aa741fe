/* Finds the best of many scores with passes that vectorise, in place of a heap or a sort. */
#include "compute/level.h"

enum { TOP_RANK = 30000, SCAN_WIDTH = 32 };

fm_real FM_LOOP(greatest_score)(const fm_real *values, const fm_real *offsets, int64_t count, fm_real sign) {
    fm_vector best[2] = {fm_splat(-INFINITY), fm_splat(-INFINITY)}, poison[2] = {0};
    for (int64_t at = 0; at < count;) {
        FM_UNROLL
        for (int half = 0; half < 2; half++, at += FM_LANES) {
            fm_vector v = fm_load(values + at);
            best[half] = fm_greater(best[half], (v + fm_load(offsets + at)) * sign);
            poison[half] += v - v;
        }
    }
    return fm_greatest_lane(fm_greater(best[0], best[1])) + fm_sum_lanes(poison[0] + poison[1]);
}

FM_INLINE int64_t count_above(const int16_t *ranks, int64_t count, int16_t threshold) {
    int64_t total = 0;
    for (int64_t start = 0; start < count; start += 1 << 15) {
        uint16_t above = 0; /* as narrow as the ranks, so that the loop needs no widening */
        for (int64_t at = start, end = fm_min(count, start + (1 << 15)); at < end; at++) above += ranks[at] > threshold;
        total += above;
    }
    return total;
}

int64_t FM_LOOP(best_scores)(const fm_real *values, const fm_real *offsets, int64_t count, fm_real zero, fm_real scale,
                             int16_t *ranks, int64_t wanted, int64_t *positions) {
    typedef int32_t whole_vector __attribute__((vector_size(FM_LANES * sizeof(int32_t))));
    typedef int16_t rank_vector __attribute__((vector_size(FM_LANES * sizeof(int16_t))));
    for (int64_t at = 0; at < count; at += FM_LANES) {
        fm_vector score = (fm_load(values + at) + fm_load(offsets + at) - zero) * (scale * TOP_RANK);
        fm_vector rounded_up = fm_greater(score + (fm_real)0.999, fm_splat(0));
        rank_vector rank = __builtin_convertvector(__builtin_convertvector(rounded_up, whole_vector), rank_vector);
        memcpy(ranks + at, &rank, sizeof rank);
    }

    /* Bisect for the lowest cut that leaves no more than `wanted` above it. Rows on the cut fill what is left. */
    int cut = TOP_RANK + 1;
    int64_t above = 0;
    for (int too_low = -1, trial = 0; cut - too_low > 1 && above < wanted; trial = (too_low + cut) / 2) {
        int64_t found = count_above(ranks, count, (int16_t)trial);
        if (found <= wanted)
            cut = trial, above = found;
        else
            too_low = trial;
    }

    int64_t found = 0, ties = cut > 0 ? wanted - above : 0;
    for (int64_t start = 0; start < count; start += SCAN_WIDTH) {
        if (!count_above(ranks + start, SCAN_WIDTH, (int16_t)(cut - (ties > 0)))) continue;
        for (int64_t at = start; at < start + SCAN_WIDTH && found < wanted; at++) {
            bool tied = (ranks[at] == cut) & (ties > 0);
            positions[found] = at;
            found += (ranks[at] > cut) | tied;
            ties -= tied;
        }
    }
    return found;
}
