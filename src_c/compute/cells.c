/* The steps that an LSTM and a self-organising map take for each sample. */
#include "compute/level.h"

FM_INLINE fm_vector logistic(fm_vector z) { return 1 / (1 + fm_decay(z)); }

FM_INLINE void step_cells(fm_lstm_step s, int64_t row, int64_t unit, int lanes, bool backward) {
    int64_t units = s.hidden.columns, at = row * s.cell_stride + unit;
    fm_real *gates = s.gates.values + row * s.gates.stride + unit,
            *hidden = s.hidden.values + row * s.hidden.stride + unit;
    fm_vector in = fm_load_part(gates, lanes), keep = fm_load_part(gates + units, lanes);
    fm_vector news = fm_load_part(gates + 2 * units, lanes), out = fm_load_part(gates + 3 * units, lanes);
    fm_vector earlier = s.earlier ? fm_load_part(s.earlier + at, lanes) : fm_splat(0);
    if (backward) {
        fm_vector squashed = fm_tanh(fm_load_part(s.cells + at, lanes)), delta = fm_load_part(hidden, lanes) * out;
        fm_vector cell = fm_load_part(s.cell_deltas + at, lanes) + delta * (1 - squashed * squashed),
                  entering = cell * in;
        fm_store_part(s.cell_deltas + at, cell * keep, lanes);
        in = entering * news * (1 - in), keep = cell * keep * earlier * (1 - keep);
        news = entering * (1 - news * news), out = delta * squashed * (1 - out);
    } else {
        in = logistic(in), keep = logistic(keep), news = fm_tanh(news), out = logistic(out);
        fm_store_part(s.cells + at, fm_fma(keep, earlier, in * news), lanes);
    }
    fm_store_part(gates, in, lanes), fm_store_part(gates + units, keep, lanes);
    fm_store_part(gates + 2 * units, news, lanes), fm_store_part(gates + 3 * units, out, lanes);
}

FM_INLINE void write_hidden(fm_lstm_step s, int64_t row, int64_t unit, int lanes) {
    fm_vector out = fm_load_part(s.gates.values + row * s.gates.stride + 3 * s.hidden.columns + unit, lanes);
    fm_vector cell = fm_load_part(s.cells + row * s.cell_stride + unit, lanes);
    fm_store_part(s.hidden.values + row * s.hidden.stride + unit, out * fm_tanh(cell), lanes);
}

#define FOR_EACH_PART(call)                                                                                            \
    for (int64_t row = 0; row < s.hidden.rows; row++) {                                                                \
        int64_t unit = 0;                                                                                              \
        for (const int lanes = FM_LANES; unit + FM_LANES <= s.hidden.columns; unit += FM_LANES) call;                  \
        const int lanes = (int)(s.hidden.columns - unit);                                                              \
        if (lanes) call;                                                                                               \
    }

void FM_LOOP(step_lstm)(const fm_lstm_step *step) {
    fm_lstm_step s = *step;
    if (s.cell_deltas) {
        FOR_EACH_PART(step_cells(s, row, unit, lanes, true))
        return;
    }
    /* In one loop, the second chain of exponentials would wait for the first. */
    FOR_EACH_PART(step_cells(s, row, unit, lanes, false))
    FOR_EACH_PART(write_hidden(s, row, unit, lanes))
}

enum { STRIP_VECTORS = 4, FAINTEST_PULL = -14 }; /* the second is a power of two */

#define FOR_EACH_VECTOR                                                                                                \
    FM_UNROLL                                                                                                          \
    for (int v = 0; v < vectors; v++)

FM_INLINE void pull_and_measure(fm_map_step s, fm_real *strip, int vectors, const fm_vector *pulls,
                                fm_vector *squares) {
    for (int64_t k = 0; k < s.features; k++, strip += FM_PANEL) FOR_EACH_VECTOR {
            fm_vector weights = fm_load(strip + v * FM_LANES);
            if (pulls) fm_store(strip + v * FM_LANES, weights = fm_fma(pulls[v], s.last[k] - weights, weights));
            squares[v] = fm_fma(s.next[k] - weights, s.next[k] - weights, squares[v]);
        }
}

/* Each lane keeps its least squared distance, and that unit's number. */
FM_INLINE void step_strip(fm_map_step s, int64_t first, int vectors, fm_vector *least, fm_vector *nearest) {
    fm_real *strip = s.panels + first / FM_PANEL * FM_PANEL * s.features + first % FM_PANEL;
    fm_vector pulls[STRIP_VECTORS], squares[STRIP_VECTORS] = {0};
    unsigned is_near = 0;
    FOR_EACH_VECTOR {
        fm_vector across = fm_load(s.across + first + v * FM_LANES) - s.across[s.winner];
        fm_vector down = fm_load(s.down + first + v * FM_LANES) - s.down[s.winner];
        pulls[v] = fm_fma(across, across, down * down) * s.steepness,
        is_near |= fm_lanes_at_most(pulls[v], -FAINTEST_PULL);
    }
    if (is_near) {
        FOR_EACH_VECTOR pulls[v] = fm_select(pulls[v] <= -FAINTEST_PULL, s.rate * fm_exp2(-pulls[v]), fm_splat(0));
        pull_and_measure(s, strip, vectors, pulls, squares);
    } else {
        pull_and_measure(s, strip, vectors, NULL, squares);
    }
    FOR_EACH_VECTOR {
        fm_vector numbers = __builtin_convertvector(fm_lane_numbers(), fm_vector) + (fm_real)(first + v * FM_LANES);
        fm_bits is_nearer = (squares[v] < *least) & (numbers < (fm_real)s.units);
        *least = fm_select(is_nearer, squares[v], *least), *nearest = fm_select(is_nearer, numbers, *nearest);
    }
}

int64_t FM_LOOP(step_map)(const fm_map_step *step) {
    fm_map_step s = *step;
    fm_vector least = fm_splat(INFINITY), nearest = fm_splat(0);
    int64_t first = 0;
    for (; first + (STRIP_VECTORS - 2) * FM_LANES < s.units; first += STRIP_VECTORS * FM_LANES)
        step_strip(s, first, STRIP_VECTORS, &least, &nearest);
    for (; first < s.units; first += FM_LANES) step_strip(s, first, 1, &least, &nearest);
    return (int64_t)-fm_greatest_lane(fm_select(least == -fm_greatest_lane(-least), -nearest, fm_splat(-INFINITY)));
}
