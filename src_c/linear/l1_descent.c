/* Coordinate descent on the primal with an L1 penalty and the squared hinge: a Newton step for each weight, halved
 * until it gains enough (Yuan, Chang, Hsieh and Lin). The problem's rows are its features. */
#include "linear/methods.h"

enum {
    MOST_HALVINGS = 30,
    CURVATURE_USES = 8, /* a stale curvature only makes the step a little worse, and the halving guards it */
};

static const double SUFFICIENT_GAIN = 0.01;

/* The loss is cost * max(0, slack)^2, with the slack 1 - sign * output. */
typedef struct {
    double slack, signed_cost;
} sample;

typedef struct {
    double curvature;
    int uses_left;
} feature;

typedef struct {
    sample *samples;
    double *pulls; /* minus half the derivative of each sample's loss in its output */
} losses;

static int64_t sample_of(const fm_row *column, int32_t k) { return column->features ? column->features[k] : k; }

/* Without a branch, which would be a coin toss. */
static double positive_part(double x) { return (x + fabs(x)) / 2; }

static double find_curvature(losses l, fm_row column) {
    double sum = 1e-12;
    for (int32_t k = 0; k < column.length; k++) {
        sample s = l.samples[sample_of(&column, k)];
        sum += (1 + copysign(1, s.slack)) * fabs(s.signed_cost) * column.values[k] * column.values[k];
    }
    return sum;
}

/* Moves the column's weight by `step`, and returns the change in the loss. */
static double move_outputs(losses l, fm_row column, double step) {
    double change = 0;
    for (int32_t k = 0; k < column.length; k++) {
        int64_t i = sample_of(&column, k);
        sample s = l.samples[i];
        double slack = s.slack - copysign(1, s.signed_cost) * step * column.values[k];
        double before = positive_part(s.slack), after = positive_part(slack);
        change += fabs(s.signed_cost) * (after - before) * (after + before);
        l.samples[i].slack = slack, l.pulls[i] = s.signed_cost * after;
    }
    return change;
}

/* Returns how far the weight was from optimal. A negative value is the room that keeps it at zero. */
static double take_turn(losses l, const fm_row *column, feature *f, double *weight) {
    double gradient = -2 * fm_compute()->row_dot(column, l.pulls, NULL), old = *weight;
    double violation = old == 0 ? fabs(gradient) - 1 : fabs(gradient + copysign(1, old));
    if (violation <= 0) return violation;
    if (f->uses_left-- <= 0) *f = (feature){find_curvature(l, *column), CURVATURE_USES};

    double step = fm_clamp(-old, (-gradient - 1) / f->curvature, (-gradient + 1) / f->curvature), taken = 0, change = 0;
    double wanted = SUFFICIENT_GAIN * (gradient * step + fabs(old + step) - fabs(old));
    /* A step this short gains less than the rounding of the loss's change, and cannot overshoot. */
    bool slight = step * step * column->squared_norm < DBL_EPSILON;
    for (int halvings = 0; halvings < MOST_HALVINGS; halvings++, step /= 2, wanted /= 2, f->uses_left = 0) {
        change += move_outputs(l, *column, step - taken);
        taken = step;
        if (slight || change + fabs(old + step) - fabs(old) <= wanted) break;
    }
    *weight += taken;
    return violation;
}

fm_status fm_l1_descent(fm_linear_problem *problem) {
    fm_arena *arena = problem->arena;
    double constant = problem->settings->constant_feature;
    int64_t count = problem->features + (constant != 0), *order = FM_TAKE(arena, int64_t, count);
    feature *features = FM_TAKE_ZEROED(arena, feature, count);
    losses l = {FM_TAKE(arena, sample, problem->samples), FM_TAKE(arena, double, problem->samples)};
    fm_real *constants = FM_TAKE(arena, fm_real, problem->samples);
    if (arena->failed) return FM_NO_MEMORY;
    for (int64_t j = 0; j < count; j++) order[j] = j;
    for (int64_t i = 0; i < problem->samples; i++) {
        l.pulls[i] = copysign(problem->goals[i].cost, problem->goals[i].low);
        l.samples[i] = (sample){1, l.pulls[i]}, constants[i] = (fm_real)constant;
    }
    const fm_row constant_column = {constants, NULL, (int32_t)problem->samples,
                                    (fm_real)(constant * constant * (double)problem->samples)};

    double slack = INFINITY, threshold = 0;
    for (int64_t active = count;;) {
        fm_shuffle(&problem->random, order, active);
        double total = 0, worst = 0;
        int64_t kept = 0;
        for (int64_t turn = 0, unpolled = 0; turn < active; turn++) {
            int64_t j = order[turn];
            const fm_row *column = j < problem->features ? &problem->rows[j] : &constant_column;
            double violation = take_turn(l, column, &features[j], &problem->weights[j]);
            total += fm_larger(violation, 0), worst = fm_larger(worst, violation);
            if (violation >= -slack) order[turn] = order[kept], order[kept++] = j;
            if ((unpolled += column->length) > 16 * FM_POLL_ROWS) {
                FM_TRY(fm_poll(problem->context));
                unpolled = 0;
            }
        }
        if (threshold == 0) threshold = fm_larger(problem->settings->tolerance * problem->balance * total, DBL_MIN);
        if (!fm_finish_pass(problem, total / threshold) || (total <= threshold && active == count)) return FM_OK;
        FM_TRY(fm_poll(problem->context));
        slack = worst / (double)problem->samples;
        active = total <= threshold ? count : kept;
    }
}
