/* The state is Harvey's: its first value is the process, and the next state's value i is ar[i] times that, plus value
 * i + 1, plus ma[i] times the shock. A twin state follows the shift. */
#include "compute/level.h"

enum { RUN_WORK = 1 << 20, LONGEST_RUN = 4096, STEPS_IN_A_PRODUCT = 16 };

static const double SETTLED = 1e-14, DIFFUSE = 1e-8;

typedef struct {
    fm_arma_filter *own;
    int64_t order;
    const fm_vector *ar, *ma;
    fm_vector *state, *twin;
    fm_vector *cross;        /* the state's covariance with the next value, whose variance is its first */
    fm_vector *change;       /* while settling, the covariance next changes by change change' times change[order + 1] */
    fm_vector *gain, *spare; /* `spare` is twice as long */
    fm_vector errors, errors_by_shifts, shifts, log_variances, variances; /* the last is a product */
} filter;

static bool any_over(fm_vector v, double limit) { return fm_lanes_at_most(-v, -limit) != 0; }

FM_INLINE void count_error(filter *f, fm_vector error, fm_vector shift, fm_vector inverse) {
    f->errors += error * inverse * error, f->errors_by_shifts += error * inverse * shift;
    f->shifts += shift * inverse * shift;
}

FM_INLINE void count_variance(filter *f, fm_vector variance) {
    f->variances *= variance;
    if (++f->own->sums.count % STEPS_IN_A_PRODUCT == 0)
        f->log_variances += fm_log(f->variances), f->variances = fm_splat(1);
}

/* Levinson's recursion, down to the partial autocorrelations and up again. NaN unless the process is stationary. */
static void find_ar_covariances(const filter *f, fm_vector *partials, fm_vector *out) {
    int64_t lags = f->own->ar_lags;
    memcpy(partials, f->ar, (size_t)lags * sizeof *partials);
    fm_vector variance = fm_splat(1);
    for (int64_t k = lags - 1; k >= 0; k--) {
        fm_vector last = partials[k],
                  growth = fm_select(fm_abs(last) < 1, 1 / ((1 - last) * (1 + last)), fm_splat(NAN));
        for (int64_t i = 0, j = k - 1; i <= j; i++, j--) {
            fm_vector low = partials[i], high = partials[j];
            partials[i] = (low + last * high) * growth, partials[j] = (high + last * low) * growth;
        }
        variance *= growth;
    }
    *out = variance;
    for (int64_t k = 0; k < f->order + f->own->ma_lags; k++) {
        for (int64_t i = 0, j = k - 1; i <= j && k < lags; i++, j--) {
            fm_vector low = partials[i], high = partials[j];
            partials[i] = low - partials[k] * high, partials[j] = high - partials[k] * low;
        }
        out[k + 1] = fm_splat(0);
        for (int64_t j = 0; j < fm_min(k + 1, lags); j++) out[k + 1] += partials[j] * out[k - j];
    }
}

static void find_stationary_cross(const filter *f) {
    fm_vector *of_ar = f->spare, *cross = f->cross;
    find_ar_covariances(f, f->gain, of_ar);
    for (int64_t lag = 0; lag <= f->own->ma_lags; lag++) {
        fm_vector of_ma = {0};
        for (int64_t j = lag; j <= f->own->ma_lags; j++) of_ma += f->ma[j] * f->ma[j - lag];
        for (int64_t k = 0; k < f->order; k++)
            cross[k] += of_ma * (lag ? of_ar[k + lag] + of_ar[k > lag ? k - lag : lag - k] : of_ar[k]);
    }
    for (int64_t i = f->order - 1; i > 0; i--)
        for (int64_t j = 0; j < i; j++) cross[i] -= f->ar[j] * cross[i - 1 - j];
}

static void begin_steady(const filter *f) {
    memcpy(f->cross, f->ma, (size_t)(f->order + 1) * sizeof *f->ma);
    f->state[f->order] = f->twin[f->order] = fm_splat(0), f->own->phase = FM_FILTER_STEADY;
}

