/* A column's rows in order, one by one or in bins, and the gain of each cut between them. */
#ifndef FM_SCAN_H
#define FM_SCAN_H

#include "tree/node.h"

/* Entries are rows, or if `in_bins`, the bench's bins. Gaps come last. */
typedef struct {
    const fm_ranked *entries;
    int64_t count, known; /* how many there are, and how many are not gaps */
    bool in_bins;
} fm_ordered;

/* The column's words, or for a sparse one the same for the node's rows. NULL if its bytes are its ranks. */
const uint32_t *fm_words_of(const fm_growing_node *node, const fm_column *column, const fm_bench *bench);

/* Each of the node's rows with its rank, in the node's order. */
void fm_gather_ranks(const fm_growing_node *node, const fm_column *column, const fm_bench *bench, fm_ranked *out);

/* A category has a bin, and for absolute error the bench's entries are then the rows in order too. Release the result
 * afterwards. */
fm_ordered fm_put_in_order(const fm_growing_node *node, const fm_column *column, const fm_bench *bench);
void fm_release(const fm_growing_node *node, fm_ordered ordered, const fm_bench *bench);

static inline double *fm_bin(const fm_growing_node *node, const fm_bench *bench, fm_ranked entry) {
    return bench->bins + fm_number_of(entry) * fm_sum_count(node);
}

/* Adds the entries from `first` to `end`. */
static inline void fm_add_entries(const fm_growing_node *node, fm_ordered ordered, int64_t first, int64_t end,
                                  const fm_bench *bench, double *restrict sums) {
    for (int64_t i = first; i < end && !ordered.in_bins; i++)
        fm_add_row(node, node->form, fm_number_of(ordered.entries[i]), sums);
    for (int64_t i = first; i < end && ordered.in_bins; i++) {
        const double *bin = fm_bin(node, bench, ordered.entries[i]);
        for (int64_t k = 0, size = fm_sum_count(node); k < size; k++) sums[k] += bin[k];
    }
}

/* Writes the bench's gains[i] for the cut after each entry but the last, and returns the greatest. One that is not
 * allowed, or that lies between equal ranks, is negative. */
double fm_scan(const fm_growing_node *node, fm_ordered ordered, int direction, const fm_bench *bench);
double fm_scan_medians(const fm_growing_node *node, fm_ordered ordered, int direction, const fm_bench *bench);

/* The first cut of the last scan that ties with its greatest. */
static inline int64_t fm_first_best(const fm_growing_node *node, const fm_bench *bench, double greatest) {
    int64_t i = 0;
    for (double enough = fm_larger(0, greatest - fm_tolerance(node)); !(bench->gains[i] >= enough);) i++;
    return i;
}

/* Halfway between a rank's values and a greater one's; or infinity, if that is the gaps'. */
static inline double fm_threshold(const fm_column *column, uint32_t below, uint32_t above) {
    if (above == column->distinct) return INFINITY;
    double low = column->highs[below], high = column->lows[above], middle = low / 2 + high / 2;
    return middle >= low && middle < high ? middle : low;
}

#endif
