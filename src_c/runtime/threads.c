/* OpenMP supplies the threads, so that threadpoolctl and OMP_NUM_THREADS govern them, but not the scheduling: its
 * loops end when every thread has arrived, which beside a busy process costs a time slice a loop. Ours end when every
 * task is done. */
#include <stdatomic.h>

#include "runtime/runtime.h"

#ifdef _OPENMP
#    include <omp.h>
#endif

/* The least work for each thread. Waking one takes tens of microseconds; one that stands by only has cold caches. */
static const double WORK_TO_WAKE = 6e6, WORK_TO_SHARE = 1e6;

/* Where other processes hold the cores, gathering a team and parting from it take a time slice. After a wait that long,
 * only jobs that dwarf it get a team, for a while. */
static const double WORK_TO_WAIT_FOR = 1e9;
static _Atomic double crowded_until;

/* A waiting thread spins, then yields, then sleeps: the later it gives up its core, the sooner it sees new work. */
enum { SPINS = 256, YIELDS = 4096, MAX_THREADS = 1024, WORKERS_SHIFT = 48 };

/* Tasks that are yet to be claimed, which end before `end`. The ticket holds the loop's worker limit in its high bits
 * and their number in its low, so one exchange claims a task. */
typedef struct {
    _Alignas(FM_ALIGNMENT) _Atomic uint64_t ticket;
    int64_t end;
    fm_task task;
    void *state;
} task_queue;

typedef struct fm_team {
    task_queue common;
    task_queue *own; /* for each worker */
    int size;
    _Atomic bool dismissed;
    _Atomic fm_status failure;
    _Alignas(FM_ALIGNMENT) _Atomic int64_t finished;
} fm_team;

typedef struct {
    fm_context *context;
    int workers;
    int64_t count;
    fm_task task;
    void *state;
    bool dealt;
} parallel_loop;

static bool threads_lost; /* to a fork */
static _Thread_local bool inside_task;

/* A thread's first use of its own variables allocates. Inlined, Clang would move that use ahead of the tests that spare
 * a call on one thread from it. */
__attribute__((noinline)) static bool is_inside_task(void) { return inside_task; }

static void wait_a_little(int64_t *waits) {
    if (++*waits < SPINS)
        fm_spin();
    else if (*waits < SPINS + YIELDS)
        fm_yield();
    else
        fm_nap();
}

static bool run_next_task(fm_context *context, task_queue *queue, int worker) {
    fm_team *team = context->team;
    uint64_t ticket = queue->ticket;
    int64_t unclaimed;
    do {
        unclaimed = (int64_t)(ticket & ((UINT64_C(1) << WORKERS_SHIFT) - 1));
        if (unclaimed == 0 || worker >= (int)(ticket >> WORKERS_SHIFT)) return false;
    } while (!atomic_compare_exchange_weak(&queue->ticket, &ticket, ticket - 1));

    if (team->failure == FM_OK) {
        inside_task = true;
        fm_status status = fm_poll(context);
        if (status == FM_OK) status = queue->task(queue->state, queue->end - unclaimed, worker);
        inside_task = false;
        if (status != FM_OK) team->failure = status;
    }
    return true;
}

static bool empty_queue(fm_context *context, task_queue *queue, int worker) {
    int64_t done = 0;
    while (run_next_task(context, queue, worker)) done++;
    if (done) context->team->finished += done;
    return done > 0;
}

/* A worker turns to the others' tasks only after it has had some of its own. The first also sees that none is left. */
static bool run_waiting_tasks(fm_context *context, int worker) {
    fm_team *team = context->team;
    bool busy = empty_queue(context, &team->common, worker);
    if (!empty_queue(context, &team->own[worker], worker) && worker > 0) return busy;
    for (int other = 1; other < team->size; other++)
        empty_queue(context, &team->own[(worker + other) % team->size], worker);
    return true;
}

static void fill_queue(task_queue *queue, const parallel_loop *loop, int64_t first, int64_t end) {
    queue->end = end;
    queue->task = loop->task;
    queue->state = loop->state;
    uint64_t ticket = (uint64_t)loop->workers << WORKERS_SHIFT | (uint64_t)(end - first);
    atomic_store_explicit(&queue->ticket, ticket, memory_order_release);
}

