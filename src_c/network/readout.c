#include "network/readout.h"

#include <math.h>

static void write_winners(fm_grid logits, int64_t *out) {
    for (int64_t i = 0; i < logits.rows; i++) {
        const fm_real *row = logits.values + i * logits.stride;
        int64_t winner = 0;
        fm_real greatest = row[0];
        for (int64_t j = 1; j < logits.columns; j++) {
            winner = row[j] > greatest ? j : winner;
            greatest = row[j] > greatest ? row[j] : greatest;
        }
        out[i] = winner;
    }
}

static void write_signs(fm_grid logits, int64_t *out) {
    for (int64_t i = 0; i < logits.rows; i++)
        for (int64_t j = 0; j < logits.columns; j++) *out++ = logits.values[i * logits.stride + j] > 0;
}

/* Logistic units, scaled to sum to 1, are the softmax of their logarithms. That way none of them underflows. */
static void take_log_logistic(fm_grid logits) {
    for (int64_t i = 0; i < logits.rows; i++)
        for (fm_real *z = logits.values + i * logits.stride, *end = z + logits.columns; z < end; z++)
            *z = (fm_real)(fm_smaller(*z, 0) - log1p(exp(-fabs(*z))));
}

/* Copies the grid's rows side by side. */
static fm_status copy_out(const fm_compute_table *compute, fm_grid grid, fm_real *out) {
    const fm_real *rows[FM_MAX_ROWS];
    if (grid.columns == grid.stride) grid.columns *= grid.rows, grid.rows = 1;
    fm_point_at(rows, grid.values, grid.rows, grid.stride);
    return compute->gather_rows(rows, &(fm_grid){out, grid.rows, grid.columns, grid.columns}) ? FM_OK : FM_OVERFLOW;
}

fm_status fm_read_out(const fm_network *network, fm_readout readout, fm_grid grid, fm_real *spare, void *out,
                      int64_t first) {
    const fm_compute_table *compute = network->compute;
    fm_activation activation = readout == FM_HIDDEN ? FM_IDENTITY : network->output_activation;
    bool two_sided = grid.columns == 1 && activation == FM_LOGISTIC;
    if (readout == FM_WINNER || readout == FM_EACH_OVER_HALF) {
        if (readout == FM_WINNER && !two_sided)
            write_winners(grid, (int64_t *)out + first);
        else
            write_signs(grid, (int64_t *)out + first * grid.columns);
        return copy_out(compute, grid, spare);
    }
    if (readout == FM_DISTRIBUTION && two_sided) {
        fm_real *pairs = (fm_real *)out + 2 * first;
        for (int64_t i = 0; i < grid.rows; i++) pairs[2 * i] = -grid.values[i], pairs[2 * i + 1] = grid.values[i];
        compute->activate(FM_LOGISTIC, &(fm_grid){pairs, grid.rows, 2, 2});
        return copy_out(compute, grid, spare);
    }
    if (readout == FM_DISTRIBUTION && activation == FM_LOGISTIC) take_log_logistic(grid), activation = FM_SOFTMAX;
    compute->activate(activation, &grid);
    return copy_out(compute, grid, (fm_real *)out + first * grid.columns);
}
