/* Platt's sigmoid for each pair of classes, and Wu, Lin and Weng's second way to couple the pairs. */
#include "svm/voting.h"

enum { NEWTON_STEPS = 100, COUPLING_SWEEPS = 1000 };

static const double LEAST_PROBABILITY = 1e-12, COUPLING_TOLERANCE = 1e-7;

/* LIBSVM's own limits, which its models keep. The tolerance is shared between the classes. */
static const double LIBSVM_LEAST_PROBABILITY = 1e-7, LIBSVM_TOLERANCE = 0.005, LIBSVM_SWEEPS = 100;

/* Where a sigmoid's offset disagrees with the decision's sign, the sigmoid is replaced by this share of its slope. */
static const double AGREEING_SLOPE = 1e-3;

static double logistic(double z) { return 1 / (1 + exp(-z)); }

/* The held-out decisions of one pair: the earlier class's, then the later's. */
typedef struct {
    const double *decisions[2], *weights[2];
    int64_t counts[2];
    double targets[2];
} pair_sample;

typedef struct {
    double loss, gradient[2], hessian[3];
} local_model;

/* The cross-entropy of P = logistic(-(slope * decision + offset)) against the targets. */
static local_model examine(const pair_sample *sample, double slope, double offset) {
    local_model at = {.hessian = {1e-12, 0, 1e-12}};
    for (int side = 0; side < 2; side++)
        for (int64_t i = 0; i < sample->counts[side]; i++) {
            double f = sample->decisions[side][i], weight = sample->weights[side][i], z = slope * f + offset;
            double p = logistic(-z), error = weight * (sample->targets[side] - p), spread = weight * p * (1 - p);
            at.loss += weight * (sample->targets[side] * z + fm_larger(-z, 0) + log1p(exp(-fabs(z))));
            at.gradient[0] += error * f, at.gradient[1] += error;
            at.hessian[0] += spread * f * f, at.hessian[1] += spread * f, at.hessian[2] += spread;
        }
    return at;
}

static void fit_sigmoid(pair_sample *sample, double *slope, double *offset) {
    double totals[2] = {0}, rows = (double)(sample->counts[0] + sample->counts[1]);
    for (int side = 0; side < 2; side++)
        for (int64_t i = 0; i < sample->counts[side]; i++) totals[side] += sample->weights[side][i];
    /* The targets are hedged by the amount of evidence, which is at least the rows, however small their weights. */
    double evidence = fm_larger(1, rows / (totals[0] + totals[1]));
    totals[0] *= evidence, totals[1] *= evidence;
    sample->targets[0] = (totals[0] + 1) / (totals[0] + 2), sample->targets[1] = 1 / (totals[1] + 2);
    double prior = log((totals[1] + 1) / (totals[0] + 1));
    *slope = 0, *offset = prior;

    local_model at = examine(sample, *slope, *offset);
    double length = 1;
    for (int step = 0; step < NEWTON_STEPS; step++) {
        const double *g = at.gradient, *h = at.hessian, determinant = h[0] * h[2] - h[1] * h[1];
        double slope_step = length * (h[1] * g[1] - h[2] * g[0]) / determinant;
        double offset_step = length * (h[1] * g[0] - h[0] * g[1]) / determinant;
        if (!(-(g[0] * slope_step + g[1] * offset_step) > 1e-12 * at.loss)) break;
        local_model next = examine(sample, *slope + slope_step, *offset + offset_step);
        if (next.loss < at.loss)
            at = next, *slope += slope_step, *offset += offset_step, length = 1;
        else
            length /= 2;
    }
    /* With very few rows, leaving some out turns the decisions against them. The margin is then the better guide. */
    if (!(*slope < 0)) *slope = -1, *offset = prior;
}

fm_status fm_svm_fit_sigmoids(fm_context *context, const fm_svm_task *task, const double *decisions, double *slopes,
                              double *offsets) {
    const int64_t *starts = task->class_starts;
    for (int64_t i = 0; i < task->classes; i++)
        for (int64_t j = i + 1; j < task->classes; j++) {
            pair_sample sample = {
                .decisions = {decisions + (j - 1) * task->count + starts[i], decisions + i * task->count + starts[j]},
                .weights = {task->weights + starts[i], task->weights + starts[j]},
                .counts = {starts[i + 1] - starts[i], starts[j + 1] - starts[j]},
            };
            fit_sigmoid(&sample, slopes++, offsets++);
            FM_TRY(fm_poll(context));
        }
    return FM_OK;
}

