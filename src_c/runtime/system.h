/* What the CPU and the operating system offer. */
#ifndef FM_SYSTEM_H
#define FM_SYSTEM_H

#include <stddef.h>
#include <stdint.h>

typedef enum { FM_BASELINE, FM_AVX2, FM_AVX512 } fm_cpu_level;

/* The level that the inner loops run at: baseline until fm_choose_cpu_level is called. */
extern fm_cpu_level fm_level;

/* Selects the best level that this CPU has, up to `cap`. Call it while no job runs. */
void fm_choose_cpu_level(fm_cpu_level cap);

/* Makes this thread treat denormal numbers as zero, and returns the mode to restore. */
uint64_t fm_flush_denormals(void);
void fm_set_float_mode(uint64_t mode);

/* Three ways to wait: keeping the core, offering it to another thread, and leaving it for a while. */
void fm_spin(void);
void fm_yield(void);
void fm_nap(void);
enum { FM_NAP_NANOSECONDS = 50000 };

/* A monotonic clock. */
double fm_seconds(void);

/* Has every later fork call these, on a system that forks. Either may be NULL. */
void fm_at_fork(void (*before)(void), void (*in_child)(void));

/* Physical cores, within the affinity (Linux and Windows) and the process's CPU quota (Linux). */
int fm_usable_cores(void);

/* Bytes that can be had without swapping, within the process's memory limit. */
double fm_free_memory(void);

/* Asks for huge pages behind a large allocation, which makes its first use several times cheaper. */
void fm_prefer_huge_pages(void *start, size_t bytes);

#endif
