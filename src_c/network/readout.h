/* From the last layer's values to what the caller asked for. */
#ifndef FM_READOUT_H
#define FM_READOUT_H

#include "network/model.h"

#define fm_read_out FM_TYPED(fm_read_out)

/* Writes the grid's rows to `out`, from row `first` of it. It spoils the grid, and `spare`, which has room for it. */
fm_status fm_read_out(const fm_network *network, fm_readout readout, fm_grid grid, fm_real *spare, void *out,
                      int64_t first);

#endif
