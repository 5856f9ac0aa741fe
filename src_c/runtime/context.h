/* One call into the core: its status, its threads, its time limit and its line back to the caller. */
#ifndef FM_CONTEXT_H
#define FM_CONTEXT_H

#include <stdbool.h>
#include <stdint.h>

#include "runtime/arena.h"

typedef enum {
    FM_OK,
    FM_NO_MEMORY,
    FM_CANCELLED,  /* a callback asked to stop, and knows why */
    FM_NOT_FINITE, /* the input holds NaN or infinity */
    FM_OVERFLOW,   /* finite input led to values that are not */
} fm_status;

#define FM_TRY(call)                                                                                                   \
    do {                                                                                                               \
        fm_status tried = (call);                                                                                      \
        if (tried != FM_OK) return tried;                                                                              \
    } while (0)

/* Hears how far the job is, from 0 to 1. Returns nonzero to cancel it. */
typedef int (*fm_listener)(void *state, double progress);

typedef struct {
    int n_jobs;
    double deadline;
    fm_listener listener;
    void *listener_state;
    fm_loan loan; /* for a prediction on one thread that must not allocate */

    const void *calling_thread;
    uint64_t caller_float_mode;
    double next_poll;
    int threads; /* what n_jobs comes to; 0 until a job is large enough to ask */
    struct fm_team *team;
    _Atomic double progress;
    _Atomic bool cancelled;
} fm_context;

/* Starts a call on this thread, and flushes its denormals until fm_context_close. `n_jobs` is a count of threads,
 * 0 or -1 for every usable core, -2 for all but one, and so on. `max_seconds` may be infinite, `listener` NULL. */
void fm_context_open(fm_context *context, int n_jobs, double max_seconds, fm_listener listener, void *state);
void fm_context_close(const fm_context *context);

/* Any thread may call this, and long loops must every few milliseconds. Only the calling thread reaches the listener.
 */
fm_status fm_poll(fm_context *context);
bool fm_out_of_time(const fm_context *context);
void fm_report_progress(fm_context *context, double progress);

/* The threads that a job deserves, given its `work` in single-precision multiply-adds. Always 1 inside a task of a
 * shared loop. Results must not depend on the answer. */
int fm_plan_workers(fm_context *context, double work);

/* Runs task(state, index, worker) for each index below `count`, in any order, with `worker` below `workers`. Polls
 * between tasks, and starts no more of them after one has failed. */
typedef fm_status (*fm_task)(void *state, int64_t index, int worker);
fm_status fm_parallel_for(fm_context *context, int workers, int64_t count, fm_task task, void *state);

/* The same, but each worker starts on its own run of indexes, so that in a series of loops it finds its data in its own
 * cache. */
fm_status fm_deal_out(fm_context *context, int workers, int64_t count, fm_task task, void *state);

/* Runs body(state) on this thread while `workers` - 1 others stand by, so that its parallel loops start within a
 * microsecond and never wait for a thread that has no task. */
fm_status fm_with_team(fm_context *context, int workers, fm_status (*body)(void *state), void *state);

/* The threads that n_jobs = 0 comes to on this thread. */
int fm_default_threads(void);
bool fm_has_openmp(void);

#endif