static fm_status share_loop(void *state) {
    const parallel_loop *loop = state;
    fm_team *team = loop->context->team;
    int64_t goal = team->finished + loop->count, hands = loop->dealt ? fm_min(loop->workers, team->size) : 0;
    for (int64_t hand = hands - 1; hand >= 0; hand--)
        fill_queue(&team->own[hand], loop, loop->count * hand / hands, loop->count * (hand + 1) / hands);
    if (!loop->dealt) fill_queue(&team->common, loop, 0, loop->count);

    run_waiting_tasks(loop->context, 0);
    for (int64_t waits = 0; team->finished < goal; wait_a_little(&waits)) fm_poll(loop->context);
    fm_status status = team->failure;
    if (status != FM_OK) team->failure = FM_OK;
    return loop->context->cancelled ? FM_CANCELLED : status;
}

static fm_status run_loop(parallel_loop loop) {
    loop.workers = (int)fm_min(loop.workers, loop.count);
    if (loop.workers > 1 && !is_inside_task()) return fm_with_team(loop.context, loop.workers, share_loop, &loop);
    for (int64_t index = 0; index < loop.count; index++) {
        if (index > 0) FM_TRY(fm_poll(loop.context));
        FM_TRY(loop.task(loop.state, index, 0));
    }
    return FM_OK;
}

fm_status fm_parallel_for(fm_context *context, int workers, int64_t count, fm_task task, void *state) {
    return run_loop((parallel_loop){context, workers, count, task, state, .dealt = false});
}

fm_status fm_deal_out(fm_context *context, int workers, int64_t count, fm_task task, void *state) {
    return run_loop((parallel_loop){context, workers, count, task, state, .dealt = true});
}

int fm_plan_workers(fm_context *context, double work) {
    double deserved = work / (context->team ? WORK_TO_SHARE : WORK_TO_WAKE);
    if (deserved < 2 || context->n_jobs == 1 || !fm_has_openmp() || threads_lost || is_inside_task()) return 1;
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

/* A forked child would wait for ever on OpenMP's threads, which it does not inherit. GCC's library can end them before
 * the fork. LLVM's only puts them to sleep, and scikit-learn turns off its own remedy (KMP_INIT_AT_FORK), so there the
 * child keeps to one thread. */
#    ifdef KMP_VERSION_MAJOR
static void lose_threads(void) { threads_lost = true; }
__attribute__((constructor)) static void prepare_for_forks(void) { fm_at_fork(NULL, lose_threads); }
#    else
static void release_threads(void) { omp_pause_resource_all(omp_pause_soft); }
__attribute__((constructor)) static void prepare_for_forks(void) { fm_at_fork(release_threads, NULL); }
#    endif

int fm_default_threads(void) { return threads_lost ? 1 : (int)fm_min(omp_get_max_threads(), fm_usable_cores()); }

static void stand_by(fm_context *context, int worker) {
    uint64_t float_mode = fm_flush_denormals();
    for (int64_t waits = 0; !context->team->dismissed; wait_a_little(&waits))
        if (run_waiting_tasks(context, worker)) waits = 0;
    fm_set_float_mode(float_mode);
}

/* Kept apart, because Clang registers the thread with OpenMP on entry to such a function, and that allocates. */
__attribute__((noinline)) static fm_status lead_team(fm_context *context, int workers, fm_status (*body)(void *state),
                                                     void *state) {
    task_queue own[workers];
    for (int worker = 0; worker < workers; worker++) atomic_init(&own[worker].ticket, 0);
    fm_team team = {.own = own, .size = workers};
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

fm_status fm_with_team(fm_context *context, int workers, fm_status (*body)(void *state), void *state) {
    if (workers <= 1 || context->team) return body(state);
    return lead_team(context, workers, body, state);
}

#else

bool fm_has_openmp(void) { return false; }

int fm_default_threads(void) { return 1; }

fm_status fm_with_team(fm_context *context, int workers, fm_status (*body)(void *state), void *state) {
    (void)context, (void)workers;
    return body(state);
}

#endif
