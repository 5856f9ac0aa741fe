/* Cores and memory on macOS, which has neither affinity nor quotas. */
#include <mach/mach.h>
#include <math.h>
#include <sys/sysctl.h>

#include "runtime/runtime.h"

/* Efficiency cores count, because tasks go to whichever thread is free. */
int fm_usable_cores(void) {
    int cores;
    size_t size = sizeof cores;
    return sysctlbyname("hw.physicalcpu", &cores, &size, NULL, 0) == 0 ? cores : 1;
}

/* Inactive pages are the first to be reclaimed. If the system won't say, no job is refused. */
double fm_free_memory(void) {
    mach_port_t host = mach_host_self();
    vm_size_t page_bytes;
    vm_statistics64_data_t pages;
    mach_msg_type_number_t count = HOST_VM_INFO64_COUNT;
    bool known = host_page_size(host, &page_bytes) == KERN_SUCCESS &&
                 host_statistics64(host, HOST_VM_INFO64, (host_info64_t)&pages, &count) == KERN_SUCCESS;
    mach_port_deallocate(mach_task_self(), host);
    return known ? ((double)pages.free_count + pages.inactive_count) * (double)page_bytes : INFINITY;
}

/* Memory that is already allocated cannot be given larger pages. */
void fm_prefer_huge_pages(void *start, size_t bytes) { (void)start, (void)bytes; }
