/* Single linkage by Prim's method. Joining each row to the one that was reached before it, at the height of its edge,
 * gives the same dendrogram as the tree's own edges. */
#include "cluster/hierarchy.h"

enum { TASK_VALUES = 1 << 14 };

typedef struct {
    fm_context *context;
    fm_crowd crowd;
    fm_separation separation;
    fm_merge *merges;
    double *newest, *nearest; /* the row last reached, and by place the distance from any that has been */
    double *bests;            /* of each task's panels */
    int64_t task_panels;
    int workers;
} spanning;

static fm_status reach_out(void *state, int64_t task, int worker) {
    (void)worker;
    const spanning *job = state;
    int64_t first = task * job->task_panels,
            end = fm_min(first + job->task_panels, fm_ceil_divide(job->crowd.count, FM_PANEL));
    double measured[TASK_VALUES / 16];
    for (int64_t panel = first; panel < end; panel++)
        fm_measure_panel(&job->crowd, panel, (const double *[]){job->newest}, 1, measured + (panel - first) * FM_PANEL,
                         FM_PANEL);
    job->bests[task] = -fm_compute()->keep_lesser(job->nearest + first * FM_PANEL, measured, (end - first) * FM_PANEL);
    return FM_OK;
}

static fm_status span(void *state) {
    spanning *job = state;
    fm_crowd *crowd = &job->crowd;
    double rows = (double)crowd->count;
    for (int64_t place = 0; crowd->count > 1;) {
        int64_t last = crowd->ids[place];
        fm_read_point(crowd, place, job->newest), fm_remove_point(crowd, place);
        job->nearest[place] = job->nearest[crowd->count], job->nearest[crowd->count] = INFINITY;
        int64_t tasks = fm_ceil_divide(crowd->count, job->task_panels * FM_PANEL);
        FM_TRY(fm_deal_out(job->context, job->workers, tasks, reach_out, job));
        int64_t task = fm_winner(job->bests, tasks);
        if (!isfinite(job->bests[task])) return FM_OVERFLOW;
        for (place = task * job->task_panels * FM_PANEL; job->nearest[place] != -job->bests[task];) place++;
        *job->merges++ = (fm_merge){(double)last, (double)crowd->ids[place],
                                    .height = fm_as_distance(job->separation, job->nearest[place])};
        fm_report_progress(job->context, 1 - pow((double)crowd->count / rows, 2));
        FM_TRY(fm_poll(job->context));
    }
    return FM_OK;
}

fm_status fm_link_by_spanning(fm_context *context, const fm_matrix *X, fm_separation separation, fm_merge *merges) {
    fm_arena arena = {0};
    int64_t room = fm_round_up(X->rows, FM_PANEL);
    spanning job = {context,
                    .separation = separation,
                    merges,
                    FM_TAKE(&arena, double, X->columns),
                    FM_TAKE(&arena, double, room),
                    FM_TAKE(&arena, double, room / FM_PANEL),
                    fm_max(1, TASK_VALUES / FM_PANEL / fm_max(16, X->columns)),
                    fm_matrix_stored(X) > 4 * TASK_VALUES
                        ? fm_plan_workers(context, 8 * fm_matrix_stored(X) * (double)X->rows)
                        : 1};
    fm_status status = fm_gather_crowd(X, separation, &arena, &job.crowd);
    for (int64_t place = 0; place < room && status == FM_OK; place++) job.nearest[place] = INFINITY;
    if (status == FM_OK) status = fm_with_team(context, job.workers, span, &job);
    fm_arena_free(&arena);
    return status;
}
