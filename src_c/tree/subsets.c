/* The best way to part a column's categories in two. Gaps are one more category. */
#include "tree/grower.h"

enum { FEW_CATEGORIES = 8 }; /* every subset of which is tried */

static double try_every_subset(const fm_growing_node *node, fm_ordered bins, const fm_bench *bench) {
    double best = -1;
    for (int64_t subset = 1; subset < INT64_C(1) << (bins.count - 1); subset++) {
        fm_clear(bench->left, fm_sum_count(node));
        for (int64_t i = 0; i < bins.count; i++)
            if (subset >> i & 1) fm_add_entries(node, bins, i, i + 1, bench, bench->left);
        double gain = fm_gain(node, bench, 0);
        if (gain < 0 || gain <= best + fm_tolerance(node)) continue;
        best = gain;
        for (int64_t i = 0; i < bins.count; i++) bench->bin_is_first[i] = subset >> i & 1;
    }
    return best;
}

/* Cuts them in the order of each slot's mean. With one value or two classes, that finds the best subset. */
static double try_each_order(const fm_growing_node *node, fm_ordered bins, const fm_bench *bench) {
    double best = -1;
    fm_ranked *order = bench->spare, *tried = bench->turned;
    for (int64_t slot = node->form == FM_ONE_CLASS_SLOT && node->width == 2; slot < node->width; slot++) {
        for (int64_t i = 0; i < bins.count; i++) {
            const double *sums = fm_bin(node, bench, bins.entries[i]);
            bench->gains[i] = sums[FM_SUM_SLOTS + slot] / sums[FM_SUM_WEIGHT], order[i] = fm_rank(0, i);
        }
        fm_sort_by_value(bench->gains, 1, order, bins.count, tried);
        for (int64_t i = 0; i < bins.count; i++)
            tried[i] = fm_rank((uint32_t)i, fm_number_of(bins.entries[fm_number_of(order[i])]));
        double gain = fm_scan(node, (fm_ordered){tried, bins.count, .in_bins = true}, 0, bench);
        if (gain < 0 || gain <= best + fm_tolerance(node)) continue;
        best = gain;
        for (int64_t i = 0, last = fm_first_best(node, bench, gain); i < bins.count; i++)
            bench->bin_is_first[fm_number_of(order[i])] = i <= last;
    }
    return best;
}

/* Medians are no sums, so the subset is chosen by squared error, and then measured by absolute. */
static double measure_again(const fm_growing_node *node, fm_ordered bins, const fm_bench *bench) {
    for (int64_t i = 0, bin = 0; i < node->count; i++) {
        bin += fm_key_of(bench->entries[i]) != fm_key_of(bins.entries[bin]);
        bench->entries[i] = fm_rank(!bench->bin_is_first[bin], fm_number_of(bench->entries[i]));
    }
    return fm_gain_of_sides(node, bench);
}

/* Where the node has no gaps, they and the categories that it lacks go with most of its rows. */
static bool do_gaps_go_first(const fm_growing_node *node, fm_ordered bins, const fm_bench *bench) {
    if (bins.known < bins.count) return bench->bin_is_first[bins.known];
    double rows = 0;
    for (int64_t i = 0; i < bins.count; i++)
        rows += bench->bin_is_first[i] * fm_bin(node, bench, bins.entries[i])[FM_SUM_ROWS];
    return 2 * rows > (double)node->count;
}

fm_split fm_find_subset(const fm_grower *grower, int32_t feature, const fm_bench *bench, double *codes,
                        int64_t *length) {
    const fm_growing_node *node = &grower->node;
    fm_ordered bins = fm_put_in_order(node, &node->task->table->columns[feature], bench);
    fm_split split = {-1, NAN, feature, .met_gaps = true, .is_constant = bins.count < 2};
    if (!split.is_constant)
        split.gain = (bins.count <= FEW_CATEGORIES ? try_every_subset : try_each_order)(node, bins, bench);
    if (split.gain >= 0) {
        bool gaps_first = do_gaps_go_first(node, bins, bench);
        split.kind = gaps_first ? FM_SUBSET_GAPS_FIRST : FM_SUBSET;
        for (int64_t i = 0; codes && i < bins.known; i++)
            if (bench->bin_is_first[i] != gaps_first) codes[(*length)++] = fm_key_of(bins.entries[i]);
        if (node->task->settings.criterion == FM_BY_ABSOLUTES) split.gain = measure_again(node, bins, bench);
    }
    fm_release(node, bins, bench);
    return split;
}
