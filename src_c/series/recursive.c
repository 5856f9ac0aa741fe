/* Recursive prediction-error steps. The information matrix is kept as U' D U, and each sample is rotated into it by
 * Gentleman's method. Unlike a covariance matrix, that needs no first guess in the data's units, and stays definite. */
#include <math.h>

#include "series/terms.h"

/* Information in a direction never falls below this share of a sample's, so forgetting can't wind it up. */
static const double LEAST_INFORMATION = 1e-10;

typedef struct {
    int64_t size, order;
    double *parameters, *variance, *weight; /* the last is of the samples so far */
    double *information, *largest_squares, *upper;
    double *errors, *gradients; /* the last `order` of each, from the newest */
} memory;

static memory open_memory(double *state, int64_t size, int64_t order) {
    double *upper = state + 3 * size + 2;
    return (memory){size,
                    order,
                    state,
                    state + size,
                    state + size + 1,
                    state + size + 2,
                    state + 2 * size + 2,
                    upper,
                    upper + size * size,
                    upper + size * size + order};
}

int64_t fm_recursion_size(int64_t terms, int64_t order) {
    int64_t size = terms + order;
    return 2 + order + size * (3 + size + order);
}

/* It uses up the gradient. */
static void find_step(const memory *m, double forgetting, double *gradient, double error, double *step) {
    int64_t size = m->size;
    for (int64_t j = 0; j < size; j++) {
        m->largest_squares[j] = fm_larger(m->largest_squares[j], gradient[j] * gradient[j]);
        /* One sample's worth keeps the noise polynomial near 1 until the errors mean something. */
        double least = j < size - m->order ? LEAST_INFORMATION * m->largest_squares[j]
                                           : *m->variance + LEAST_INFORMATION * *m->largest_squares;
        m->information[j] = fm_larger(least, forgetting * m->information[j]);
    }
    double weight = 1;
    for (int64_t i = 0; i < size; i++) {
        double x = gradient[i], grown = m->information[i] + weight * x * x, *restrict row = m->upper + i * size;
        if (!(step[i] = grown > 0)) continue;
        double share = weight * x / grown;
        weight *= m->information[i] / grown, m->information[i] = grown, step[i] = share * error;
        for (int64_t j = i + 1; j < size; j++) gradient[j] -= x * row[j], row[j] += share * gradient[j];
    }
    for (int64_t i = size - 2; i >= 0; i--)
        for (int64_t j = size - 1; j > i; j--) step[i] -= m->upper[i * size + j] * step[j];
}

static double error_of(const memory *m, const double *terms, double y) {
    return y - fm_compute()->row_dot(&(fm_row){terms, .length = (int32_t)m->size}, m->parameters, NULL);
}

static void push(double *past, int64_t count, const double *newest, int64_t width) {
    if (!count) return;
    memmove(past + width, past, (size_t)((count - 1) * width) * sizeof *past);
    memcpy(past, newest, (size_t)width * sizeof *past);
}

/* Returns the error before the step. `scratch` has room for three times the size. */
static double learn(const memory *m, fm_recursion recursion, double *terms, double y, double *scratch) {
    int64_t size = m->size, order = m->order;
    double *gradient = scratch, *step = scratch + size, *moved = step + size, *noise = m->parameters + size - order;
    for (int64_t j = 0; j < order; j++) terms[size - order + j] = m->errors[j];
    memcpy(gradient, terms, (size_t)size * sizeof *terms);
    for (int64_t j = 0; j < order && recursion.filters; j++)
        for (int64_t k = 0; k < size; k++) gradient[k] -= noise[j] * m->gradients[j * size + k];
    push(m->gradients, order, gradient, size);
    double before = error_of(m, terms, y);
    find_step(m, recursion.forgetting, gradient, before, step);
    for (int64_t k = 0; k < size; k++) moved[k] = m->parameters[k] + step[k];
    bool is_stable = fm_is_stable((fm_feedback){moved + size - order, order}, gradient);
    memcpy(m->parameters, moved, (size_t)(is_stable ? size : size - order) * sizeof *moved);
    double after = error_of(m, terms, y);
    push(m->errors, order, &after, 1);
    *m->weight = recursion.forgetting * *m->weight + 1,
    *m->variance += (fabs(before * after) - *m->variance) / *m->weight;
    return before;
}

fm_status fm_run_recursion(fm_context *context, const fm_lag_table *table, fm_recursion recursion, double *state,
                           double *errors, double *history) {
    fm_arena arena = {0};
    memory m = open_memory(state, table->count + recursion.noise_order, recursion.noise_order);
    double *terms = FM_TAKE(&arena, double, 4 * m.size);
    fm_status status = terms ? FM_OK : FM_NO_MEMORY;
    for (int64_t t = table->first, i = 0; t < table->length && status == FM_OK; t++, i++) {
        fm_fill_terms(table, t, 1, terms, 1);
        errors[i] = learn(&m, recursion, terms, table->channels[t], terms + m.size);
        if (history) memcpy(history + i * m.size, state, (size_t)m.size * sizeof *state);
        status = !isfinite(*m.variance) ? FM_OVERFLOW : i % 256 == 255 ? fm_poll(context) : FM_OK;
    }
    fm_arena_free(&arena);
    return status;
}
