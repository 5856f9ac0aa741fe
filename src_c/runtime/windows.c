/* Waiting, time, cores and memory on Windows 10 and later. */
#define WIN32_LEAN_AND_MEAN
#include <math.h>
#include <stdlib.h>
#include <windows.h>

#include "runtime/runtime.h"

void fm_yield(void) { SwitchToThread(); }

/* Sleep lasts until the clock's next tick, up to 16 ms away, so it serves only where there is no finer timer. */
void fm_nap(void) {
    HANDLE timer = CreateWaitableTimerExW(NULL, NULL, CREATE_WAITABLE_TIMER_HIGH_RESOLUTION, TIMER_ALL_ACCESS);
    LARGE_INTEGER due = {.QuadPart = -FM_NAP_NANOSECONDS / 100}; /* negative for "from now" */
    if (timer && SetWaitableTimer(timer, &due, 0, NULL, NULL, FALSE))
        WaitForSingleObject(timer, INFINITE);
    else
        Sleep(1);
    if (timer) CloseHandle(timer);
}

double fm_seconds(void) {
    LARGE_INTEGER ticks, ticks_per_second;
    QueryPerformanceCounter(&ticks);
    QueryPerformanceFrequency(&ticks_per_second);
    return (double)ticks.QuadPart / (double)ticks_per_second.QuadPart;
}

void fm_at_fork(void (*before)(void), void (*in_child)(void)) { (void)before, (void)in_child; }

/* A mask covers one group of up to 64 processors. With more groups, every processor counts. */
static DWORD_PTR allowed_processors(void) {
    DWORD_PTR allowed, present;
    bool known = GetActiveProcessorGroupCount() == 1 && GetProcessAffinityMask(GetCurrentProcess(), &allowed, &present);
    return known ? allowed : ~(DWORD_PTR)0;
}

int fm_usable_cores(void) {
    typedef SYSTEM_LOGICAL_PROCESSOR_INFORMATION_EX core_record; /* of varying size */
    DWORD bytes = 0;
    GetLogicalProcessorInformationEx(RelationProcessorCore, NULL, &bytes);
    char *records = malloc(bytes);
    int cores = 0;
    if (records && GetLogicalProcessorInformationEx(RelationProcessorCore, (core_record *)records, &bytes)) {
        DWORD_PTR allowed = allowed_processors();
        for (char *at = records; at < records + bytes; at += ((core_record *)at)->Size)
            cores += (((core_record *)at)->Processor.GroupMask[0].Mask & allowed) != 0;
    }
    free(records);
    return (int)fm_max(1, cores);
}

/* ullAvailPageFile is what this process may still commit. If the system won't say, no job is refused. */
double fm_free_memory(void) {
    MEMORYSTATUSEX memory = {.dwLength = sizeof memory};
    if (!GlobalMemoryStatusEx(&memory)) return INFINITY;
    return fm_smaller((double)memory.ullAvailPhys, (double)memory.ullAvailPageFile);
}

/* Large pages need a privilege that ordinary accounts lack. */
void fm_prefer_huge_pages(void *start, size_t bytes) { (void)start, (void)bytes; }
