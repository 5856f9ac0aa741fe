/* Calls a frozen predictor's method from compiled code. There is nothing to link with.
 *
 * In Python, `frozen.c_function("predict").address` is the address of a fastml_function. It stays valid for as long as
 * the frozen predictor lives. Any number of threads may call it at once, each with a workspace of its own. A call runs
 * on the calling thread, needs no GIL, takes no lock and allocates nothing. */
#ifndef FASTML_H
#define FASTML_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef enum {
    FASTML_OK = 0,
    FASTML_WRONG_SHAPE = 1,     /* n_features is not the function's, or n_rows is negative */
    FASTML_NOT_FINITE = 2,      /* a row holds NaN or infinity */
    FASTML_OVERFLOW = 3,        /* finite rows led to values that are not */
    FASTML_SMALL_WORKSPACE = 4, /* it is NULL, or smaller than the function's workspace_bytes */
} fastml_status;

typedef struct fastml_function fastml_function;

/* Later versions may add fields, but only at the end. */
struct fastml_function {
    int (*call)(const fastml_function *function, const void *rows, int64_t n_rows, int64_t n_features, double *out,
                void *workspace, int64_t workspace_bytes);
    int64_t n_features, n_outputs; /* of each row */
    int64_t workspace_bytes;       /* for any number of rows, at any alignment */
};

/* Reads rows[n_rows][n_features], which are doubles unless `c_function` was given another dtype, and writes
 * out[n_rows][n_outputs]. Returns a fastml_status. Unless that is FASTML_OK, `out` means nothing. */
static inline int fastml_call(const fastml_function *function, const void *rows, int64_t n_rows, int64_t n_features,
                              double *out, void *workspace, int64_t workspace_bytes) {
    return function->call(function, rows, n_rows, n_features, out, workspace, workspace_bytes);
}

#ifdef __cplusplus
}
#endif

#endif
