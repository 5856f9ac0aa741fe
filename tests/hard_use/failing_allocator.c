/* Preloaded in place of glibc's allocator. It counts the blocks that one library holds, and can refuse that library's
 * next request from a chain of calls that has not been refused before. */
#include <execinfo.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

void *__libc_malloc(size_t), *__libc_calloc(size_t, size_t), *__libc_realloc(void *, size_t);
void __libc_free(void *);

enum { MOST = 1 << 16, FRAMES = 7 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static uintptr_t low, high, chains[MOST];
static void *blocks[MOST];
long held, refusals, is_armed;

void watch(uintptr_t start, uintptr_t end) { low = start, high = end; }

static bool is_watched(const void *caller) { return low <= (uintptr_t)caller && (uintptr_t)caller < high; }

static bool refuses(const void *caller) {
    if (!is_armed || !is_watched(caller)) return false;
    void *frames[FRAMES];
    uintptr_t chain = 0;
    for (int k = 0, count = backtrace(frames, FRAMES); k < count; k++)
        if (is_watched(frames[k])) chain = 1000003 * chain + (uintptr_t)frames[k];
    pthread_mutex_lock(&lock);
    bool is_new = is_armed;
    for (long k = 0; k < refusals; k++) is_new &= chains[k] != chain;
    if (is_new) chains[refusals++] = chain, is_armed = 0;
    pthread_mutex_unlock(&lock);
    return is_new;
}

static void *noted(void *block, const void *caller) {
    if (!block || !is_watched(caller)) return block;
    pthread_mutex_lock(&lock);
    if (held < MOST) blocks[held++] = block;
    pthread_mutex_unlock(&lock);
    return block;
}

static void forget(const void *block) {
    pthread_mutex_lock(&lock);
    long k = held - 1;
    while (k >= 0 && blocks[k] != block) k--;
    if (k >= 0) blocks[k] = blocks[--held];
    pthread_mutex_unlock(&lock);
}

#define CALLER __builtin_return_address(0)

void *malloc(size_t bytes) { return refuses(CALLER) ? NULL : noted(__libc_malloc(bytes), CALLER); }
void *calloc(size_t count, size_t size) { return refuses(CALLER) ? NULL : noted(__libc_calloc(count, size), CALLER); }
void free(void *block) { forget(block), __libc_free(block); }

void *realloc(void *block, size_t bytes) {
    return refuses(CALLER) ? NULL : (forget(block), noted(__libc_realloc(block, bytes), CALLER));
}
