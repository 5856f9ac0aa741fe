#include <string.h>

#include "svm/face.h"

enum { MOST_VARIABLES = 1024 }; /* their two matrices take 16 MB */

/* A variable is a free part of a row's multiplier. It is pinned when it reaches a bound. */
typedef struct {
    int64_t row; /* among the face's rows */
    int side, part;
    bool pinned;
} variable;

typedef struct {
    int64_t count, row_count;
    int sides;
    variable *variables;
    int64_t *positions;
    fm_multiplier *multipliers;
    double *kernel; /* between the variables */
    double *factor; /* upper U, where U'U is the kernel made definite. A pinned variable has the identity's line */
    double *scores, *step, *image, *sums[2];
} face;

static double dot(const double *a, const double *b, int64_t count) {
    return fm_compute()->row_dot(&(fm_row){a, .length = (int32_t)count}, b, NULL);
}

static void add(const double *values, double scale, int64_t count, double *out) {
    fm_compute()->row_add(&(fm_row){values, .length = (int32_t)count}, scale, out);
}

static void list_variables(face *f, const fm_dual *dual) {
    for (int64_t i = 0; i < dual->count; i++) {
        int64_t before = f->count;
        for (int side = 0; side < f->sides; side++) {
            if (!fm_dual_is_free(dual, i, side)) continue;
            f->scores[f->count] = dual->residuals[i] + dual->rising[side][i];
            f->variables[f->count++] =
                (variable){f->row_count, side, fm_rising_part(&dual->multipliers[i], dual->form, side), false};
        }
        if (f->count > before) f->multipliers[f->row_count] = dual->multipliers[i], f->positions[f->row_count++] = i;
    }
}

static void isolate(face *f, int64_t k) {
    for (int64_t i = 0; i < f->count; i++) f->factor[i * f->count + k] = f->factor[k * f->count + i] = i == k;
    f->variables[k].pinned = true;
}

/* A constant added within each side changes no step that keeps the sides' sums. A ridge the size of the rounding turns
 * flat directions into very long steps, which the bounds then cut. */
static void factorise(face *f, double precision) {
    int64_t n = f->count;
    double largest = DBL_MIN;
    for (int64_t i = 0; i < n; i++) largest = fm_larger(largest, fabs(f->kernel[i * n + i]));
    double ridge = largest * precision * (8 + 2 * sqrt((double)n));
    for (int64_t i = 0; i < n; i++)
        for (int64_t j = i; j < n; j++)
            f->factor[i * n + j] =
                f->kernel[i * n + j] + largest * (f->variables[i].side == f->variables[j].side) + ridge * (i == j);

    for (int64_t k = 0; k < n; k++) {
        double *line = f->factor + k * n + k;
        for (int64_t i = 0; i < k; i++) add(f->factor + i * n + k, -f->factor[i * n + k], n - k, line);
        if (!(line[0] > ridge / 2)) {
            isolate(f, k); /* the kernel is indefinite */
            continue;
        }
        double scale = 1 / sqrt(line[0]);
        for (int64_t j = 0; j < n - k; j++) line[j] *= scale;
    }
}

/* Takes a variable out of the factor, by rotating its line into those below. */
static void pin(face *f, int64_t k) {
    int64_t n = f->count;
    double *restrict spare = memcpy(f->image, f->factor + k * n, (size_t)n * sizeof *spare);
    isolate(f, k);
    for (int64_t i = k + 1; i < n; i++) {
        if (f->variables[i].pinned) continue;
        double *restrict line = f->factor + i * n;
        double length = hypot(line[i], spare[i]), cosine = line[i] / length, sine = spare[i] / length;
        for (int64_t j = i; j < n; j++) {
            double kept = line[j];
            line[j] = cosine * kept + sine * spare[j], spare[j] = cosine * spare[j] - sine * kept;
        }
    }
}

static void solve_transposed(const face *f, double *vector) {
    for (int64_t i = 0, n = f->count; i < n; i++) {
        vector[i] /= f->factor[i * n + i];
        if (vector[i] != 0) add(f->factor + i * n + i + 1, -vector[i], n - i - 1, vector + i + 1);
    }
}

/* Makes each side's entries sum to zero, and the pinned ones zero. */
static void balance(const face *f, double *vector) {
    double sums[2] = {0}, counts[2] = {0};
    for (int64_t i = 0; i < f->count; i++)
        if (!f->variables[i].pinned) sums[f->variables[i].side] += vector[i], counts[f->variables[i].side]++;
    for (int64_t i = 0; i < f->count; i++)
        vector[i] = f->variables[i].pinned ? 0 : vector[i] - sums[f->variables[i].side] / counts[f->variables[i].side];
}

