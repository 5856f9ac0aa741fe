/* Cores and memory on Linux, within the limits of affinity and control groups. */
#define _GNU_SOURCE
#include <math.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "runtime/runtime.h"

enum { PATH_BYTES = 1024 };

void fm_prefer_huge_pages(void *start, size_t bytes) {
    size_t into_page = (uintptr_t)start % (size_t)sysconf(_SC_PAGESIZE);
    madvise((char *)start - into_page, bytes + into_page, MADV_HUGEPAGE);
}

/* Scans the first line of folder/name that matches `format`, which has one conversion. */
static bool scan_file(const char *folder, const char *name, const char *format, void *value) {
    char text[2 * PATH_BYTES];
    snprintf(text, sizeof text, "%s/%s", folder, name);
    FILE *file = fopen(text, "re");
    if (!file) return false;
    bool found = false;
    while (!found && fgets(text, sizeof text, file)) found = sscanf(text, format, value) == 1;
    fclose(file);
    return found;
}

/* NaN where there is no such file or number, as for a limit of "max". */
static double read_number(const char *folder, const char *name, const char *format) {
    long long number;
    return scan_file(folder, name, format, &number) && number >= 0 ? (double)number : NAN;
}

/* The least of limit(folder) over the process's control group and its ancestors. The root also holds version 1's
 * files as a container sees them. */
static double tightest_limit(double (*limit)(const char *folder)) {
    char folder[PATH_BYTES] = "/sys/fs/cgroup";
    char *group = folder + strlen(folder);
    scan_file("/proc/self", "cgroup", "0::%1000[^\n]", group);
    double tightest = limit(folder);
    for (char *slash; (slash = strrchr(group, '/'));) {
        *slash = '\0';
        tightest = fmin(tightest, limit(folder));
    }
    return tightest;
}

static double cpu_quota(const char *folder) {
    return fmin(read_number(folder, "cpu.max", "%lld") / read_number(folder, "cpu.max", "%*s %lld"),
                read_number(folder, "cpu/cpu.cfs_quota_us", "%lld") /
                    read_number(folder, "cpu/cpu.cfs_period_us", "%lld"));
}

/* The page cache can be reclaimed, so only anonymous memory counts as used. */
static double memory_headroom(const char *folder) {
    return fmin(read_number(folder, "memory.max", "%lld") - read_number(folder, "memory.stat", "anon %lld"),
                read_number(folder, "memory/memory.limit_in_bytes", "%lld") -
                    read_number(folder, "memory/memory.stat", "total_rss %lld"));
}

double fm_free_memory(void) {
    double installed = (double)sysconf(_SC_PHYS_PAGES) * (double)sysconf(_SC_PAGESIZE);
    double available = 1024 * read_number("/proc", "meminfo", "MemAvailable: %lld");
    return fmax(0, fmin(installed, fmin(available, tightest_limit(memory_headroom))));
}

static int first_sibling[CPU_SETSIZE];
static double quota;

static void read_topology(void) {
    int64_t cpus = sysconf(_SC_NPROCESSORS_CONF);
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++) {
        char folder[PATH_BYTES];
        snprintf(folder, sizeof folder, "/sys/devices/system/cpu/cpu%d/topology", cpu);
        double sibling = cpu < cpus ? read_number(folder, "thread_siblings_list", "%lld") : NAN;
        first_sibling[cpu] = (int)fmin(sibling, cpu);
    }
    quota = ceil(tightest_limit(cpu_quota));
}

int fm_usable_cores(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, read_topology);
    cpu_set_t allowed, cores;
    if (sched_getaffinity(0, sizeof allowed, &allowed) != 0) return (int)fmin(quota, sysconf(_SC_NPROCESSORS_ONLN));
    CPU_ZERO(&cores);
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
        if (CPU_ISSET(cpu, &allowed)) CPU_SET(first_sibling[cpu], &cores);
    return (int)fmin(quota, CPU_COUNT(&cores));
}
