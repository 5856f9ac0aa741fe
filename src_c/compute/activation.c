/* Activations, their derivatives, and the losses that follow them. */
#include "compute/level.h"

FM_INLINE fm_vector activated(fm_activation kind, fm_vector z) {
    switch (kind) {
    case FM_LOGISTIC: return 1 / (1 + fm_decay(z));
    case FM_TANH: return fm_tanh(z);
    case FM_RELU: return fm_greater(fm_splat(0), z);
    case FM_EXP: return fm_decay(-z);
    default: return z;
    }
}

/* delta times the activation's derivative, given its output. */
FM_INLINE fm_vector passed_back(fm_activation kind, fm_vector delta, fm_vector output) {
    switch (kind) {
    case FM_LOGISTIC: return delta * output * (1 - output);
    case FM_TANH: return delta * fm_fma(-output, output, fm_splat(1));
    case FM_RELU: return fm_where_positive(output, delta);
    case FM_EXP: return delta * output;
    default: return delta;
    }
}

FM_INLINE void map_part(fm_activation kind, fm_real *values, const fm_real *outputs, int64_t at, int lanes) {
    fm_vector v = fm_load_part(values + at, lanes);
    v = outputs ? passed_back(kind, v, fm_load_part(outputs + at, lanes)) : activated(kind, v);
    fm_store_part(values + at, v, lanes);
}

FM_INLINE void map_grid(fm_activation kind, fm_grid grid, const fm_real *outputs) {
    if (grid.columns == grid.stride) grid.columns *= grid.rows, grid.rows = 1;
    for (int64_t row = 0; row < grid.rows; row++) {
        int64_t at = row * grid.stride, end = at + grid.columns;
        for (; at + FM_LANES <= end; at += FM_LANES) map_part(kind, grid.values, outputs, at, FM_LANES);
        if (at < end) map_part(kind, grid.values, outputs, at, (int)(end - at));
    }
}

FM_INLINE void map_any(fm_activation kind, fm_grid grid, const fm_real *outputs) {
    FM_UNROLL
    for (fm_activation each = FM_LOGISTIC; each <= FM_EXP; each++)
        if (each == kind) map_grid(each, grid, outputs);
}

/* Writes e^(z - the row's greatest z) for up to FM_LANES rows. Their greatest values and totals come back in lanes,
 * which takes fewer shuffles than a row at a time. */
FM_INLINE void exponentiate(fm_grid logits, fm_real *out, fm_vector *greatest, fm_vector *totals) {
    int64_t whole = (logits.columns - 1) / FM_LANES * FM_LANES;
    int last = (int)(logits.columns - whole);
    fm_bits inside = fm_lane_numbers() < last;
    fm_vector each[FM_LANES];
    for (int i = 0; i < FM_LANES; i++) {
        const fm_real *z = logits.values + fm_min(i, logits.rows - 1) * logits.stride;
        each[i] = fm_select(inside, fm_load_first(z + whole, last), fm_splat(-INFINITY));
        for (int64_t j = 0; j < whole; j += FM_LANES) each[i] = fm_greater(each[i], fm_load(z + j));
    }
    *greatest = fm_fold_each(each, true);
    for (int i = 0; i < logits.rows; i++) {
        const fm_real *z = logits.values + i * logits.stride;
        fm_real *e = out + i * logits.stride, top = (*greatest)[i];
        each[i] = fm_select(inside, fm_decay(top - fm_load_first(z + whole, last)), fm_splat(0));
        fm_store_first(e + whole, each[i], last);
        for (int64_t j = 0; j < whole; j += FM_LANES) {
            fm_vector v = fm_decay(top - fm_load(z + j));
            fm_store(e + j, v);
            each[i] += v;
        }
    }
    *totals = fm_fold_each(each, false);
}

/* row = row * scale, less `amount` at `label`. */
FM_INLINE void scale_row(fm_real *row, int64_t columns, fm_real scale, int64_t label, fm_real amount) {
    for (int64_t j = 0; j < columns; j += FM_LANES) {
        int lanes = (int)fm_min(FM_LANES, columns - j);
        fm_vector less = fm_select(fm_lane_numbers() == (fm_lane_bits)(label - j), fm_splat(-amount), fm_splat(0));
        fm_store_part(row + j, fm_fma(fm_load_part(row + j, lanes), fm_splat(scale), less), lanes);
    }
}

