#ifndef FM_TABLE_H
#define FM_TABLE_H

#include "tree/sort.h"
#include "tree/tree.h"

enum { FM_TABLE_BINS = 255 }; /* and one for gaps */

/* Ranks run from 0, and a gap's is `distinct`. A category's is its code. */
typedef struct {
    uint32_t distinct;
    uint8_t bins; /* which is also a gap's bin */
    bool categorical, has_gaps;
    /* Each row's bin, and unless that is its rank, its rank. A sparse column has neither. */
    const uint8_t *bytes;
    const uint32_t *words;
    const uint32_t *bin_starts; /* with words: each bin's least rank, and then the gaps' */
    const double *lows, *highs; /* of the values that have each rank */
    /* A sparse column's rows in order, but for those with the rank of zero. */
    const fm_ranked *sorted;
    uint32_t stored, zero_rank;
} fm_column;

static inline bool fm_is_sparse_column(const fm_column *column) { return !column->bytes; }

struct fm_table {
    fm_arena arena;
    fm_column *columns;
    int64_t rows, count;
};

#endif