/* The covariance becomes the stationary one, or else that of one shock. A level that is unknown here could be anything.
 */
static void begin_tracking(const filter *f, bool is_stationary) {
    fm_arma_filter *own = f->own;
    int64_t order = f->order, size = own->size, lags = own->series.lags;
    fm_vector *P = (fm_vector *)own->covariance, *diffuse = (fm_vector *)own->diffuse;
    const fm_vector *ar = f->ar, *cross = f->cross;
    for (int64_t i = order - 1; i >= 0; i--)
        for (int64_t j = i; j < order; j++) {
            fm_vector entry = f->ma[i] * f->ma[j];
            if (is_stationary) entry += ar[i] * cross[j + 1] + ar[j] * (cross[i + 1] + ar[i] * *cross);
            if (is_stationary && j + 1 < order) entry += P[(i + 1) * size + j + 1];
            P[i * size + j] = P[j * size + i] = entry;
        }
    const double *last = own->series.levels + own->time - 1;
    own->phase = FM_FILTER_TRACKING, own->run = lags, own->diffuse_levels = 0;
    for (int64_t j = lags - 1; j >= 0; j--) {
        f->state[order + j] = fm_splat(isnan(last[-j]) ? 0 : last[-j]), f->twin[order + j] = fm_splat(0);
        if (isnan(last[-j])) own->run = j, own->diffuse_levels++;
    }
    own->unsure_levels = own->diffuse_levels ? lags : 0;
    for (int64_t i = 0; i < size && own->diffuse_levels; i++)
        for (int64_t j = 0; j < size; j++) {
            if (i >= order || j >= order) P[i * size + j] = fm_splat(0);
            diffuse[i * size + j] = fm_splat(i == j && i >= order && isnan(last[order - i]));
        }
}

static void begin(const filter *f) {
    fm_arma_filter *own = f->own;
    fm_clear(own->vectors, FM_FILTER_VECTORS * (own->size + 2) * FM_LANES);
    own->time = own->series.lags;
    if (own->is_conditional) {
        for (int64_t end = fm_min(own->series.length, own->time + own->ar_lags); own->time < end; own->time++) {
            double value = own->series.differences[own->time] - own->series.centre;
            for (int64_t i = 0; i < f->order; i++) {
                f->state[i] = f->ar[i] * (isnan(value) ? 0 : value) + f->state[i + 1];
                f->twin[i] = f->ar[i] * (isnan(value) ? 0.0 : -1.0) + f->twin[i + 1];
            }
        }
        begin_steady(f);
        return;
    }
    find_stationary_cross(f);
    for (int64_t i = 0; i < f->order; i++) f->change[i] = f->ar[i] * *f->cross + f->cross[i + 1];
    f->change[f->order + 1] = -1 / *f->cross, own->phase = FM_FILTER_SETTLING;
    if (own->starts_tracking) begin_tracking(f, true);
}

/* Chandrasekhar's recursions. Returns whether there is any change left. */
FM_INLINE bool settle(const filter *f, fm_vector inverse) {
    fm_vector *cross = f->cross, *change = f->change, *factor = change + f->order + 1, left = {0};
    fm_vector weight = *factor * *change, variance = *cross + weight * *change, share = *change / variance;
    for (int64_t i = 0; i < f->order; i++) {
        cross[i + 1] += weight * change[i + 1];
        change[i] = change[i + 1] - cross[i + 1] * share, left += change[i] * change[i];
    }
    *cross = variance, *factor *= variance * inverse;
    return any_over(-*factor * left, SETTLED);
}

