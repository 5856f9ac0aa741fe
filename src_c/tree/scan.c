/* One scan serves any criterion. The two commonest cases have their own, with no branch that the data decides. */
#include "tree/scan.h"

/* Running sums of squares lose the light rows of a node whose weights differ more than this. */
static const double WIDEST_WEIGHTS = 1e7;

/* Added to a gain, it rules out a cut between equal ranks. */
static inline double tie_penalty(const fm_ranked *entry) {
    static const double penalties[] = {0, -INFINITY};
    return penalties[fm_key_of(entry[0]) == fm_key_of(entry[1])];
}

static inline double gain_of_moment(double moment, double weight) {
    return moment * moment / (weight * fm_larger(1 - weight, FM_LEAST_SHARE));
}

static double scan_moments(const fm_growing_node *node, fm_ordered ordered, double *restrict gains) {
    const fm_sample *samples = node->samples;
    const fm_ranked *entries = ordered.entries;
    int64_t least = node->task->settings.min_leaf, i = 0;
    double weight = 0, moment = 0, best = -1;
    for (; i < least - 1; i++)
        weight += samples[fm_number_of(entries[i])].weight, moment += samples[fm_number_of(entries[i])].moment,
            gains[i] = -1;
    for (; i < ordered.count - least; i++) {
        fm_sample sample = samples[fm_number_of(entries[i])];
        weight += sample.weight, moment += sample.moment;
        best = fm_larger(gains[i] = gain_of_moment(moment, weight) + tie_penalty(entries + i), best);
    }
    return best;
}

/* Gini's purity is the sum of squared slots over the weight, and a row changes one slot on each side. */
static double scan_gini(const fm_growing_node *node, fm_ordered ordered, const fm_bench *bench) {
    double *restrict left = bench->left + FM_SUM_SLOTS, *restrict gains = bench->gains;
    const double *totals = node->totals + FM_SUM_SLOTS, whole = node->totals[FM_SUM_WEIGHT], base = node->base;
    int64_t least = node->task->settings.min_leaf;
    double weight = 0, left_squares = 0, right_squares = 0, best = -1;
    for (int64_t k = 0; k < node->width; k++) right_squares += totals[k] * totals[k];
    for (int64_t i = 0; i < ordered.count - least; i++) {
        fm_sample sample = node->samples[fm_number_of(ordered.entries[i])];
        double middle = 2 * left[sample.slot] + sample.weight;
        left_squares += sample.weight * middle, right_squares -= sample.weight * (2 * totals[sample.slot] - middle);
        left[sample.slot] += sample.weight, weight += sample.weight;
        double gain =
            fabs(left_squares / weight + right_squares / (whole - weight) - base) + tie_penalty(ordered.entries + i);
        best = fm_larger(gains[i] = i < least - 1 ? -1 : gain, best);
    }
    return best;
}

static double scan_any(const fm_growing_node *node, fm_ordered ordered, int direction, const fm_bench *bench) {
    double best = -1;
    for (int64_t i = 0; i < ordered.count - 1; i++) {
        fm_add_entries(node, ordered, i, i + 1, bench, bench->left);
        best =
            fm_larger(bench->gains[i] = tie_penalty(ordered.entries + i) ? -1 : fm_gain(node, bench, direction), best);
    }
    return best;
}

double fm_scan(const fm_growing_node *node, fm_ordered ordered, int direction, const fm_bench *bench) {
    fm_criterion criterion = node->task->settings.criterion;
    if (!ordered.in_bins && node->form == FM_ONE_MOMENT) return scan_moments(node, ordered, bench->gains);
    if (!ordered.in_bins && criterion == FM_BY_ABSOLUTES) return fm_scan_medians(node, ordered, direction, bench);
    fm_clear(bench->left, fm_sum_count(node));
    if (!ordered.in_bins && node->form == FM_ONE_CLASS_SLOT && criterion == FM_BY_SQUARES && node->min_weight == 0 &&
        node->lightest * WIDEST_WEIGHTS >= node->weight)
        return scan_gini(node, ordered, bench);
    return scan_any(node, ordered, direction, bench);
}
