/* Two ways to have a column's rows in order: counting by rank, and sorting. */
#include "tree/scan.h"

/* Counting pays while a node has a row for every so many ranks. */
enum { RANKS_FOR_EACH_ROW = 4 };

const uint32_t *fm_words_of(const fm_growing_node *node, const fm_column *column, const fm_bench *bench) {
    if (!fm_is_sparse_column(column)) return column->words;
    for (int64_t i = 0; i < node->count; i++) bench->ranks[node->rows[i]] = column->zero_rank;
    for (int64_t i = 0; i < column->stored; i++)
        bench->ranks[fm_number_of(column->sorted[i])] = fm_key_of(column->sorted[i]);
    return bench->ranks;
}

void fm_gather_ranks(const fm_growing_node *node, const fm_column *column, const fm_bench *bench,
                     fm_ranked *restrict out) {
    const int32_t *rows = node->rows;
    const uint32_t *words = fm_words_of(node, column, bench);
    const uint8_t *bytes = column->bytes;
    int64_t count = node->count;
    if (words)
        for (int64_t i = 0; i < count; i++) out[i] = fm_rank(words[rows[i]], rows[i]);
    else
        for (int64_t i = 0; i < count; i++) out[i] = fm_rank(bytes[rows[i]], rows[i]);
}

static inline __attribute__((always_inline)) void count_as(fm_form form, fm_growing_node node, const uint8_t *ranks,
                                                           double *bins) {
    int64_t size = form == FM_ONE_MOMENT ? FM_SUM_SLOTS + 1 : fm_sum_count(&node);
    for (int64_t i = 0; i < node.count; i++) fm_add_row(&node, form, node.rows[i], bins + ranks[node.rows[i]] * size);
}

static int64_t count_by_rank(const fm_growing_node *node, const fm_column *column, const fm_bench *bench) {
    switch (node->form) {
    case FM_ONE_MOMENT: count_as(FM_ONE_MOMENT, *node, column->bytes, bench->bins); break;
    case FM_ONE_CLASS_SLOT: count_as(FM_ONE_CLASS_SLOT, *node, column->bytes, bench->bins); break;
    case FM_EVERY_OUTPUT: count_as(FM_EVERY_OUTPUT, *node, column->bytes, bench->bins); break;
    }
    int64_t used = 0, size = fm_sum_count(node);
    fm_ranked *order = bench->bin_order;
    const double *counts = bench->bins + FM_SUM_ROWS;
    for (uint32_t rank = 0, gaps = column->distinct; rank <= gaps; rank++)
        order[used] = fm_rank(rank, rank), used += counts[rank * size] > 0;
    return used;
}

static int64_t fill_bins(const fm_growing_node *node, const fm_ranked *entries, int64_t count, const fm_bench *bench) {
    int64_t used = 0;
    for (int64_t i = 0; i < count; i++) {
        if (i == 0 || fm_key_of(entries[i]) != fm_key_of(entries[i - 1]))
            bench->bin_order[used] = fm_rank(fm_key_of(entries[i]), used), used++;
        fm_add_row(node, node->form, fm_number_of(entries[i]), fm_bin(node, bench, bench->bin_order[used - 1]));
    }
    return used;
}

/* The zeros' bin is what the others leave of the totals, so the time goes by the values that are stored. */
static int64_t bin_sparse_column(const fm_growing_node *node, const fm_column *column, const fm_bench *bench) {
    int64_t count = 0;
    for (int64_t i = 0; i < column->stored; i++)
        bench->entries[count] = column->sorted[i], count += node->owners[fm_number_of(column->sorted[i])] == node->id;
    int64_t used = fill_bins(node, bench->entries, count, bench), place = used;
    if (count == 0 || count == node->count) return used;
    fm_ranked zeros = fm_rank(column->zero_rank, used);
    double *sums = fm_bin(node, bench, zeros);
    fm_add_entries(node, (fm_ordered){bench->bin_order, .in_bins = true}, 0, used, bench, sums);
    for (int64_t k = 0; k < fm_sum_count(node); k++) sums[k] = node->totals[k] - sums[k];
    sums[FM_SUM_WEIGHT] = fm_larger(sums[FM_SUM_WEIGHT], FM_LEAST_SHARE * node->totals[FM_SUM_WEIGHT]);
    for (; place > 0 && bench->bin_order[place - 1] > zeros; place--)
        bench->bin_order[place] = bench->bin_order[place - 1];
    bench->bin_order[place] = zeros;
    return used + 1;
}

fm_ordered fm_put_in_order(const fm_growing_node *node, const fm_column *column, const fm_bench *bench) {
    fm_ordered ordered = {bench->bin_order, .in_bins = true};
    bool has_sums = node->task->settings.criterion != FM_BY_ABSOLUTES;
    if (has_sums && column->bytes && !column->words && node->count * RANKS_FOR_EACH_ROW >= column->distinct) {
        ordered.count = count_by_rank(node, column, bench);
    } else if (has_sums && fm_is_sparse_column(column)) {
        ordered.count = bin_sparse_column(node, column, bench);
    } else {
        fm_gather_ranks(node, column, bench, bench->entries);
        fm_sort_ranked(bench->entries, node->count, bench->spare);
        if (column->categorical)
            ordered.count = fill_bins(node, bench->entries, node->count, bench);
        else
            ordered = (fm_ordered){bench->entries, .count = node->count};
    }
    for (ordered.known = ordered.count;
         ordered.known && fm_key_of(ordered.entries[ordered.known - 1]) == column->distinct;)
        ordered.known--;
    return ordered;
}

void fm_release(const fm_growing_node *node, fm_ordered ordered, const fm_bench *bench) {
    if (!ordered.in_bins || !ordered.count) return;
    int64_t size = fm_sum_count(node), least = INT64_MAX, most = 0;
    for (int64_t i = 0; i < ordered.count; i++)
        least = fm_min(least, fm_number_of(ordered.entries[i])), most = fm_max(most, fm_number_of(ordered.entries[i]));
    fm_clear(bench->bins + least * size, (most - least + 1) * size);
}