/* While the differences are known. */
FM_INLINE void run_without_covariance(filter *shared, int64_t end, bool settles) {
    filter f = *shared;
    fm_arma_filter *own = f.own;
    fm_series series = own->series;
    int64_t t = own->time;
    fm_vector next = *f.state, twins_next = *f.twin, inverse = 1 / *f.cross;
    for (bool goes_on = true; t < end && goes_on && !isnan(series.differences[t]); t++) {
        fm_vector value = fm_splat(series.differences[t] - series.centre), error = value - next,
                  shift = -1 - twins_next;
        if (own->predictions) own->predictions[t] = series.levels[t] - error[0], own->variances[t] = f.cross[0][0];
        if (settles) inverse = 1 / *f.cross, count_variance(&f, *f.cross);
        count_error(&f, error, shift, inverse);
        next = (*f.ar * value + f.state[1]) + (f.cross[1] * inverse) * error;
        twins_next = (f.twin[1] - *f.ar) + (f.cross[1] * inverse) * shift;
        error *= inverse, shift *= inverse;
        for (int64_t i = 1; i < f.order; i++) {
            f.state[i] = (f.ar[i] * value + f.state[i + 1]) + f.cross[i + 1] * error;
            f.twin[i] = (f.twin[i + 1] - f.ar[i]) + f.cross[i + 1] * shift;
        }
        if (settles && !(goes_on = settle(&f, inverse))) own->phase = FM_FILTER_STEADY;
    }
    if (!settles) own->sums.count += t - own->time, f.log_variances += (double)(t - own->time) * fm_log(*f.cross);
    *f.state = next, *f.twin = twins_next, own->time = t, *shared = f;
}

/* The level that a state stands for, given its first so many past levels. */
FM_INLINE fm_vector level_of(const filter *f, const fm_vector *x, int64_t step, int64_t levels) {
    fm_vector level = *x;
    for (int64_t j = 0; j < levels; j++)
        if (f->own->series.weights[j] != 0) level += f->own->series.weights[j] * x[(f->order + j) * step];
    return level;
}

/* One step on, with no shock. It then has `kept` levels. */
FM_INLINE void advance(const filter *f, fm_vector *x, int64_t step, fm_vector level, int64_t kept) {
    fm_vector value = *x, *past = x + f->order * step;
    for (int64_t j = kept - 1; j >= 0; j--) past[j * step] = j ? past[(j - 1) * step] : level;
    for (int64_t i = 0; i + 1 < f->order; i++) x[i * step] = f->ar[i] * value + x[(i + 1) * step];
    past[-step] = f->ar[f->order - 1] * value;
}

static void advance_matrix(const filter *f, fm_vector *P, int64_t kept) {
    int64_t size = f->own->size, levels = f->own->unsure_levels;
    for (int64_t i = 0; i < f->order + levels; i++)
        advance(f, P + i * size, 1, level_of(f, P + i * size, 1, levels), kept);
    for (int64_t j = 0; j < f->order + kept; j++) advance(f, P + j, size, level_of(f, P + j, size, levels), kept);
}

/* Returns the level's variance. */
static fm_vector find_cross(const filter *f, const fm_vector *P, fm_vector *cross) {
    int64_t levels = f->own->unsure_levels;
    for (int64_t i = 0; i < f->order + levels; i++) cross[i] = level_of(f, P + i * f->own->size, 1, levels);
    return level_of(f, cross, 1, levels);
}

/* Joseph's form, which holds for any gain. */
static void correct_matrix(const filter *f, fm_vector *P, const fm_vector *cross, fm_vector variance) {
    int64_t size = f->own->size, active = f->order + f->own->unsure_levels;
    for (int64_t i = 0; i < active; i++) {
        fm_vector rest = cross[i] - variance * f->gain[i];
        for (int64_t j = i; j < active; j++)
            P[j * size + i] = P[i * size + j] -= f->gain[i] * cross[j] + rest * f->gain[j];
    }
}

