/* OpenMP supplies the threads, so that threadpoolctl and OMP_NUM_THREADS govern them, but not the scheduling: its
 * loops end when every thread has arrived, which beside a busy process costs a time slice a loop. Ours end when every
 * task is done. */
#include <stdatomic.h>

#include "runtime/runtime.h"

#ifdef _OPENMP
#    include <omp.h>
#    include <pthread.h>
#endif

/* The least work for each thread. Waking one takes tens of microseconds; one that stands by only has cold caches. */
static const double WORK_TO_WAKE = 6e6, WORK_TO_SHARE = 1e6;

/* Where other processes hold the cores, gathering a team and parting from it take a time slice. After a wait that long,
 * only jobs that dwarf it get a team, for a while. */
static const double WORK_TO_WAIT_FOR = 1e9;
static _Atomic double crowded_until;

/* A waiting thread spins, then yields, then sleeps: the later it gives up its core, the sooner it sees new work. */
enum { SPINS = 256, YIELDS = 4096, MAX_THREADS = 1024, WORKERS_SHIFT = 48 };

typedef struct fm_team {
    /* The loop's worker limit in the high bits and its unclaimed tasks in the low, so one exchange claims a task. */
    _Alignas(FM_ALIGNMENT) _Atomic uint64_t ticket;
    _Atomic bool dismissed;
    _Alignas(FM_ALIGNMENT) _Atomic int64_t finished;
    _Atomic fm_status failure;
    int64_t count;
    fm_task task;
    void *state;
} fm_team;

typedef struct {
    fm_context *context;
    int workers;
    int64_t count;
    fm_task task;
    void *state;
} parallel_loop;

static _Thread_local bool inside_task;

static void wait_a_little(int64_t *waits) {
    if (++*waits < SPINS)
        fm_spin();
    else if (*waits < SPINS + YIELDS)
        fm_yield();
    else
        fm_nap();
}

static bool run_next_task(fm_context *context, int worker) {
    fm_team *team = context->team;
    uint64_t ticket = team->ticket;
    int64_t unclaimed;
    do {
        unclaimed = (int64_t)(ticket & ((UINT64_C(1) << WORKERS_SHIFT) - 1));
        if (unclaimed == 0 || worker >= (int)(ticket >> WORKERS_SHIFT)) return false;
    } while (!atomic_compare_exchange_weak(&team->ticket, &ticket, ticket - 1));

    if (team->failure == FM_OK) {
        inside_task = true;
        fm_status status = fm_poll(context);
        if (status == FM_OK) status = team->task(team->state, team->count - unclaimed, worker);
        inside_task = false;
        if (status != FM_OK) team->failure = status;
    }
    team->finished++;
    return true;
}

static fm_status share_loop(void *state) {
    const parallel_loop *loop = state;
    fm_team *team = loop->context->team;
    team->count = loop->count;
    team->task = loop->task;
    team->state = loop->state;
    team->finished = 0;
    team->failure = FM_OK;
    team->ticket = (uint64_t)loop->workers << WORKERS_SHIFT | (uint64_t)loop->count;

    while (run_next_task(loop->context, 0)) continue;
    for (int64_t waits = 0; team->finished < loop->count; wait_a_little(&waits)) fm_poll(loop->context);
    return loop->context->cancelled ? FM_CANCELLED : team->failure;
}

fm_status fm_parallel_for(fm_context *context, int workers, int64_t count, fm_task task, void *state) {
    workers = (int)fm_min(workers, count);
    if (workers > 1 && !inside_task)
        return fm_with_team(context, workers, share_loop, &(parallel_loop){context, workers, count, task, state});
    for (int64_t index = 0; index < count; index++) {
        if (index > 0) FM_TRY(fm_poll(context));
        FM_TRY(task(state, index, 0));
    }
    return FM_OK;
}

int fm_plan_workers(fm_context *context, double work) {
    double deserved = work / (context->team ? WORK_TO_SHARE : WORK_TO_WAKE);
    if (deserved < 2 || !fm_has_openmp() || inside_task) return 1;
    if (!context->team && fm_seconds() < crowded_until) deserved = fm_larger(1, work / WORK_TO_WAIT_FOR);
    if (context->threads == 0) {
        int n_jobs = context->n_jobs == 0 ? -1 : context->n_jobs;
        context->threads = (int)fm_clamp(n_jobs > 0 ? n_jobs : fm_default_threads() + 1 + n_jobs, 1, MAX_THREADS);
    }
    return (int)fm_smaller(deserved, context->threads);
}

#ifdef _OPENMP

/* In seconds, and as a multiple of the wait. */
static const double LONG_WAIT = 1e-3, PATIENCE = 50;

bool fm_has_openmp(void) { return true; }

int fm_default_threads(void) { return (int)fm_min(omp_get_max_threads(), fm_usable_cores()); }

/* A forked child would wait for ever on libgomp's threads, which it does not inherit. */
static void release_threads(void) { omp_pause_resource_all(omp_pause_soft); }

__attribute__((constructor)) static void prepare_for_forks(void) { pthread_atfork(release_threads, NULL, NULL); }

static void stand_by(fm_context *context, int worker) {
    uint64_t float_mode = fm_flush_denormals();
    for (int64_t waits = 0; !context->team->dismissed; wait_a_little(&waits))
        while (run_next_task(context, worker)) waits = 0;
    fm_set_float_mode(float_mode);
}

fm_status fm_with_team(fm_context *context, int workers, fm_status (*body)(void *state), void *state) {
    if (workers <= 1 || context->team) return body(state);
    fm_team team = {0};
    fm_status status = FM_OK;
    context->team = &team;
    /* New threads inherit this one's mode, and other libraries share them afterwards. */
    fm_set_float_mode(context->caller_float_mode);
    double waited = -fm_seconds();
#    pragma omp parallel num_threads(workers)
    if (omp_get_thread_num() == 0) {
        fm_flush_denormals();
        waited += fm_seconds();
        status = body(state);
        waited -= fm_seconds();
        team.dismissed = true;
    } else {
        stand_by(context, omp_get_thread_num());
    }
    context->team = NULL;
    double now = fm_seconds();
    if ((waited += now) > LONG_WAIT) crowded_until = now + fm_smaller(PATIENCE * waited, 1);
    return status;
}

#else

bool fm_has_openmp(void) { return false; }

int fm_default_threads(void) { return 1; }

fm_status fm_with_team(fm_context *context, int workers, fm_status (*body)(void *state), void *state) {
    (void)context, (void)workers;
    return body(state);
}

#endif
