#include "series/errors.h"

#include <math.h>

fm_errors fm_open_errors(fm_context *context, const fm_plant *plant, fm_arena *arena) {
    int64_t size = plant->size, columns = plant->columns.count, length = plant->columns.length;
    double *errors = (double *)plant->columns.channels + plant->spare * length;
    bool is_exact = plant->factors && columns > plant->filtered + 1;
    return (fm_errors){context,
                       plant,
                       errors,
                       errors + length,
                       FM_TAKE(arena, double, columns),
                       FM_TAKE(arena, double, plant->order),
                       FM_TAKE(arena, double, columns *columns),
                       plant->factors ? NULL : FM_TAKE(arena, double, length),
                       .descent = FM_TAKE(arena, double, size),
                       FM_TAKE(arena, double, size *size),
                       is_exact ? FM_TAKE(arena, double, size *size) : NULL};
}

/* Of `count` columns from `start`, which use no earlier ones. */
static fm_status weigh(const fm_errors *own, int64_t start, int64_t count, const double *weights, double *out) {
    fm_lag_table terms = own->plant->columns;
    terms.terms += start, terms.count = count;
    return fm_evaluate_terms(own->context, &terms, weights, out);
}

static fm_status find_equation_errors(fm_errors *own) {
    const fm_lag_table *table = &own->plant->columns;
    FM_TRY(weigh(own, 0, own->plant->filtered - own->plant->order, own->weights, own->errors));
    for (int64_t t = table->first; t < table->length; t++) own->errors[t] = table->channels[t] - own->errors[t];
    return fm_feed_back(own->context, own->feedback, own->errors, 1, table->first, table->length);
}

/* Horner's rule, for a few samples at a time so that they stay in the cache. The gains are the polynomial's slopes. */
static fm_status find_wiener_errors(fm_errors *own, const double *point) {
    enum { RUN = 256 };
    const fm_plant *plant = own->plant;
    int64_t first = plant->columns.first, length = plant->columns.length;
    double *restrict errors = own->errors, *restrict gains = own->gains, *hidden = own->beside;
    FM_TRY(weigh(own, plant->order, plant->filtered - plant->order, point + plant->order, hidden));
    FM_TRY(fm_feed_back(own->context, own->feedback, hidden, 1, first, length));
    for (int64_t start = first; start < length; start += RUN) {
        int64_t end = fm_min(length, start + RUN);
        for (int64_t t = start; t < end; t++) errors[t] = point[plant->size - 1], gains[t] = 0;
        for (int64_t k = plant->size - 2; k >= plant->filtered; k--)
            for (int64_t t = start; t < end; t++)
                gains[t] = gains[t] * hidden[t] + errors[t], errors[t] = errors[t] * hidden[t] + point[k];
        for (int64_t t = start; t < end; t++) errors[t] = plant->columns.channels[t] - errors[t];
    }
    return FM_OK;
}

fm_status fm_square_errors(fm_errors *own, const double *point, double *squares) {
    const fm_plant *plant = own->plant;
    int64_t count = plant->factors ? plant->filtered : plant->order;
    for (int64_t k = 0; k < count; k++)
        own->weights[k] = plant->factors ? point[plant->factors[2 * k]] * point[plant->factors[2 * k + 1]] : -point[k];
    own->feedback = (fm_feedback){own->weights + count - plant->order, plant->order};
    *squares = INFINITY;
    if (!fm_is_stable(own->feedback, own->scratch)) return FM_OK;
    FM_TRY(plant->factors ? find_equation_errors(own) : find_wiener_errors(own, point));
    *squares = fm_compute()->moments(own->errors, plant->columns.length, 0).squares;
    return FM_OK;
}

/* The chain rule, for a row of values that go with the weights: out += factor * row J. */
static void add_pulled_back(const fm_plant *plant, const double *point, const double *row, double factor, double *out) {
    for (int64_t k = 0; k < plant->filtered; k++)
        for (int side = 0; side < 2; side++)
            if (plant->factors[2 * k + side] < plant->size)
                out[plant->factors[2 * k + side]] += factor * row[k] * point[plant->factors[2 * k + !side]];
}

/* out = J' products J */
static void pull_back(const fm_errors *own, const double *point, double *out) {
    const fm_plant *plant = own->plant;
    fm_clear(out, plant->size * plant->size);
    for (int64_t k = 0; k < plant->filtered; k++)
        for (int side = 0; side < 2; side++)
            if (plant->factors[2 * k + side] < plant->size)
                add_pulled_back(plant, point, own->products + k * plant->columns.count,
                                point[plant->factors[2 * k + !side]], out + plant->factors[2 * k + side] * plant->size);
}

/* The second derivatives' part is a product of the first ones with the errors, filtered backwards. */
static void add_second_derivatives(const fm_errors *own) {
    int64_t weights = own->plant->filtered, order = own->plant->order, stride = own->plant->columns.count;
    for (int64_t k = 0; k < weights; k++)
        for (int64_t j = 0, c = weights - order; j < order; j++, c++) {
            double part = own->products[k * stride + weights + 1 + j];
            own->products[k * stride + c] += part, own->products[c * stride + k] += part;
        }
}

fm_status fm_find_slopes(fm_errors *own, const double *point) {
    const fm_plant *plant = own->plant;
    int64_t size = plant->size, length = plant->columns.length, stride = plant->columns.count;
    if (own->hessian) {
        memcpy(own->beside, own->errors, (size_t)length * sizeof *own->errors);
        FM_TRY(fm_feed_back(own->context, own->feedback, own->beside + length - 1, -1, 0, length));
    }
    fm_term_filter filter = {own->feedback, own->gains, plant->filtered};
    FM_TRY(fm_multiply_terms(own->context, &plant->columns, filter, own->products));
    if (!plant->factors) {
        for (int64_t i = 0; i <= size; i++)
            memcpy(i < size ? own->outer + i * size : own->descent, own->products + i * stride,
                   (size_t)size * sizeof *own->outer);
        return FM_OK;
    }
    fm_clear(own->descent, size);
    add_pulled_back(plant, point, own->products + plant->filtered * stride, 1, own->descent);
    pull_back(own, point, own->outer);
    if (!own->hessian) return FM_OK;
    add_second_derivatives(own);
    pull_back(own, point, own->hessian);
    return FM_OK;
}
