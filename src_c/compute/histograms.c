/* Gives rows their bins, and adds them up. */
#include <math.h>

#include "compute/level.h"

#define RANK_BYTES (FM_VECTOR_BYTES < 32 ? FM_VECTOR_BYTES : 32)
typedef int32_t ranks __attribute__((vector_size(RANK_BYTES), aligned(4), may_alias));
typedef float spans __attribute__((vector_size(RANK_BYTES)));
#define AT(lanes) (*(ranks *)&(lanes)[lane])

FM_INLINE ranks choose(ranks where, ranks yes, ranks no) { return (where & yes) | (~where & no); }

/* A row's bin is the number of rows below it. */
static void bin_by_order(fm_binning *job, int lane) {
    const int32_t (*given)[FM_GROUP] = job->ranks;
    for (int64_t i = 0, count = job->count; i < count; i++) {
        ranks own = AT(given[i]), below = {0};
        for (int64_t j = 0; j < count; j++) below -= AT(given[j]) < own;
        AT(job->bins[i]) = choose(own == AT(job->gap_ranks), (ranks){0} + (int32_t)count, below);
    }
    AT(job->shared) = (ranks){0};
}

/* Rounding to float keeps the order, which is all that matters. */
static void bin_by_scale(fm_binning *job, int lane) {
    const int32_t (*given)[FM_GROUP] = job->ranks;
    int32_t (*bins)[FM_GROUP] = job->bins;
    ranks gaps = AT(job->gap_ranks), least = gaps, most = {0}, last = most + (job->bin_count - 1), room = last - 2;
    int64_t count = job->count;
    for (int64_t i = 0; i < count; i++) {
        ranks own = AT(given[i]), known = own & (own != gaps);
        least = choose(own < least, own, least), most = choose(known > most, known, most);
    }
    ranks shared = AT(job->shared) = most - least > room;
    spans scale =
        __builtin_convertvector(room, spans) / __builtin_convertvector(choose(shared, most - least, room), spans);
    for (int64_t i = 0; i < count; i++) {
        ranks own = AT(given[i]);
        ranks scaled = __builtin_convertvector(__builtin_convertvector(own - least, spans) * scale, ranks);
        AT(bins[i]) = choose(own == gaps, last, scaled - (own > least));
    }
}

void FM_LOOP(bin_ranks)(fm_binning *job) {
    for (int lane = 0; lane < FM_GROUP; lane += RANK_BYTES / 4)
        job->bin_count == job->count + 1 ? bin_by_order(job, lane) : bin_by_scale(job, lane);
}

typedef enum { CLASSES, MOMENTS, ROWS } addend;

/* The lanes' additions are independent, so a run of rows in one bin does not stall them. */
FM_INLINE void add_rows(fm_histograms to, fm_binned_rows job, addend what, int lanes) {
    int64_t stride = to.planes * FM_GROUP;
    for (int64_t i = 0; i < job.count; i++) {
        fm_sample sample = job.samples[job.rows[i]];
        int64_t place = job.places[i];
        int64_t plane = what == CLASSES   ? job.class_planes[sample.label]
                        : what == MOMENTS ? FM_RISE_PLANE + (sample.moment < 0)
                                          : to.planes - 1;
        double *sums = to.sums + plane * FM_GROUP;
        double amount = what == CLASSES ? sample.weight : what == MOMENTS ? fabs(sample.moment) : 1;
        FM_UNROLL
        for (int lane = 0; lane < lanes; lane++) {
            int64_t bin = job.bins[lane][place] * stride;
            (sums + bin)[lane] += amount;
            if (what == MOMENTS) (to.sums + bin)[lane] += sample.weight;
        }
    }
}

FM_INLINE void add_to_each_lane(const fm_histograms *to, const fm_binned_rows *job, addend what) {
#define WITH(lanes)                                                                                                    \
    case lanes: add_rows(*to, *job, what, lanes); break;
    switch (job->lanes) { WITH(1) WITH(2) WITH(3) WITH(4) WITH(5) WITH(6) WITH(7) WITH(8) }
}

void FM_LOOP(fill_histograms)(const fm_histograms *to, const fm_binned_rows *job) {
    to->classes ? add_to_each_lane(to, job, CLASSES) : add_to_each_lane(to, job, MOMENTS);
    if (to->counts_rows) add_to_each_lane(to, job, ROWS);
}