static double pair_probability(const fm_svm_model *model, const double *decisions, int64_t pair) {
    double decision = decisions[pair], slope = model->slopes[pair];
    double z = -(slope * decision + model->offsets[pair]), least = -AGREEING_SLOPE * slope * decision;
    if (model->as_libsvm) return fm_clamp(logistic(z), LIBSVM_LEAST_PROBABILITY, 1 - LIBSVM_LEAST_PROBABILITY);
    return fm_clamp(logistic(decision > 0 ? fm_larger(z, least) : fm_smaller(z, least)), LEAST_PROBABILITY,
                    1 - LEAST_PROBABILITY);
}

static bool is_enough_for_libsvm(const double *qp, double value, int64_t classes, int sweeps) {
    double worst = 0;
    for (int64_t c = 0; c < classes; c++) worst = fm_larger(worst, fabs(qp[c] - value));
    return worst < LIBSVM_TOLERANCE / (double)classes || sweeps >= fm_larger(LIBSVM_SWEEPS, (double)classes);
}

/* Minimises p'Qp with sum(p) = 1. Each step solves for one class, so that its entry of Qp equals p'Qp. */
static void couple(const double *q, int64_t classes, bool as_libsvm, double *qp, double *p) {
    for (int64_t c = 0; c < classes; c++) p[c] = 1 / (double)classes;
    for (int sweep = 0; sweep < COUPLING_SWEEPS; sweep++) {
        double value = 0, worst = 0, total = 1;
        for (int64_t c = 0; c < classes; c++) qp[c] = 0;
        for (int64_t d = 0; d < classes; d++)
            for (int64_t c = 0; c < classes; c++) qp[c] += q[d * classes + c] * p[d];
        for (int64_t c = 0; c < classes; c++) value += p[c] * qp[c];
        if (as_libsvm && is_enough_for_libsvm(qp, value, classes, sweep)) return;
        for (int64_t c = 0; c < classes; c++) {
            double change = (value / total - qp[c]) / q[c * classes + c];
            value += change * (2 * qp[c] + change * q[c * classes + c]);
            p[c] += change, total += change, worst = fm_larger(worst, fabs(change));
            for (int64_t d = 0; d < classes; d++) qp[d] += change * q[c * classes + d];
        }
        for (int64_t c = 0; c < classes; c++) p[c] = fm_larger(p[c] / total, 0);
        if (worst < COUPLING_TOLERANCE) return;
    }
}

/* Votes and coupling can disagree. The nearest probabilities that agree pool the winner with those above it. */
static void put_winner_first(double *p, int64_t classes, int64_t winner) {
    double level = p[winner];
    for (int64_t round = 0; round < classes && fm_winner(p, classes) != winner; round++) {
        double sum = p[winner], pooled = 1;
        for (int64_t c = 0; c < classes; c++)
            if (c != winner && p[c] >= level) sum += p[c], pooled++;
        if (sum / pooled > level) {
            level = sum / pooled;
            continue;
        }
        for (int64_t c = 0; c < classes; c++) p[c] = fm_smaller(p[c], level);
        p[winner] = level * (1 + LEAST_PROBABILITY);
    }
}

void fm_class_probabilities(const fm_svm_model *model, const double *decisions, int64_t winner, double *scratch,
                            double *probabilities) {
    int64_t classes = model->classes;
    if (classes == 2 && !model->as_libsvm) {
        probabilities[0] = pair_probability(model, decisions, 0);
        probabilities[1] = 1 - probabilities[0];
    } else {
        double *q = scratch + classes;
        for (int64_t c = 0; c < classes; c++) q[c * classes + c] = 0;
        for (int64_t i = 0, pair = 0; i < classes; i++)
            for (int64_t j = i + 1; j < classes; j++) {
                double earlier = pair_probability(model, decisions, pair++), later = 1 - earlier;
                q[i * classes + i] += later * later, q[j * classes + j] += earlier * earlier;
                q[i * classes + j] = q[j * classes + i] = -earlier * later;
            }
        couple(q, classes, model->as_libsvm, scratch, probabilities);
    }
    if (!model->as_libsvm) put_winner_first(probabilities, classes, winner);
}
