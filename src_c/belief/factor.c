/* Factors are views with any strides, so evidence is an offset and nothing is transposed. Axes are often short, so the
 * last few count as one, through a list of offsets. */
#include "belief/factor.h"

#include <math.h>

enum { LONGEST_RUN = 256, LANES = 4, RUNS_BETWEEN_POLLS = 256 };

typedef struct {
    int64_t size, small, large; /* and the two strides */
} shared_axis;

typedef struct {
    int64_t small, large;
} place;

static void sum_products(const double *small, const double *large, const place *run, int64_t length, shared_axis summed,
                         double gain, double *out) {
    for (int64_t j = 0; j < length; j += LANES) {
        double sums[LANES] = {0};
        const double *left = small, *right = large;
        for (int64_t k = 0; k < summed.size; k++, left += summed.small, right += summed.large)
            for (int lane = 0; lane < LANES; lane++)
                sums[lane] += left[run[j + lane].small] * right[run[j + lane].large];
        for (int lane = 0; lane < LANES; lane++) out[j + lane] = gain * sums[lane];
    }
}

static double reduce_logs(const double *small, const double *large, shared_axis reduced, bool sums) {
    double greatest = -INFINITY, sum = 0;
    for (int64_t k = 0; k < reduced.size; k++)
        greatest = fm_larger(greatest, small[k * reduced.small] + large[k * reduced.large]);
    if (!sums || reduced.size == 1 || greatest == -INFINITY) return greatest;
    for (int64_t k = 0; k < reduced.size; k++)
        sum += exp(small[k * reduced.small] + large[k * reduced.large] - greatest);
    return greatest + log(sum);
}

/* The large factor's axes go last and in their own order, so that it is read as it lies. */
static void join_axes(const fm_factor *small, const fm_factor *large, int64_t variable, shared_axis *axes,
                      fm_factor *out) {
    for (int pass = 0; pass < 2; pass++)
        for (int64_t k = 0; k < (pass ? large : small)->count; k++) {
            fm_axis axis = (pass ? large : small)->axes[k];
            shared_axis both = {axis.size, fm_stride_of(small, axis.variable), fm_stride_of(large, axis.variable)};
            if (axis.variable != variable && (pass || !both.large))
                axes[out->count] = both, out->axes[out->count++] = axis;
        }
    for (int64_t k = out->count; k--; out->entries *= out->axes[k].size) out->axes[k].stride = out->entries;
}

fm_status fm_multiply_factors(fm_context *context, fm_algebra algebra, const fm_factor *small, const fm_factor *large,
                              int64_t variable, int64_t size, double gain, fm_arena *arena, fm_factor *out) {
    shared_axis axes[FM_MOST_AXES], reduced = {size, fm_stride_of(small, variable), fm_stride_of(large, variable)};
    *out = (fm_factor){.axes = FM_TAKE(arena, fm_axis, small->count + large->count), .entries = 1};
    if (arena->failed) return FM_NO_MEMORY;
    join_axes(small, large, variable, axes, out);
    int64_t outer = out->count, length = 1, counters[FM_MOST_AXES] = {0};
    while (outer && (length < LANES || length * axes[outer - 1].size <= LONGEST_RUN)) length *= axes[--outer].size;
    double *values = FM_TAKE(arena, double, out->entries + LANES), least = INFINITY, greatest = 0;
    fm_arena_mark mark = arena->top;
    place *run = FM_TAKE_ZEROED(arena, place, length + LANES), at = {0};
    if (arena->failed) return FM_NO_MEMORY;
    for (int64_t k = out->count - 1, filled = 1; k >= outer; filled *= axes[k--].size)
        for (int64_t j = filled; j < filled * axes[k].size; j++)
            run[j] = (place){run[j - filled].small + axes[k].small, run[j - filled].large + axes[k].large};
    for (int64_t done = 0, runs = 1; done < out->entries; done += length, runs++) {
        const double *left = small->values + at.small, *right = large->values + at.large;
        if (algebra == FM_SUM_OF_PRODUCTS) {
            sum_products(left, right, run, length, reduced, gain, values + done);
            for (int64_t j = done; j < done + length; j++)
                greatest = fm_larger(greatest, values[j]), least = fm_smaller(least, values[j] > 0 ? values[j] : 1);
        } else {
            for (int64_t j = 0; j < length; j++)
                values[done + j] =
                    reduce_logs(left + run[j].small, right + run[j].large, reduced, algebra == FM_SUM_IN_LOGS);
        }
        for (int64_t k = outer; k--; counters[k] = 0) {
            at.small += axes[k].small, at.large += axes[k].large;
            if (++counters[k] < axes[k].size) break;
            at.small -= axes[k].small * axes[k].size, at.large -= axes[k].large * axes[k].size;
        }
        if (runs % RUNS_BETWEEN_POLLS == 0) FM_TRY(fm_poll(context));
    }
    out->values = values, out->least = least, out->greatest = greatest > 0 ? greatest : 1, arena->top = mark;
    return FM_OK;
}