static fm_grid band_of(fm_grid grid, int64_t row) {
    return (fm_grid){grid.values + row * grid.stride, fm_min(FM_LANES, grid.rows - row), grid.columns, grid.stride};
}

static void softmax(fm_grid grid) {
    for (int64_t row = 0; row < grid.rows; row += FM_LANES) {
        fm_grid band = band_of(grid, row);
        fm_vector greatest, totals;
        exponentiate(band, band.values, &greatest, &totals);
        fm_vector scales = 1 / totals;
        for (int i = 0; i < band.rows; i++) scale_row(band.values + i * band.stride, band.columns, scales[i], 0, 0);
    }
}

void FM_LOOP(activate)(fm_activation kind, const fm_grid *grid) {
    if (kind == FM_SOFTMAX)
        softmax(*grid);
    else
        map_any(kind, *grid, NULL);
}

__attribute__((nonnull)) void FM_LOOP(differentiate)(fm_activation kind, const fm_grid *deltas,
                                                     const fm_real *outputs) {
    map_any(kind, *deltas, outputs);
}

double FM_LOOP(softmax_loss)(const fm_grid *logits, const int64_t *labels, const fm_real *factors, fm_real *deltas) {
    double loss = 0;
    for (int64_t row = 0; row < logits->rows; row += FM_LANES) {
        fm_grid band = band_of(*logits, row);
        fm_real *out = deltas + row * band.stride, picked[FM_LANES] = {0};
        for (int i = 0; i < band.rows; i++) picked[i] = band.values[i * band.stride + labels[row + i]];
        fm_vector greatest, totals, weights = fm_load_first(factors + row, (int)band.rows);
        exponentiate(band, out, &greatest, &totals);
        fm_vector losses = weights * (fm_log(totals) + (greatest - fm_load(picked))), scales = weights / totals;
        loss += fm_sum_lanes(fm_select(fm_lane_numbers() < (fm_lane_bits)band.rows, losses, fm_splat(0)));
        for (int i = 0; i < band.rows; i++)
            scale_row(out + i * band.stride, band.columns, scales[i], labels[row + i], factors[row + i]);
    }
    return loss;
}

double FM_LOOP(pointwise_loss)(fm_loss loss, fm_activation kind, int64_t count, const fm_real *logits,
                               const fm_real *targets, const fm_real *factors, fm_real *deltas) {
    fm_vector total = fm_splat(0);
    for (int64_t at = 0; at < count; at += FM_LANES) {
        int lanes = (int)fm_min(FM_LANES, count - at);
        fm_vector z = fm_load_part(logits + at, lanes), y = fm_load_part(targets + at, lanes);
        fm_vector factor = fm_load_part(factors + at, lanes), output = activated(kind, z), delta = output - y, value;
        if (loss == FM_SQUARED_ERROR) {
            value = delta * delta / 2;
            delta = passed_back(kind, delta, output);
        } else if (loss == FM_LOG_LOSS) {
            value = fm_greater(fm_splat(0), z) - y * z + fm_log1p(fm_decay(fm_abs(z)));
        } else {
            value = fm_where_positive(y, y * (fm_log(y) - z)) + delta;
        }
        total += factor * value;
        fm_store_part(deltas + at, factor * delta, lanes);
    }
    return fm_sum_lanes(total);
}

void FM_LOOP(drop_out)(const fm_grid *out, const fm_real *in, double rate, fm_random rows) {
    uint32_t threshold = (uint32_t)(rate * 0x1p32);
    fm_real scale = (fm_real)(1 / (1 - rate));
    for (int64_t row = 0; row < out->rows; row++) {
        const fm_real *restrict from = in + row * out->stride;
        fm_real *restrict to = out->values + row * out->stride;
        uint32_t key = (uint32_t)fm_random_bits(&rows);
        for (int64_t j = 0, columns = out->columns; j < columns; j++, key += UINT32_C(0x9e3779b9))
            to[j] = from[j] * (fm_scramble(key) < threshold ? 0 : scale);
    }
}
