/* Many nearest-neighbour chains at once. A round finds partners for a batch of clusters, which threads share and which
 * reads the others once, and then merges every mutual pair. A partner stays right until it is itself merged. */
#include "cluster/hierarchy.h"

enum { LEAST_BATCH = 2 * FM_SEARCH_BATCH, UNKNOWN = -1, WANTED = -2, GONE = -3 };

typedef struct {
    fm_context *context;
    const fm_space *space;
    fm_merge *merges;
    fm_partner *partners, *found;
    int64_t *alive, *batch, alive_count, batch_count, batch_rows, next_spare;
    bool *has_merged;
    int workers;
    fm_arena *scratch;
} merging;

static fm_status search_some(void *state, int64_t task, int worker) {
    const merging *job = state;
    int64_t first = task * job->batch_rows;
    job->scratch[worker].top = (fm_arena_mark){0};
    return job->space->search(job->space->state, job->batch + first, fm_min(job->batch_rows, job->batch_count - first),
                              &job->scratch[worker], job->found + first);
}

static void want(merging *job, int64_t id) {
    if (job->partners[id].id == UNKNOWN) job->partners[job->batch[job->batch_count++] = id].id = WANTED;
}

/* New clusters, and those at the end of a chain. Searching for all that have lost their partners could take n^3 steps.
 */
static fm_status search_batch(merging *job) {
    job->batch_count = 0;
    for (int64_t k = 0; k < job->alive_count; k++) {
        int64_t id = job->alive[k];
        if (job->has_merged[id]) want(job, id), job->has_merged[id] = false;
        if (job->partners[id].id >= 0) want(job, job->partners[id].id);
    }
    for (int64_t k = 0; k < job->alive_count && job->batch_count < LEAST_BATCH; k++)
        want(job, job->alive[job->next_spare++ % job->alive_count]);
    if (!job->batch_count) return FM_OK;
    job->batch_rows = fm_min(FM_SEARCH_BATCH, fm_ceil_divide(job->batch_count, job->workers));
    FM_TRY(fm_parallel_for(job->context, job->workers, fm_ceil_divide(job->batch_count, job->batch_rows), search_some,
                           job));
    for (int64_t k = 0; k < job->batch_count; k++) {
        if (!(job->found[k].cost < DBL_MAX / 4)) return FM_OVERFLOW;
        job->partners[job->batch[k]] = job->found[k];
    }
    return FM_OK;
}

static void merge(merging *job, int64_t kept) {
    fm_partner partner = job->partners[kept];
    *job->merges++ = (fm_merge){(double)kept, (double)partner.id, .height = partner.cost};
    job->space->merge(job->space->state, kept, partner.id);
    job->partners[kept].id = UNKNOWN, job->partners[partner.id].id = GONE;
    job->has_merged[kept] = job->has_merged[partner.id] = true;
}

/* Ties can make a ring of partners, so a pair merges if neither has a cheaper one. */
static void merge_pairs(merging *job) {
    for (int64_t k = 0; k < job->alive_count; k++) {
        fm_partner partner = job->partners[job->alive[k]];
        if (partner.id >= 0 && job->partners[partner.id].id >= 0 && job->partners[partner.id].cost >= partner.cost)
            merge(job, job->alive[k]);
    }
    int64_t kept = 0;
    for (int64_t k = 0; k < job->alive_count; k++) {
        fm_partner *partner = &job->partners[job->alive[kept] = job->alive[k]];
        if (partner->id >= 0 && job->has_merged[partner->id]) partner->id = UNKNOWN;
        kept += partner->id != GONE;
    }
    job->alive_count = kept;
}

static fm_status merge_all(void *state) {
    merging *job = state;
    while (job->alive_count > 1) {
        FM_TRY(search_batch(job));
        merge_pairs(job);
        double left = (double)job->alive_count / (double)job->space->count;
        fm_report_progress(job->context, 1 - left * left);
        FM_TRY(fm_poll(job->context));
    }
    return FM_OK;
}

fm_status fm_merge_partners(fm_context *context, const fm_space *space, fm_merge *merges) {
    fm_arena arena = {0};
    int64_t count = space->count;
    merging job = {context,
                   space,
                   merges,
                   FM_TAKE(&arena, fm_partner, count),
                   FM_TAKE(&arena, fm_partner, count),
                   FM_TAKE(&arena, int64_t, count),
                   FM_TAKE(&arena, int64_t, count),
                   count,
                   .has_merged = FM_TAKE(&arena, bool, count),
                   fm_plan_workers(context, space->search_work * (double)count * (double)count)};
    job.scratch = fm_arena_spawn(&arena, job.workers);
    for (int64_t id = 0; id < count && !arena.failed; id++)
        job.alive[id] = id, job.partners[id].id = UNKNOWN, job.has_merged[id] = true;
    fm_status status = arena.failed ? FM_NO_MEMORY : fm_with_team(context, job.workers, merge_all, &job);
    fm_arena_free(&arena);
    return status;
}
