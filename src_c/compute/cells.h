/* What the inner loops of LSTM cells and of self-organising maps work on. */
#ifndef FM_CELLS_H
#define FM_CELLS_H

#include "compute/neural.h"

/* One step of some rows. `gates` has the input, forget, candidate and output gates side by side, as PyTorch has them.
 * Going forward their sums become their values, and going back those become the sums' deltas. */
typedef struct {
    fm_grid gates;
    fm_grid hidden;         /* written going forward; going back, it holds their deltas */
    const fm_real *earlier; /* the cells of the step before, or NULL for zeros. They may be `cells` */
    fm_real *cells;
    fm_real *cell_deltas; /* from the step after, and for the step before; NULL going forward */
    int64_t cell_stride;
} fm_lstm_step;

/* Pulls each unit towards `last` by rate * 2^(-steepness * its squared distance on the grid from `winner`). The units
 * are in panels, and their places are padded as those are. */
typedef struct {
    fm_real *panels;
    const fm_real *across, *down;
    int64_t units, features, winner;
    const fm_real *last, *next;
    fm_real rate, steepness;
} fm_map_step;

#endif
