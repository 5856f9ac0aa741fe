/* Each row's nearest centre from bounds on its distances, and whether that still holds later. */
#include "compute/level.h"

enum { VECTORS = FM_GROUPS / FM_LANES };

/* Covers the rounding of roots, sums and differences. */
static const fm_real SLACK = (fm_real)1e-6;

FM_INLINE fm_real least_of(const fm_vector *vectors) {
    fm_vector least = *vectors;
    FM_UNROLL
    for (int v = 1; v < VECTORS; v++) least = fm_lesser(least, vectors[v]);
    return -fm_greatest_lane(-least);
}

int64_t FM_LOOP(find_unsettled)(const fm_real *margins, const int32_t *labels, int64_t count, const fm_drifts *drifts,
                                int32_t *places) {
    fm_vector groups[VECTORS];
    FM_UNROLL
    for (int v = 0; v < VECTORS; v++) groups[v] = fm_load(drifts->groups + v * FM_LANES) * (1 + SLACK);
    int64_t found = 0;
    for (int32_t i = 0; i < count; i++, margins += FM_GROUPS) {
        fm_vector least = fm_load(margins) - *groups;
        FM_UNROLL
        for (int v = 1; v < VECTORS; v++) least = fm_lesser(least, fm_load(margins + v * FM_LANES) - groups[v]);
        places[found] = i, found += fm_lanes_at_most(least, drifts->own[labels[i]] * (1 + SLACK)) != 0;
    }
    return found;
}

void FM_LOOP(rank_centres)(const fm_ranking *ranking) {
    const fm_ranking job = *ranking;
    for (int64_t i = 0; i < job.rows; i++) {
        const fm_real *row = job.tile + i * job.stride;
        fm_vector firsts[VECTORS], seconds[VECTORS];
        FM_UNROLL
        for (int v = 0; v < VECTORS; v++) firsts[v] = fm_load(row + v * FM_LANES), seconds[v] = fm_splat(INFINITY);
        for (int64_t j = FM_GROUPS; j < job.stride; j += FM_GROUPS) {
            FM_UNROLL
            for (int v = 0; v < VECTORS; v++) {
                fm_vector next = fm_load(row + j + v * FM_LANES);
                seconds[v] = fm_lesser(seconds[v], fm_greater(firsts[v], next)), firsts[v] = fm_lesser(firsts[v], next);
            }
        }
        fm_real best = least_of(firsts), size = job.row_sizes[i];
        unsigned winners = 0, close = 0;
        FM_UNROLL
        for (int v = 0; v < VECTORS; v++) winners |= fm_lanes_at_most(firsts[v], best) << v * FM_LANES;
        int32_t group = __builtin_ctz(winners), label = group;
        for (int32_t j = group + FM_GROUPS; j < job.stride; j += FM_GROUPS) label = row[j] == best ? j : label;
        fm_real most = best + 2 * job.doubt * (size + job.centre_sizes[label]), offset = size * (1 - job.doubt);
        FM_UNROLL
        for (int v = 0; v < VECTORS; v++) {
            firsts[v] = fm_select(fm_lane_numbers() == group - v * FM_LANES, seconds[v], firsts[v]);
            close |= fm_lanes_at_most(firsts[v], most);
        }
        bool is_settled = !close && most < INFINITY;
        job.labels[job.places[i]] = is_settled ? label : -1;
        if (!job.margins) continue;
        fm_real rest =
            job.drifts->own[label] * (1 - SLACK) - (fm_real)sqrt(2 * fm_larger(0, most + offset)) * (1 + SLACK);
        FM_UNROLL
        for (int v = 0; v < VECTORS; v++) {
            fm_vector farther =
                fm_sqrt(2 * fm_greater(fm_splat(0), firsts[v] + offset)) + fm_load(job.drifts->groups + v * FM_LANES);
            fm_store(job.margins + (int64_t)job.places[i] * FM_GROUPS + v * FM_LANES,
                     is_settled ? farther * (1 - SLACK) + rest : fm_splat(-INFINITY));
        }
    }
}
