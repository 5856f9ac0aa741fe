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

void fm_before_fork(void (*prepare)(void)) { pthread_atfork(prepare, NULL, NULL); }
