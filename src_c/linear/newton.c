/* Newton's method on the primal with a squared loss. Only rows outside their intervals bend the objective, so
 * conjugate gradients read only those. */
#include <string.h>

#include "linear/methods.h"

enum {
    MOST_PARTS = 16,
    VALUES_PER_WEIGHT = 32, /* in each part of a sum, so that adding the parts together costs little */
    LEAST_PART_VALUES = 50000,
    LINE_SEARCH_STEPS = 30,
};

static const double CG_REDUCTION = 0.1, VALUE_COST = 30;

/* The preconditioner is mostly the identity: the whole diagonal often does worse than none (Hsia, Chiang and Lin). */
static const double DIAGONAL_SHARE = 0.01;

typedef enum { GRADIENT, CURVATURE, DIAGONAL } sum_kind;

typedef struct {
    fm_linear_problem *problem;
    int64_t size, parts;
    int workers;
    double *outputs, *slopes; /* of each row: now, and along the step */
    int64_t *bent, bent_count;
    double *partial_sums;
    sum_kind kind;
    const double *vector;
} newton;

static double dot(const double *a, const double *b, int64_t size) {
    double sums[4] = {0};
    int64_t j = 0;
    for (; j + 4 <= size; j += 4)
        for (int lane = 0; lane < 4; lane++) sums[lane] += a[j + lane] * b[j + lane];
    for (; j < size; j++) sums[0] += a[j] * b[j];
    return (sums[0] + sums[1]) + (sums[2] + sums[3]);
}

static void add_squares(const fm_linear_problem *problem, const fm_row *row, double scale, double *sum) {
    for (int32_t k = 0; k < row->length; k++)
        sum[row->features ? row->features[k] : k] += scale * row->values[k] * row->values[k];
    sum[problem->features] += scale * problem->settings->constant_feature * problem->settings->constant_feature;
}

static fm_status sum_part(void *state, int64_t part, int worker) {
    (void)worker;
    const newton *n = state;
    const fm_linear_problem *problem = n->problem;
    double *sum = memset(n->partial_sums + part * fm_round_up(n->size, 16), 0, (size_t)n->size * sizeof *sum);
    for (int64_t at = part * n->bent_count / n->parts, end = (part + 1) * n->bent_count / n->parts; at < end; at++) {
        if (at % FM_POLL_ROWS == 0) FM_TRY(fm_poll(problem->context));
        int64_t i = n->bent[at];
        const fm_row *row = &problem->rows[i];
        double scale = 2 * problem->goals[i].cost;
        if (n->kind == DIAGONAL)
            add_squares(problem, row, scale, sum);
        else if (n->kind == GRADIENT)
            fm_add_row(problem, row, scale * fm_excess(&problem->goals[i], n->outputs[i]), sum);
        else
            fm_add_row(problem, row,
                       scale * fm_output(problem, row, n->vector, &problem->rows[n->bent[fm_min(at + 2, end - 1)]]),
                       sum);
    }
    return FM_OK;
}

/* out = vector + the loss's gradient, its Hessian times the vector, or its Hessian's diagonal. */
static fm_status sum_bent_rows(newton *n, sum_kind kind, const double *vector, double *out) {
    n->kind = kind, n->vector = vector;
    FM_TRY(fm_parallel_for(n->problem->context, n->workers, n->parts, sum_part, n));
    memcpy(out, vector, (size_t)n->size * sizeof *out);
    for (int64_t part = 0; part < n->parts; part++)
        for (int64_t j = 0; j < n->size; j++) out[j] += n->partial_sums[part * fm_round_up(n->size, 16) + j];
    return FM_OK;
}

static fm_status find_slopes(void *state, int64_t run, int worker) {
    (void)worker;
    const newton *n = state;
    for (int64_t i = run * FM_POLL_ROWS; i < fm_min(n->problem->samples, (run + 1) * FM_POLL_ROWS); i++)
        n->slopes[i] = n->problem->goals[i].cost ? fm_output(n->problem, &n->problem->rows[i], n->vector, NULL) : 0;
    return FM_OK;
}

/* Solves Hessian * step = -gradient roughly, and overwrites the gradient. */
static fm_status find_step(newton *n, double *gradient, double *step) {
    int64_t size = n->size;
    fm_arena *arena = n->problem->arena;
    fm_arena_mark mark = arena->top;
    double *direction = FM_TAKE_ZEROED(arena, double, size), *image = FM_TAKE(arena, double, size);
    double *scales = FM_TAKE(arena, double, size), *scaled = FM_TAKE(arena, double, size);
    if (arena->failed) return FM_NO_MEMORY;
    FM_TRY(sum_bent_rows(n, DIAGONAL, direction, scales));
    for (int64_t j = 0; j < size; j++) scales[j] = 1 / (1 + DIAGONAL_SHARE * scales[j]), step[j] = 0;

    double previous = INFINITY, goal = 0;
    for (int64_t round = 0; round < 2 * size + 10 && !(round && fm_out_of_time(n->problem->context)); round++) {
        for (int64_t j = 0; j < size; j++) scaled[j] = scales[j] * gradient[j];
        double remaining = dot(scaled, gradient, size), carry = remaining / previous;
        if (round == 0) goal = CG_REDUCTION * CG_REDUCTION * remaining;
        if (!(remaining > goal)) break;
        for (int64_t j = 0; j < size; j++) direction[j] = carry * direction[j] - scaled[j];
        FM_TRY(sum_bent_rows(n, CURVATURE, direction, image));
        double length = remaining / dot(direction, image, size);
        for (int64_t j = 0; j < size; j++) step[j] += length * direction[j], gradient[j] += length * image[j];
        previous = remaining;
    }
    arena->top = mark;
    return FM_OK;
}