static void remove_component(const double *along, int64_t count, double *vector) {
    double squared = dot(along, along, count);
    if (squared > 0) add(along, -dot(along, vector, count) / squared, count, vector);
}

static void find_step(face *f) {
    int64_t n = f->count;
    balance(f, f->scores);
    solve_transposed(f, memcpy(f->step, f->scores, (size_t)n * sizeof *f->step));
    for (int side = 0; side < f->sides; side++) {
        for (int64_t i = 0; i < n; i++) f->sums[side][i] = !f->variables[i].pinned && f->variables[i].side == side;
        solve_transposed(f, f->sums[side]);
        if (side) remove_component(f->sums[0], n, f->sums[1]);
        remove_component(f->sums[side], n, f->step);
    }
    for (int64_t i = n - 1; i >= 0; i--)
        f->step[i] = (f->step[i] - dot(f->factor + i * n + i + 1, f->step + i + 1, n - i - 1)) / f->factor[i * n + i];
    balance(f, f->step);
}

/* Goes along the step while the objective falls. Returns the variable whose bound stopped it, or -1. */
static int64_t take_step(face *f) {
    int64_t n = f->count, blocker = -1;
    for (int64_t i = 0; i < n; i++) f->image[i] = f->variables[i].pinned ? 0 : dot(f->kernel + i * n, f->step, n);
    double slope = dot(f->scores, f->step, n), length = slope / fm_larger(dot(f->image, f->step, n), 0);
    for (int64_t i = 0; i < n; i++) {
        const variable *v = &f->variables[i];
        double room = (f->step[i] > 0 ? fm_room_to_rise : fm_room_to_fall)(&f->multipliers[v->row], v->part);
        if (room < length * fabs(f->step[i])) length = room / fabs(f->step[i]), blocker = i;
    }
    if (!(slope > 0 && isfinite(length))) return -1;
    for (int64_t i = 0; i < n; i++)
        if (f->step[i] != 0)
            fm_move_coefficient(&f->multipliers[f->variables[i].row], f->variables[i].part, length * f->step[i]);
    add(f->image, -length, n, f->scores);
    return blocker;
}

fm_status fm_descend_face(fm_dual *dual, fm_kernel_rows *rows, fm_workspace *workspace, double *credit) {
    int64_t n = 0;
    for (int64_t i = 0; i < dual->count; i++)
        for (int side = 0; side < dual->form.sides; side++) n += fm_dual_is_free(dual, i, side);
    double square = (double)(n * n), factorising = square * ((double)n / 6 + 8);
    if (n < 3 || n > MOST_VARIABLES || *credit < 2 * factorising) return FM_OK;

    fm_workspace bookmark = fm_workspace_bookmark(workspace);
    fm_arena *arena = workspace->arena;
    face f = {.sides = dual->form.sides,
              .variables = FM_TAKE(arena, variable, n),
              .positions = FM_TAKE(arena, int64_t, n),
              .multipliers = FM_TAKE(arena, fm_multiplier, n),
              .kernel = FM_TAKE(arena, double, n *n),
              .factor = FM_TAKE(arena, double, n *n),
              .scores = FM_TAKE(arena, double, n),
              .step = FM_TAKE(arena, double, n),
              .image = FM_TAKE(arena, double, n),
              .sums = {FM_TAKE(arena, double, n), FM_TAKE(arena, double, n)}};
    if (arena->failed) return FM_NO_MEMORY;
    list_variables(&f, dual);
    FM_TRY(rows->copy_block(rows, f.positions, f.row_count, workspace, f.factor));
    for (int64_t i = 0; i < n; i++)
        for (int64_t j = 0; j < n; j++)
            f.kernel[i * n + j] = f.factor[f.variables[i].row * f.row_count + f.variables[j].row];
    factorise(&f, rows->precision);
    *credit -= factorising;

    while (!fm_out_of_time(workspace->context)) {
        FM_TRY(fm_poll(workspace->context));
        *credit -= 4 * square;
        find_step(&f);
        int64_t blocker = take_step(&f);
        if (blocker < 0) break;
        pin(&f, blocker);
    }
    FM_TRY(fm_dual_move(dual, rows, f.positions, f.multipliers, f.row_count, workspace, &(int64_t){0}));
    fm_workspace_rewind(workspace, &bookmark);
    return FM_OK;
}
