/* Coordinate descent. A round finds every slope, and then sweeps only the weights that are not zero or should not be.
 */
#include "glm/glm.h"

enum { MOST_SWEEPS = 30, COLUMNS_IN_TASK = 256 };

typedef struct {
    fm_context *context;
    const fm_lasso_problem *problem;
    const fm_row *columns;
    double *weights, *squares;
    double *slopes;    /* A'(y - A w). With the Gram matrix they are always up to date */
    double *residuals; /* which are y - A w once `shift` times the unit vector is added */
    double shift;
    int64_t *working, working_count;
} descent;

static double slope_of(const descent *d, int64_t j) {
    if (!d->columns) return d->slopes[j];
    double product = d->columns[j].length ? fm_compute()->row_dot(&d->columns[j], d->residuals, NULL) : 0;
    return product + (d->problem->offsets ? d->shift * d->problem->offsets[j] : 0);
}

static void move(descent *d, int64_t j, double step) {
    const fm_lasso_problem *problem = d->problem;
    if (!d->columns)
        fm_compute()->row_add(&(fm_row){problem->gram + j * problem->features, .length = (int32_t)problem->features},
                              -step, d->slopes);
    else if (d->columns[j].length)
        fm_compute()->row_add(&d->columns[j], -step, d->residuals);
    if (problem->offsets) d->shift += step * problem->offsets[j];
}

static fm_status find_some_slopes(void *state, int64_t task, int worker) {
    (void)worker;
    const descent *d = state;
    for (int64_t j = task * COLUMNS_IN_TASK; j < fm_min(d->problem->features, (task + 1) * COLUMNS_IN_TASK); j++)
        d->slopes[j] = slope_of(d, j);
    return FM_OK;
}

static fm_status find_slopes(descent *d) {
    if (!d->columns) return FM_OK;
    int workers = fm_plan_workers(d->context, FM_READING_WORK * fm_matrix_stored(d->problem->columns));
    return fm_deal_out(d->context, workers, fm_ceil_divide(d->problem->features, COLUMNS_IN_TASK), find_some_slopes, d);
}

/* How far a slope is beyond what the L1 penalty holds at zero. */
static double excess(const fm_lasso_settings *settings, double slope) {
    return fm_larger(0, (settings->positive ? slope : fabs(slope)) - settings->l1);
}

static double residual_squares(const descent *d) {
    const fm_lasso_problem *problem = d->problem;
    double sum = d->columns ? 0 : problem->target_squares;
    for (int64_t j = 0; j < problem->features && !d->columns; j++)
        sum -= d->weights[j] * (problem->target[j] + d->slopes[j]);
    for (int64_t i = 0; d->columns && i < problem->columns->columns; i++) {
        double residual = d->residuals[i] + (problem->unit ? d->shift * problem->unit[i] : 0);
        sum += residual * residual;
    }
    return fm_larger(0, sum);
}

/* The dual point is the residuals, scaled down until any L1 penalty allows them. */
static double duality_gap(const descent *d, const fm_lasso_settings *settings) {
    double sizes = 0, squares = 0, product = 0, worst = 0, conjugates = 0, l1 = settings->l1, l2 = settings->l2;
    for (int64_t j = 0; j < d->problem->features; j++) {
        double w = d->weights[j], over = excess(settings, d->slopes[j]);
        sizes += fabs(w), squares += w * w, product += w * d->slopes[j], conjugates += over * over;
        worst = fm_larger(worst, excess(settings, d->slopes[j] - l2 * w));
    }
    if (l1 == 0 && l2 > 0) return fm_larger(0, l2 * squares / 2 + conjugates / (2 * l2) - product);
    double scale = worst > 0 ? l1 / (l1 + worst) : 1, errors = residual_squares(d) + l2 * squares;
    return fm_larger(0, l1 * sizes + (1 - scale) * (1 - scale) * errors / 2 - scale * (product - l2 * squares));
}

/* Returns the longest step over the largest weight, both in units of their columns. Zeros leave the working set. */
static double sweep(descent *d, const fm_lasso_settings *settings) {
    double longest = 0, largest = DBL_MIN;
    int64_t kept = 0;
    for (int64_t k = 0; k < d->working_count; k++) {
        int64_t j = d->working[k];
        double curvature = d->squares[j] + settings->l2, pull = slope_of(d, j) + d->squares[j] * d->weights[j];
        double over = excess(settings, pull), weight = over > 0 && curvature > 0 ? copysign(over / curvature, pull) : 0;
        double step = weight - d->weights[j];
        if (step != 0) move(d, j, step);
        longest = fm_larger(longest, step * step * curvature);
        largest = fm_larger(largest, weight * weight * curvature);
        d->weights[j] = weight, d->working[kept] = j, kept += weight != 0;
    }
    d->working_count = kept;
    return sqrt(longest / largest);
}