/* Along the step the derivative is piecewise linear, so a guarded Newton search finds its zero in a few tries. */
static double find_length(const newton *n, const double *step) {
    const fm_linear_problem *problem = n->problem;
    double along = dot(problem->weights, step, n->size), squared = dot(step, step, n->size);
    double length = 1, low = 0, high = INFINITY;
    for (int attempt = 0; attempt < LINE_SEARCH_STEPS; attempt++) {
        double derivative = along + length * squared, curvature = squared;
        for (int64_t i = 0; i < problem->samples; i++) {
            double excess = fm_excess(&problem->goals[i], n->outputs[i] + length * n->slopes[i]);
            double pull = 2 * problem->goals[i].cost * n->slopes[i];
            derivative += pull * excess, curvature += (excess != 0) * pull * n->slopes[i];
        }
        *(derivative < 0 ? &low : &high) = length;
        double next = length - derivative / curvature;
        if (!(fabs(next - length) > 0.01 * length)) return isfinite(next) ? next : 0;
        length = next > low && next < high ? next : (low + high) / 2;
    }
    return low;
}

static fm_status descend(void *state) {
    newton *n = state;
    fm_linear_problem *problem = n->problem;
    double *gradient = FM_TAKE(problem->arena, double, n->size), *step = FM_TAKE(problem->arena, double, n->size);
    if (problem->arena->failed) return FM_NO_MEMORY;
    double first_norm = 0;
    for (bool more = true;;) {
        n->bent_count = 0;
        double objective = dot(problem->weights, problem->weights, n->size) / 2;
        for (int64_t i = 0; i < problem->samples; i++) {
            double excess = fm_excess(&problem->goals[i], n->outputs[i]),
                   loss = problem->goals[i].cost * excess * excess;
            n->bent[n->bent_count] = i;
            n->bent_count += loss != 0, objective += loss;
        }
        FM_TRY(sum_bent_rows(n, GRADIENT, problem->weights, gradient));
        double norm = sqrt(dot(gradient, gradient, n->size));
        if (!isfinite(norm)) return FM_OVERFLOW;
        if (first_norm == 0) first_norm = norm;
        /* With a large cost, the first gradient says little. The objective is within norm^2 / 2 of its least. */
        double tolerance = problem->settings->tolerance;
        double threshold =
            fm_larger(fm_smaller(tolerance * problem->balance * first_norm, sqrt(2 * tolerance * objective)), DBL_MIN);
        problem->report->shortfall = norm / threshold;
        if (norm <= threshold || !more) return FM_OK;

        FM_TRY(find_step(n, gradient, step));
        n->vector = step;
        FM_TRY(fm_parallel_for(problem->context, n->workers, fm_ceil_divide(problem->samples, FM_POLL_ROWS),
                               find_slopes, n));
        double length = find_length(n, step);
        for (int64_t j = 0; j < n->size; j++) problem->weights[j] += length * step[j];
        for (int64_t i = 0; i < problem->samples; i++) n->outputs[i] += length * n->slopes[i];
        more = fm_finish_pass(problem, norm / threshold);
    }
}

fm_status fm_newton(fm_linear_problem *problem) {
    int64_t size = problem->features + 1, values = 0;
    for (int64_t i = 0; i < problem->samples; i++) values += problem->rows[i].length + 1;
    int64_t parts = MOST_PARTS;
    while (parts > 1 && values / parts < fm_max(VALUES_PER_WEIGHT * size, LEAST_PART_VALUES)) parts /= 2;
    fm_arena *arena = problem->arena;
    newton n = {
        .problem = problem,
        .size = size,
        .parts = parts,
        .workers = fm_plan_workers(problem->context, 10 * VALUE_COST * (double)values),
        .outputs = FM_TAKE_ZEROED(arena, double, problem->samples),
        .slopes = FM_TAKE(arena, double, problem->samples),
        .bent = FM_TAKE(arena, int64_t, problem->samples),
        .partial_sums = FM_TAKE(arena, double, parts *fm_round_up(size, 16)),
    };
    return fm_with_team(problem->context, n.workers, descend, &n);
}
