/* Passes along one signal, in which each sample may need the one before. */
#include <math.h>

#include "fastml.h"
#include "series/terms.h"

enum { POLL_STEPS = 1 << 12 };

fm_status fm_standardise(double *channels, int64_t count, int64_t length, bool centres, fm_channel *out) {
    for (double *x = channels; x < channels + count * length; x += length, out++) {
        fm_extent range = fm_compute()->find_range(x, length);
        if (isnan(range.low)) return FM_NOT_FINITE;
        double centre = centres ? range.low / 2 + range.high / 2 : 0,
               reach = fm_larger(range.high - centre, centre - range.low);
        *out = (fm_channel){centre, reach > 0 ? ldexp(1, ilogb(reach)) : 1, range.low, range.high};
        for (int64_t t = 0; t < length; t++) x[t] = (x[t] - centre) * (1 / out->scale);
    }
    return FM_OK;
}

/* Schur and Cohn's test. */
bool fm_is_stable(fm_feedback feedback, double *scratch) {
    for (int64_t k = 0; k < feedback.order; k++) scratch[k] = feedback.coefficients[k];
    for (int64_t k = feedback.order - 1; k >= 0; k--) {
        double last = scratch[k], growth = 1 / ((1 - last) * (1 + last));
        if (!(fabs(last) < 1)) return false;
        for (int64_t i = 0, j = k - 1; i <= j; i++, j--) {
            double low = scratch[i], high = scratch[j];
            scratch[i] = (low - last * high) * growth, scratch[j] = (high - last * low) * growth;
        }
    }
    return true;
}

fm_status fm_feed_back(fm_context *context, fm_feedback feedback, double *values, int64_t step, int64_t first,
                       int64_t length) {
    /* The next sample waits only for the last product, whose value stays in a register. */
    double last = first && first < length ? values[(first - 1) * step] : 0;
    for (int64_t t = first; t < length && feedback.order; t++) {
        double sum = values[t * step];
        for (int64_t j = fm_min(feedback.order, t) - 1; j > 0; j--)
            sum -= feedback.coefficients[j] * values[(t - 1 - j) * step];
        values[t * step] = last = sum - *feedback.coefficients * last;
        if ((t + 1) % POLL_STEPS == 0) FM_TRY(fm_poll(context));
    }
    return FM_OK;
}

fm_status fm_run_freely(fm_context *context, const fm_lag_table *table, const fastml_function *function,
                        int64_t *reached) {
    fm_arena arena = {0};
    double *row = FM_TAKE(&arena, double, table->count), *outputs = (double *)table->channels;
    char *workspace = FM_TAKE(&arena, char, function->workspace_bytes);
    fm_status status = arena.failed ? FM_NO_MEMORY : FM_OK;
    int64_t t = table->first;
    for (; t < table->length && status == FM_OK; t++) {
        fm_fill_terms(table, t, 1, row, 1);
        if (fastml_call(function, row, 1, table->count, outputs + t, workspace, function->workspace_bytes) != FASTML_OK)
            break;
        if (t % 64 == 0) status = fm_poll(context);
    }
    *reached = t;
    fm_arena_free(&arena);
    return status;
}
