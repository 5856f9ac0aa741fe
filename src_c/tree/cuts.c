/* A feature's best or random cut in two. */
#include "tree/grower.h"

static int direction_of(const fm_growing_node *node, int32_t feature) {
    return node->task->settings.monotonic ? node->task->settings.monotonic[feature] : 0;
}

/* With the gaps first, and tied to the least rank so that no cut parts them from it. */
static fm_ordered turned(fm_ordered ordered, const fm_bench *bench) {
    int64_t gaps = ordered.count - ordered.known;
    for (int64_t i = 0; i < gaps; i++)
        bench->turned[i] = fm_rank(fm_key_of(*ordered.entries), fm_number_of(ordered.entries[ordered.known + i]));
    memcpy(bench->turned + gaps, ordered.entries, (size_t)ordered.known * sizeof *bench->turned);
    ordered.entries = bench->turned;
    return ordered;
}

fm_split fm_find_cut(const fm_grower *grower, int32_t feature, double to_beat, const fm_bench *bench) {
    const fm_growing_node *node = &grower->node;
    const fm_column *column = &node->task->table->columns[feature];
    fm_ordered ordered = fm_put_in_order(node, column, bench);
    fm_split split = {-1, NAN, feature, .met_gaps = ordered.known < ordered.count};
    split.is_constant =
        ordered.count < 2 || fm_key_of(*ordered.entries) == fm_key_of(ordered.entries[ordered.count - 1]);
    for (int gaps_first = 0; gaps_first <= split.met_gaps && !split.is_constant; gaps_first++) {
        fm_ordered tried = gaps_first ? turned(ordered, bench) : ordered;
        double gain = fm_scan(node, tried, direction_of(node, feature), bench);
        if (gain < 0 || gain <= split.gain + fm_tolerance(node)) continue;
        split.gain = gain, split.kind = gaps_first ? FM_CUT_GAPS_FIRST : FM_CUT;
        if (gain > to_beat) split.rank = fm_key_of(tried.entries[fm_first_best(node, bench, gain)]);
    }
    fm_release(node, ordered, bench);
    return split;
}

double fm_gain_of_sides(const fm_growing_node *node, int direction, const fm_bench *bench) {
    int64_t first = 0, last = node->count;
    for (int64_t i = 0; i < node->count; i++)
        bench->turned[fm_key_of(bench->entries[i]) ? --last : first++] = bench->entries[i];
    return fm_scan(node, (fm_ordered){bench->turned, .count = node->count}, direction, bench);
}

/* The threshold is drawn evenly between the node's least and greatest values, and the gaps take a side at random. */
fm_split fm_find_random_cut(const fm_grower *grower, int32_t feature, const fm_bench *bench) {
    const fm_growing_node *node = &grower->node;
    const fm_column *column = &node->task->table->columns[feature];
    fm_split split = {-1, INFINITY, feature, .kind = FM_CUT};
    int64_t least = column->distinct, most = 0;
    fm_gather_ranks(node, column, bench, bench->entries);
    for (int64_t i = 0; i < node->count; i++) {
        int64_t rank = fm_key_of(bench->entries[i]);
        split.met_gaps |= rank == column->distinct;
        least = fm_min(least, rank), most = fm_max(most, rank == column->distinct ? 0 : rank);
    }
    if ((split.is_constant = least + !split.met_gaps > most)) return split;

    fm_random random = fm_random_stream(grower->seed, fm_rank((uint32_t)feature + 1, node->id));
    int64_t gaps = split.met_gaps ? fm_random_below(&random, 3) : 0; /* last, first, or by themselves */
    if (least < most && gaps < 2) {
        double share = fm_random_share(&random), low = column->highs[least], high = column->lows[most];
        double drawn = low * (1 - share) + high * share;
        drawn = drawn > low && drawn < high ? drawn : low;
        while (most - least > 1) *(column->lows[(least + most) / 2] <= drawn ? &least : &most) = (least + most) / 2;
        split.threshold = fm_larger(drawn, column->highs[least]), split.kind = gaps ? FM_CUT_GAPS_FIRST : FM_CUT;
    }
    split.rank = (uint32_t)(split.threshold == INFINITY ? most : least);
    for (int64_t i = 0; i < node->count; i++) {
        uint32_t rank = fm_key_of(bench->entries[i]);
        bool second = rank == column->distinct ? split.kind == FM_CUT : rank > split.rank;
        bench->entries[i] = fm_rank(second, fm_number_of(bench->entries[i]));
    }
    split.gain = fm_gain_of_sides(node, direction_of(node, feature), bench);
    return split;
}