/* Returns whether it has any that are zero, and whose steps would not be small. */
static bool choose_working_set(descent *d, const fm_lasso_settings *settings) {
    double largest = 0, newest = 0;
    d->working_count = 0;
    for (int64_t j = 0; j < d->problem->features; j++) {
        double over = excess(settings, d->slopes[j]), w = d->weights[j], curvature = d->squares[j] + settings->l2;
        if (w == 0 && over == 0) continue;
        d->working[d->working_count++] = j, largest = fm_larger(largest, w * w * curvature);
        if (w == 0 && curvature > 0) newest = fm_larger(newest, over * over / curvature);
    }
    return newest > settings->step_tolerance * settings->step_tolerance * largest;
}

static fm_status solve(descent *d, const fm_lasso_settings *settings, fm_lasso_report *report) {
    double tolerance = settings->step_tolerance;
    choose_working_set(d, settings);
    for (report->rounds = 1;; report->rounds++) {
        bool settled = false;
        for (int sweeps = 0; sweeps < MOST_SWEEPS && !settled; sweeps++) {
            settled = sweep(d, settings) <= tolerance;
            FM_TRY(fm_poll(d->context));
        }
        FM_TRY(find_slopes(d));
        report->gap = duality_gap(d, settings);
        settled &= !choose_working_set(d, settings);
        if (!isfinite(report->gap)) return FM_OVERFLOW;
        if ((settled && report->gap <= settings->gap_tolerance) || report->rounds >= settings->max_rounds ||
            fm_out_of_time(d->context))
            return FM_OK;
        if (settled) tolerance /= 10;
    }
}

static fm_status start(descent *d, fm_arena *arena) {
    const fm_lasso_problem *problem = d->problem;
    int64_t features = problem->features, length = problem->columns ? problem->columns->columns : features;
    d->squares = FM_TAKE(arena, double, features), d->slopes = FM_TAKE(arena, double, features);
    d->working = FM_TAKE(arena, int64_t, features), d->residuals = FM_TAKE(arena, double, length);
    fm_block block = {.sparse_rows = problem->columns ? FM_TAKE(arena, fm_row, features) : NULL};
    if (arena->failed) return FM_NO_MEMORY;
    bool sparse = problem->columns && fm_matrix_is_sparse(problem->columns);
    if (sparse) FM_TRY(fm_view_sparse_rows(problem->columns, 0, features, arena, &block));
    d->columns = block.sparse_rows;
    memcpy(d->columns ? d->residuals : d->slopes, problem->target, (size_t)length * sizeof(double));
    for (int64_t j = 0; j < features; j++) {
        if (d->columns && !sparse)
            block.sparse_rows[j] =
                (fm_row){(const double *)fm_matrix_row_start(problem->columns, j), .length = (int32_t)length};
        double offset = problem->offsets ? problem->offsets[j] : 0;
        double squares = d->columns ? fm_compute()->moments(d->columns[j].values, d->columns[j].length, 0).squares
                                    : problem->gram[j * (features + 1)];
        d->squares[j] = squares - offset * offset > 64 * DBL_EPSILON * squares ? squares - offset * offset : 0;
        if (d->weights[j] != 0) move(d, j, d->weights[j]);
    }
    return find_slopes(d);
}

fm_status fm_lasso_path(fm_context *context, const fm_lasso_problem *problem, const fm_lasso_settings *settings,
                        int64_t count, double *solutions, fm_lasso_report *reports) {
    fm_arena arena = {0};
    descent d = {context, problem, .weights = solutions};
    fm_status status = start(&d, &arena);
    for (int64_t k = 0; k < count && status == FM_OK; k++) {
        if (k) d.weights = memcpy(d.weights + problem->features, d.weights, (size_t)problem->features * sizeof(double));
        status = solve(&d, &settings[k], &reports[k]);
        fm_report_progress(context, (double)(k + 1) / (double)count);
    }
    fm_arena_free(&arena);
    return status;
}
