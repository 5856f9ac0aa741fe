/* Absolute error. A side's rows go into a Fenwick tree by their values' order, which gives the median in log time. */
#include "tree/scan.h"

void fm_open_medians(fm_growing_node *node, const fm_bench *bench, double *values) {
    int64_t outputs = node->task->shape.outputs, rows = node->task->table->rows;
    node->ceiling = 0, node->unit = node->range / (double)outputs;
    for (int64_t o = 0; o < outputs; o++) {
        const double *y = node->task->y + o;
        fm_ranked *order = bench->entries;
        for (int64_t i = 0; i < node->count; i++) order[i] = fm_rank(0, node->rows[i]);
        fm_sort_by_value(y, outputs, order, node->count, bench->spare);
        int64_t middle = 0;
        double below = node->samples[fm_number_of(*order)].weight, half = node->weight / 2,
               slack = FM_LEAST_SHARE * half;
        while (below < half - slack && middle + 1 < node->count)
            below += node->samples[fm_number_of(order[++middle])].weight;
        int64_t next = fm_min(middle + (below <= half + slack), node->count - 1);
        values[o] = y[fm_number_of(order[middle]) * outputs] / 2 + y[fm_number_of(order[next]) * outputs] / 2;
        for (int64_t i = 0; i < node->count; i++) {
            uint32_t row = fm_number_of(order[i]);
            node->places[o * rows + row] = (int32_t)i;
            node->ordered_values[o * rows + i] = (y[row * outputs] - node->centres[o]) / node->range;
            node->ceiling += node->samples[row].weight * fabs(y[row * outputs] - values[o]) / node->range;
        }
    }
}

typedef struct {
    double weight, moment;
} partial_sum;

typedef struct {
    partial_sum *partials, total; /* the first are numbered from 1 */
    const double *values;
    int64_t count;
} side;

static void add_to_side(side *s, int64_t place, double weight) {
    double moment = weight * s->values[place];
    s->total.weight += weight, s->total.moment += moment;
    for (place++; place <= s->count; place += place & -place)
        s->partials[place].weight += weight, s->partials[place].moment += moment;
}

static double absolute_error(const side *s, double *median) {
    partial_sum below = {0};
    int64_t place = 0;
    for (int64_t step = fm_power_of_two_below((double)s->count); step; step /= 2)
        if (place + step < s->count && below.weight + s->partials[place + step].weight < s->total.weight / 2)
            place += step, below.weight += s->partials[place].weight, below.moment += s->partials[place].moment;
    *median = s->values[place];
    return s->total.moment - 2 * below.moment - *median * (s->total.weight - 2 * below.weight);
}

/* Takes one side's error off each gain. The first sweep leaves its medians for the second. */
static void sweep(const fm_growing_node *node, fm_ordered ordered, int64_t output, bool backward, int direction,
                  const fm_bench *bench) {
    int64_t rows = node->task->table->rows, count = ordered.count;
    side s = {(partial_sum *)bench->partial_sums, {0, 0}, node->ordered_values + output * rows, count};
    fm_clear(bench->partial_sums, 2 * (count + 1));
    for (int64_t taken = 1; taken < count; taken++) {
        int64_t cut = backward ? count - 1 - taken : taken - 1;
        uint32_t row = fm_number_of(ordered.entries[cut + backward]);
        add_to_side(&s, node->places[output * rows + row], node->samples[row].weight);
        if (taken < node->task->settings.min_leaf || s.total.weight < node->min_weight) bench->gains[cut] = -INFINITY;
        if (bench->gains[cut] == -INFINITY) continue;
        double median;
        bench->gains[cut] -= absolute_error(&s, &median);
        median = *node->centres + median * node->range;
        if (!backward)
            bench->medians[cut] = median;
        else if (!fm_is_monotonic(node, direction, bench->medians[cut], median))
            bench->gains[cut] = -INFINITY;
    }
}

double fm_scan_medians(const fm_growing_node *node, fm_ordered ordered, int direction, const fm_bench *bench) {
    double best = -1, *gains = bench->gains;
    for (int64_t i = 0; i < ordered.count - 1; i++)
        gains[i] = fm_key_of(ordered.entries[i]) == fm_key_of(ordered.entries[i + 1]) ? -INFINITY : node->ceiling;
    for (int64_t output = 0; output < node->task->shape.outputs; output++)
        sweep(node, ordered, output, false, direction, bench), sweep(node, ordered, output, true, direction, bench);
    for (int64_t i = 0; i < ordered.count - 1; i++)
        if (gains[i] > -INFINITY) best = fm_larger(gains[i] = fm_larger(gains[i], 0), best);
    return best;
}
