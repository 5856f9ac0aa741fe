/* Coordinate descent on the dual, with shrinking (Hsieh, Chang, Lin, Keerthi and Sundararajan). The weights are the
 * sum of coefficient * row, and a coefficient is positive where its row's output needs pushing up. */
#include "linear/methods.h"

/* Rows come in random order, so each is fetched this many turns early: first its record, then its values. */
enum { RECORD_LEAD = 8, VALUE_LEAD = 3 };

/* Stepping a little past each minimum saves passes where rows are correlated, and costs a few where they are not. */
static const double OVER_RELAXATION = 1.2;

/* All that a turn needs, in one cache line. */
typedef struct {
    _Alignas(FM_ALIGNMENT) fm_row row;
    fm_goal goal;
    double coefficient, step_size;
} record;

typedef struct {
    double highest, lowest, total; /* of the projected gradients, signed as if each multiplier were positive */
} violations;

/* Returns false if the coefficient is held at a bound by more than `slack`, and so can be set aside. */
static bool take_turn(const fm_linear_problem *problem, record *r, const fm_row *next, double slack, violations *seen) {
    bool squared = problem->settings->squared_loss;
    double old = r->coefficient, cap = squared ? INFINITY : r->goal.cost;
    double output = fm_output(problem, &r->row, problem->weights, next) + (squared ? old / (2 * r->goal.cost) : 0);
    double below = r->goal.low - output, above = output - r->goal.high;
    double rising_gain = old >= cap ? -INFINITY : old < 0 ? -above : below;
    double falling_gain = old <= -cap ? -INFINITY : old > 0 ? -below : above;
    double gain = fm_larger(rising_gain, falling_gain);
    if (gain < -slack) return false;

    double violation = fm_larger(gain, 0), pull = rising_gain > falling_gain ? violation : -violation;
    double gradient = isinf(r->goal.low) ? pull : -pull;
    seen->highest = fm_larger(seen->highest, gradient), seen->lowest = fm_smaller(seen->lowest, gradient);
    seen->total += violation;
    if (violation == 0) return true;

    double moved = fm_larger(0, old + below * r->step_size) + fm_smaller(0, old - above * r->step_size);
    r->coefficient = fm_clamp(moved, -cap, cap);
    fm_add_row(problem, &r->row, r->coefficient - old, problem->weights);
    return true;
}

static fm_status run_pass(fm_linear_problem *problem, record *records, int64_t *order, int64_t *active, double slack,
                          violations *seen) {
    fm_shuffle(&problem->random, order, *active);
    int64_t kept = 0;
    for (int64_t turn = 0; turn < *active; turn++) {
        if (turn % FM_POLL_ROWS == 0) FM_TRY(fm_poll(problem->context));
        __builtin_prefetch(&records[order[fm_min(turn + RECORD_LEAD, *active - 1)]]);
        const fm_row *next = &records[order[fm_min(turn + VALUE_LEAD, *active - 1)]].row;
        int64_t row = order[turn];
        if (take_turn(problem, &records[row], next, slack, seen)) order[turn] = order[kept], order[kept++] = row;
    }
    *active = kept;
    return FM_OK;
}

fm_status fm_dual_descent(fm_linear_problem *problem) {
    record *records = FM_TAKE(problem->arena, record, problem->samples);
    int64_t *order = FM_TAKE(problem->arena, int64_t, problem->samples), count = 0;
    if (problem->arena->failed) return FM_NO_MEMORY;
    for (int64_t i = 0; i < problem->samples; i++) {
        fm_goal goal = problem->goals[i];
        if (goal.cost == 0) continue;
        double curvature =
            fm_squared_norm(problem, &problem->rows[i]) + (problem->settings->squared_loss ? 0.5 / goal.cost : 0);
        records[count] = (record){problem->rows[i], goal, 0, OVER_RELAXATION / fm_larger(curvature, 1e-300)};
        order[count] = count, count++;
    }

    double slack = INFINITY, first_total = 0;
    for (int64_t active = count;;) {
        bool whole = active == count;
        violations seen = {0};
        FM_TRY(run_pass(problem, records, order, &active, slack, &seen));
        if (first_total == 0) first_total = fm_larger(seen.total, DBL_MIN);
        double measure = problem->task->classes ? seen.highest - seen.lowest : seen.total / first_total;
        double shortfall = measure / problem->settings->tolerance;
        if (!fm_finish_pass(problem, shortfall) || (shortfall <= 1 && whole)) return FM_OK;
        slack = fm_larger(seen.highest, -seen.lowest);
        if (shortfall <= 1) active = count;
    }
}
