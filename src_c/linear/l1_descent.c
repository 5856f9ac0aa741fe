/* Coordinate descent on the primal with an L1 penalty and a squared loss: a Newton step for each weight, halved until
 * it gains enough (Yuan, Chang, Hsieh and Lin). The problem's rows are its features. */
#include "linear/methods.h"

enum { MOST_HALVINGS = 30 };

static const double SUFFICIENT_GAIN = 0.01;

static int64_t sample_of(const fm_row *column, int32_t k) { return column->features ? column->features[k] : k; }

static double loss_change(const fm_linear_problem *problem, const fm_row *column, const double *outputs, double step) {
    double change = 0;
    for (int32_t k = 0; k < column->length; k++) {
        int64_t i = sample_of(column, k);
        double before = fm_excess(&problem->goals[i], outputs[i]);
        double after = fm_excess(&problem->goals[i], outputs[i] + step * column->values[k]);
        change += problem->goals[i].cost * (after - before) * (after + before);
    }
    return change;
}

/* Returns how far the weight was from optimal. A negative value is the room that keeps it at zero. */
static double take_turn(const fm_linear_problem *problem, const fm_row *column, double *outputs, double *weight) {
    double gradient = 0, curvature = 1e-12, greatest_curvature = 0, old = *weight;
    for (int32_t k = 0; k < column->length; k++) {
        int64_t i = sample_of(column, k);
        double excess = fm_excess(&problem->goals[i], outputs[i]),
               pull = 2 * problem->goals[i].cost * column->values[k];
        gradient += pull * excess;
        curvature += (excess != 0) * pull * column->values[k], greatest_curvature += pull * column->values[k];
    }
    double violation = old == 0 ? fabs(gradient) - 1 : fabs(gradient + copysign(1, old));
    if (violation <= 0) return violation;

    double step = fm_clamp(-old, (-gradient - 1) / curvature, (-gradient + 1) / curvature);
    double wanted = SUFFICIENT_GAIN * (gradient * step + fabs(old + step) - fabs(old));
    for (int halvings = 0; halvings < MOST_HALVINGS; halvings++, step /= 2, wanted /= 2) {
        double allowed = wanted - (fabs(old + step) - fabs(old));
        if (step * (gradient + step * greatest_curvature / 2) <= allowed ||
            loss_change(problem, column, outputs, step) <= allowed) {
            *weight += step;
            fm_compute()->row_add(column, step, outputs);
            break;
        }
    }
    return violation;
}

fm_status fm_l1_descent(fm_linear_problem *problem) {
    int64_t count = problem->features + (problem->settings->constant_feature != 0);
    int64_t *order = FM_TAKE(problem->arena, int64_t, count);
    double *outputs = FM_TAKE_ZEROED(problem->arena, double, problem->samples);
    fm_real *constants = FM_TAKE(problem->arena, fm_real, problem->samples);
    if (problem->arena->failed) return FM_NO_MEMORY;
    for (int64_t j = 0; j < count; j++) order[j] = j;
    for (int64_t i = 0; i < problem->samples; i++) constants[i] = (fm_real)problem->settings->constant_feature;
    const fm_row constant_column = {constants, NULL, (int32_t)problem->samples, 0};

    double slack = INFINITY, threshold = 0;
    for (int64_t active = count;;) {
        fm_shuffle(&problem->random, order, active);
        double total = 0, worst = 0;
        int64_t kept = 0;
        for (int64_t turn = 0, unpolled = 0; turn < active; turn++) {
            int64_t j = order[turn];
            const fm_row *column = j < problem->features ? &problem->rows[j] : &constant_column;
            double violation = take_turn(problem, column, outputs, &problem->weights[j]);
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
