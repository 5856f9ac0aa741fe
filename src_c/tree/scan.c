#include "tree/scan.h"

double fm_scan(const fm_growing_node *node, fm_ordered ordered, int direction, const fm_bench *bench) {
    if (!ordered.in_bins && node->task->settings.criterion == FM_BY_ABSOLUTES)
        return fm_scan_medians(node, ordered, direction, bench);
    double best = -1;
    fm_clear(bench->left, fm_sum_count(node));
    for (int64_t i = 0; i < ordered.count - 1; i++) {
        fm_add_entries(node, ordered, i, i + 1, bench, bench->left);
        bool is_tied = fm_key_of(ordered.entries[i]) == fm_key_of(ordered.entries[i + 1]);
        best = fm_larger(bench->gains[i] = is_tied ? -1 : fm_gain(node, bench, direction), best);
    }
    return best;
}
