#include <stdatomic.h>
#include <string.h>

#include "check.h"

enum { TASKS = 1000, WORKERS = 4, FAILING_TASK = 17 };

typedef struct {
    fm_context context;
    _Atomic int runs[TASKS];
} tally;

static fm_status count_run(void *state, int64_t index, int worker) {
    tally *t = state;
    CHECK(worker >= 0 && worker < WORKERS);
    t->runs[index]++;
    return FM_OK;
}

static fm_status run_nested(void *state, int64_t index, int worker) {
    (void)index, (void)worker;
    tally *t = state;
    CHECK(fm_plan_workers(&t->context, 1e12) == 1);
    return fm_parallel_for(&t->context, WORKERS, TASKS, count_run, t);
}

static fm_status run_many_loops(void *state) {
    tally *t = state;
    for (int loop = 0; loop < 90; loop++)
        FM_TRY(
            (loop / WORKERS % 2 ? fm_parallel_for : fm_deal_out)(&t->context, 1 + loop % WORKERS, TASKS, count_run, t));
    return fm_parallel_for(&t->context, WORKERS, 10, run_nested, t);
}

static fm_status fail_once(void *state, int64_t index, int worker) {
    (void)state, (void)worker;
    return index == FAILING_TASK ? FM_OVERFLOW : FM_OK;
}

static void test_every_task_runs_once(void) {
    static tally t;
    fm_context_open(&t.context, WORKERS, INFINITY, NULL, NULL);
    CHECK(fm_with_team(&t.context, WORKERS, run_many_loops, &t) == FM_OK);
    for (int i = 0; i < TASKS; i++) CHECK(t.runs[i] == 100);
    CHECK(fm_parallel_for(&t.context, WORKERS, TASKS, fail_once, NULL) == FM_OVERFLOW);
    fm_context_close(&t.context);
}

static int cancel(void *state, double progress) {
    (void)state, (void)progress;
    return 1;
}

static fm_status wait_for_cancel(void *state, int64_t index, int worker) {
    (void)index, (void)worker;
    for (;; fm_nap()) FM_TRY(fm_poll(state));
}

static void test_a_listener_cancels_every_worker(void) {
    fm_context context;
    fm_context_open(&context, WORKERS, INFINITY, cancel, NULL);
    CHECK(fm_parallel_for(&context, WORKERS, TASKS, wait_for_cancel, &context) == FM_CANCELLED);
    fm_context_close(&context);
}

static void test_denormals_are_flushed_only_inside_a_call(void) {
    volatile double tiny = DBL_MIN;
    fm_context context;
    fm_context_open(&context, 1, INFINITY, NULL, NULL);
    volatile double inside = tiny / 4;
    fm_context_close(&context);
    CHECK(inside == 0 && tiny / 4 > 0);
}

static void test_the_arena(void) {
    fm_arena arena = {0};
    char *kept = FM_TAKE_ZEROED(&arena, char, 100);
    fm_arena_mark mark = arena.top;
    for (int64_t size = 1; size < 20 << 20; size *= 3, arena.top = mark)
        for (int piece = 0; piece < 3; piece++) {
            char *memory = FM_TAKE(&arena, char, size);
            CHECK(memory && (uintptr_t)memory % FM_ALIGNMENT == 0);
            memset(memory, 1, (size_t)size);
        }
    for (int i = 0; i < 100; i++) CHECK(kept[i] == 0);
    CHECK(FM_TAKE(&fm_arena_spawn(&arena, 3)[2], double, 1000) && !arena.failed);
    CHECK(!FM_TAKE(&arena, double, INT64_MAX / 2) && !FM_TAKE(&arena, char, INT64_C(1) << 60) && arena.failed);
    fm_arena_free(&arena);
}

/* The compiler's own detection is the reference, where its library is sure to be linked. */
static void test_the_cpu_level(void) {
#if defined(__x86_64__) && defined(__linux__)
    bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
    bool avx512 = __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512bw");
    fm_choose_cpu_level(FM_AVX512);
    CHECK(fm_level == (!avx2 ? FM_BASELINE : avx512 ? FM_AVX512 : FM_AVX2));
#endif
    fm_choose_cpu_level(FM_BASELINE);
    CHECK(fm_level == FM_BASELINE);
}

static void test_naps_take_time(void) {
    enum { NAPS = 100 };
    double start = fm_seconds();
    for (int nap = 0; nap < NAPS; nap++) fm_nap();
    CHECK(fm_seconds() - start > NAPS * 1e-9 * FM_NAP_NANOSECONDS / 2);
}

int main(void) {
    test_the_cpu_level();
    test_naps_take_time();
    test_every_task_runs_once();
    test_a_listener_cancels_every_worker();
    test_denormals_are_flushed_only_inside_a_call();
    test_the_arena();
    CHECK(fm_usable_cores() >= 1 && fm_free_memory() > 0);
}
