#ifndef FM_TABLE_H
#define FM_TABLE_H

#include "tree/sort.h"
#include "tree/tree.h"

/* Ranks run from 0, and a gap's is `distinct`. A category's is its code. */
typedef struct {
    uint32_t distinct;
    bool categorical;
    const double *lows, *highs; /* of the values that have each rank */
    /* Each row's rank is in one of these, or in neither if the column is sparse. */
    const uint8_t *bytes;
    const uint32_t *words;
    /* The rows in order, unless there are bytes. A sparse column leaves out those with the rank of zero. */
    const fm_ranked *sorted;
    int64_t stored;
    uint32_t zero_rank;
} fm_column;

static inline bool fm_is_sparse_column(const fm_column *column) { return !column->bytes && !column->words; }

struct fm_table {
    fm_arena arena;
    fm_column *columns;
    int64_t rows, count;
};

#endif