/* One step of the whole filter, with Durbin and Koopman's exact treatment of levels that could be anything. */
static void track(filter *f) {
    fm_arma_filter *own = f->own;
    int64_t order = f->order, size = own->size, lags = own->series.lags, t = own->time++;
    fm_vector *P = (fm_vector *)own->covariance, *diffuse = (fm_vector *)own->diffuse;
    fm_vector variance = find_cross(f, P, f->cross), unbounded = {0};
    if (own->diffuse_levels) unbounded = find_cross(f, diffuse, f->spare);
    bool is_diffuse = unbounded[0] > DIFFUSE, is_known = !isnan(own->series.levels[t]);
    fm_vector level = level_of(f, f->state, 1, lags) + own->series.centre, twins = level_of(f, f->twin, 1, lags) + 1;
    if (own->predictions)
        own->predictions[t] = is_diffuse ? NAN : level[0], own->variances[t] = is_diffuse ? INFINITY : variance[0];
    if (is_known) {
        fm_vector error = own->series.levels[t] - level, inverse = 1 / (is_diffuse ? unbounded : variance);
        for (int64_t i = 0; i < order + own->unsure_levels; i++) {
            f->gain[i] = (is_diffuse ? f->spare : f->cross)[i] * inverse;
            f->state[i] += f->gain[i] * error, f->twin[i] -= f->gain[i] * twins;
        }
        correct_matrix(f, P, f->cross, variance);
        if (is_diffuse)
            correct_matrix(f, diffuse, f->spare, unbounded), own->diffuse_levels--;
        else
            count_error(f, error, -twins, inverse), count_variance(f, variance);
        level = fm_splat(own->series.levels[t]), twins = fm_splat(0);
    }
    own->run = is_known ? own->run + 1 : 0;
    int64_t kept = own->run >= lags ? 0 : fm_min(lags, own->unsure_levels + 1);
    advance(f, f->state, 1, level, lags), advance(f, f->twin, 1, twins, lags), advance_matrix(f, P, kept);
    if (own->diffuse_levels) advance_matrix(f, diffuse, kept);
    fm_vector excess = {0};
    for (int64_t i = 0; i < order; i++) {
        excess += P[i * size + i];
        for (int64_t j = 0; j <= own->ma_lags && i <= own->ma_lags; j++) P[i * size + j] += f->ma[i] * f->ma[j];
    }
    own->unsure_levels = kept;
    if (is_known && !kept && !any_over(excess, SETTLED)) begin_steady(f);
}

void FM_LOOP(run_arma_filter)(fm_arma_filter *own) {
    fm_vector *vectors = (fm_vector *)own->vectors;
    int64_t room = own->size + 2, length = own->series.length;
    filter f = {own,
                own->order,
                (fm_vector *)own->ar,
                (fm_vector *)own->ma,
                vectors,
                vectors + room,
                vectors + 2 * room,
                vectors + 3 * room,
                vectors + 4 * room,
                vectors + 5 * room,
                .variances = fm_splat(1)};
    if (own->phase == FM_FILTER_NEW) begin(&f);
    int64_t end = fm_min(length, own->time + fm_min(LONGEST_RUN, 1 + RUN_WORK / own->size));
    for (int64_t work = 0; own->time < end && work < RUN_WORK;)
        if (own->phase == FM_FILTER_TRACKING)
            track(&f), work += own->size * own->size;
        else if (isnan(own->series.differences[own->time]))
            begin_tracking(&f, false);
        else if (own->phase == FM_FILTER_SETTLING)
            run_without_covariance(&f, end, true);
        else
            run_without_covariance(&f, end, false);
    fm_filter_sums *sums = &own->sums;
    fm_store(sums->errors, fm_load(sums->errors) + f.errors), fm_store(sums->shifts, fm_load(sums->shifts) + f.shifts);
    fm_store(sums->errors_by_shifts, fm_load(sums->errors_by_shifts) + f.errors_by_shifts);
    fm_store(sums->log_variances, fm_load(sums->log_variances) + f.log_variances + fm_log(f.variances));
}
