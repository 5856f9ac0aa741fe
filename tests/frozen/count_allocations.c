/* Preloaded in place of glibc's allocator, it counts what a new thread asks of that during one call. */
#include <pthread.h>
#include <stddef.h>

#include "fastml.h"

void *__libc_malloc(size_t), *__libc_calloc(size_t, size_t), *__libc_realloc(void *, size_t);

static _Thread_local __attribute__((tls_model("initial-exec"))) long allocations;

void *malloc(size_t bytes) { return allocations++, __libc_malloc(bytes); }
void *calloc(size_t count, size_t size) { return allocations++, __libc_calloc(count, size); }
void *realloc(void *memory, size_t bytes) { return allocations++, __libc_realloc(memory, bytes); }

long allocations_so_far(void) { return allocations; }

typedef struct {
    const fastml_function *function;
    const void *rows;
    int64_t n_rows;
    void *out, *workspace;
    long found;
} trial;

static void *run_trial(void *state) {
    trial *t = state;
    const fastml_function *f = t->function;
    long before = allocations;
    int status = fastml_call(f, t->rows, t->n_rows, f->n_features, t->out, t->workspace, f->workspace_bytes);
    t->found = status == FASTML_OK ? allocations - before : -status;
    return NULL;
}

long allocations_in_a_call(const fastml_function *function, const void *rows, int n_rows, void *out, void *workspace) {
    trial t = {function, rows, n_rows, out, workspace, -1};
    pthread_t thread;
    if (pthread_create(&thread, NULL, run_trial, &t) == 0) pthread_join(thread, NULL);
    return t.found;
}
