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

static inline __attribute__((always_inline)) void
add_up_as(fm_form form, const fm_growing_node *node, const fm_ranked *entries, int64_t count, double *restrict sums) {
    double weight = 0;
    for (int64_t i = 0; i < count; i++) {
        weight += node->samples[fm_number_of(entries[i])].weight;
        fm_add_to_slots(node, form, fm_number_of(entries[i]), sums + FM_SUM_SLOTS);
    }
    sums[FM_SUM_WEIGHT] = weight, sums[FM_SUM_ROWS] = (double)count;
}

static void add_up(const fm_growing_node *node, const fm_ranked *entries, int64_t count, double *sums) {
    fm_clear(sums, fm_sum_count(node));
    node->form == FM_ONE_MOMENT ? add_up_as(FM_ONE_MOMENT, node, entries, count, sums)
                                : add_up_as(node->form, node, entries, count, sums);
}

/* The second side has the `others` ranks from `next` on. */
static double gain_of_cut(const fm_growing_node *node, uint32_t next, uint32_t others, int direction,
                          const fm_bench *bench) {
    const fm_ranked *entries = bench->entries;
    fm_ranked *restrict firsts = bench->turned, *restrict seconds = bench->spare;
    int64_t count = node->count, later = 0;
    for (int64_t i = 0; i < count; i++)
        firsts[i - later] = seconds[later] = entries[i], later += fm_key_of(entries[i]) - next < others;
    if (node->task->settings.criterion == FM_BY_ABSOLUTES) {
        for (int64_t i = 0; i < count; i++)
            firsts[i] = i < count - later ? fm_rank(0, fm_number_of(firsts[i]))
                                          : fm_rank(1, fm_number_of(seconds[i - (count - later)]));
        return fm_scan(node, (fm_ordered){firsts, .count = count}, direction, bench);
    }
    /* A gain is the same from either side, so only the smaller is added up. */
    bool is_turned = 2 * later < count;
    add_up(node, is_turned ? seconds : firsts, is_turned ? later : count - later, bench->left);
    return fm_gain(node, bench, is_turned ? -direction : direction);
}

double fm_gain_of_sides(const fm_growing_node *node, const fm_bench *bench) {
    return gain_of_cut(node, 1, 1, 0, bench);
}

static int64_t greatest_known_rank(const fm_growing_node *node, const fm_column *column, const fm_ranked *entries) {
    int64_t most = 0;
    for (int64_t i = 0; i < node->count; i++)
        most = fm_max(most, fm_key_of(entries[i]) == column->distinct ? 0 : fm_key_of(entries[i]));
    return most;
}

/* From `least` up to `most`. A few rows look their own values up all at once, where bisection would wait for each. */
static int64_t last_rank_below(const fm_growing_node *node, const fm_column *column, const fm_ranked *entries,
                               int64_t least, int64_t most, double limit) {
    enum { FEW_ROWS = 128, FEW_RANKS = 24 };
    if (node->count > FEW_ROWS || most - least < FEW_RANKS)
        return least + fm_last_at_most(column->lows + least, most - least, limit);
    for (int64_t i = 0; i < node->count; i++) {
        int64_t rank = fm_min(most, fm_key_of(entries[i]));
        least = fm_max(least, rank & -(int64_t)(column->lows[rank] <= limit));
    }
    return least;
}

/* The threshold is drawn evenly between the node's least and greatest values, and the gaps take a side at random. */
fm_split fm_find_random_cut(const fm_grower *grower, int32_t feature, const fm_bench *bench) {
    const fm_growing_node *node = &grower->node;
    const fm_column *column = &node->task->table->columns[feature];
    fm_split split = {-1, INFINITY, feature, .kind = FM_CUT};
    int64_t least = column->distinct, most = 0;
    fm_gather_ranks(node, column, bench, bench->entries);
    for (int64_t i = 0; i < node->count; i++)
        least = fm_min(least, fm_key_of(bench->entries[i])), most = fm_max(most, fm_key_of(bench->entries[i]));
    if ((split.met_gaps = most == column->distinct)) most = greatest_known_rank(node, column, bench->entries);
    if ((split.is_constant = least + !split.met_gaps > most)) return split;

    fm_random random = fm_random_stream(grower->seed, fm_rank((uint32_t)feature + 1, node->id));
    int64_t gaps = split.met_gaps ? fm_random_below(&random, 3) : 0; /* last, first, or by themselves */
    if (least < most && gaps < 2) {
        double share = fm_random_share(&random), low = column->highs[least], high = column->lows[most];
        double drawn = low * (1 - share) + high * share;
        drawn = drawn > low && drawn < high ? drawn : low;
        least = last_rank_below(node, column, bench->entries, least, most, drawn);
        split.threshold = fm_larger(drawn, column->highs[least]), split.kind = gaps ? FM_CUT_GAPS_FIRST : FM_CUT;
    }
    split.rank = (uint32_t)(split.threshold == INFINITY ? most : least);
    uint32_t others = column->distinct - split.rank - (split.kind != FM_CUT);
    split.gain = gain_of_cut(node, split.rank + 1, others, direction_of(node, feature), bench);
    return split;
}
