/* Waiting, time and forks, on Linux and macOS. */
#define _POSIX_C_SOURCE 200809L
#include <pthread.h>
#include <sched.h>
#include <time.h>

#include "runtime/runtime.h"

void fm_yield(void) { sched_yield(); }

void fm_nap(void) { nanosleep(&(struct timespec){.tv_nsec = FM_NAP_NANOSECONDS}, NULL); }

double fm_seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

void fm_at_fork(void (*before)(void), void (*in_child)(void)) { pthread_atfork(before, NULL, in_child); }
