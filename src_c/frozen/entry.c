/* The public C function: one thread, the caller's memory, and doubles out. */
#include <stdlib.h>

#include "frozen/stages.h"

enum {
    VALUES_AT_ONCE = 1 << 15, /* more would gain little, and need a larger workspace */
    SMALLEST_WORKSPACE = 4096,
    /* A kernel machine keeps the values that are off its centre, and takes a row in doubt again in double precision. So
     * one row can take up to so many times the memory of another. */
    MARGIN = 3,
};

static int64_t rows_at_once(const fm_method *method) {
    return fm_max(1, fm_min(FM_PANEL, VALUES_AT_ONCE / method->inputs));
}

static fm_status run_rows(fm_context *context, const fm_entry_point *entry, const fm_matrix *rows, double *out,
                          fm_loan workspace) {
    const fm_method *method = entry->method;
    int64_t count = rows->rows * method->outputs;
    fm_arena arena = fm_arena_within(workspace);
    void *results = method->dtype == FM_FLOAT64 ? out : fm_arena_take(&arena, count, fm_dtype_size(method->dtype));
    if (arena.failed) return FM_NO_MEMORY;
    context->loan = fm_arena_rest(&arena);
    FM_TRY(fm_run_method(context, method, rows, results));
    fm_matrix flat = fm_packed_matrix(results, method->dtype, 1, count);
    if (entry->labels)
        for (int64_t i = 0; i < count; i++) out[i] = entry->labels[((const int64_t *)results)[i]];
    else if (results != out)
        fm_matrix_gather(&flat, 0, NULL, count, out);
    return FM_OK;
}

static int call(const fastml_function *function, const void *rows, int64_t n_rows, int64_t n_features, double *out,
                void *workspace, int64_t workspace_bytes) {
    static const fastml_status statuses[] = {
        [FM_NO_MEMORY] = FASTML_SMALL_WORKSPACE, [FM_NOT_FINITE] = FASTML_NOT_FINITE, [FM_OVERFLOW] = FASTML_OVERFLOW};
    const fm_entry_point *entry = (const fm_entry_point *)function;
    if (n_features != function->n_features || n_rows < 0) return FASTML_WRONG_SHAPE;
    if (!workspace || workspace_bytes < function->workspace_bytes) return FASTML_SMALL_WORKSPACE;
    fm_matrix all = fm_packed_matrix(rows, entry->input_dtype, n_rows, n_features);
    fm_status status = FM_OK;
    fm_context context;
    fm_context_open(&context, 1, INFINITY, NULL, NULL);
    for (int64_t first = 0, most = rows_at_once(entry->method); first < n_rows && status == FM_OK;) {
        fm_matrix some = fm_matrix_rows(&all, first, fm_min(most, n_rows - first));
        status = run_rows(&context, entry, &some, out + first * function->n_outputs,
                          (fm_loan){workspace, (size_t)workspace_bytes});
        if (status == FM_NO_MEMORY && most > 1)
            status = FM_OK, most = 1;
        else
            first += some.rows;
    }
    fm_context_close(&context);
    return statuses[status];
}

/* Raises `bytes` until it is enough for the rows. */
static fm_status make_room(const fm_entry_point *entry, const fm_matrix *rows, double *out, size_t *bytes) {
    for (char *memory; (memory = malloc(*bytes)); *bytes += *bytes / 4) {
        fm_context context;
        fm_context_open(&context, 1, INFINITY, NULL, NULL);
        fm_status status = run_rows(&context, entry, rows, out, (fm_loan){memory, *bytes});
        fm_context_close(&context);
        free(memory);
        if (status != FM_NO_MEMORY) return FM_OK;
    }
    return FM_NO_MEMORY;
}

/* The workspace is found by trial, on rows of zeros and rows of ones. */
fm_status fm_open_entry_point(fm_entry_point *entry) {
    const fm_method *method = entry->method;
    fm_arena arena = {0};
    double *out = FM_TAKE(&arena, double, rows_at_once(method) * method->outputs);
    fm_status status = out ? fm_prepare_part(method->parts) : FM_NO_MEMORY;
    size_t bytes = SMALLEST_WORKSPACE;
    for (int one = 0; one < 2 && status == FM_OK; one++) {
        double wide = one;
        float narrow = (float)one;
        fm_matrix rows = {(char *)&wide, FM_FLOAT64, rows_at_once(method), .columns = method->inputs};
        if (entry->input_dtype == FM_FLOAT32) rows.values = (char *)&narrow, rows.dtype = FM_FLOAT32;
        status = make_room(entry, &rows, out, &bytes);
    }
    fm_arena_free(&arena);
    entry->interface = (fastml_function){call, method->inputs, method->outputs, MARGIN * (int64_t)bytes};
    return status;
}
