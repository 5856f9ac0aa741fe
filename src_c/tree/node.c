#include "tree/node.h"

static inline double x_log_x(const fm_growing_node *node, double x) {
    return node->x_log_x ? node->x_log_x[(int64_t)x] : x > 0 ? x * log(x) : 0;
}

double fm_purity(const fm_growing_node *node, const double *sums) {
    const double *slots = sums + FM_SUM_SLOTS, weight = sums[FM_SUM_WEIGHT];
    int64_t outputs = node->task->shape.outputs, width = node->width;
    double purity = 0;
    switch (node->task->settings.criterion) {
    case FM_BY_ENTROPY:
        for (int64_t k = 0; k < width; k++) purity += x_log_x(node, slots[k]);
        return purity - (double)outputs * x_log_x(node, weight);
    case FM_BY_ERRORS:
        for (int64_t k = 0; k < width; k += width / outputs) purity += slots[k + fm_winner(slots + k, width / outputs)];
        return purity;
    case FM_BY_POISSON: /* a side's mean must be positive, unless the node's is zero already */
        for (int64_t k = 0; k < width; k++) {
            double total = node->totals[FM_SUM_SLOTS + k];
            if (total > 0) purity += slots[k] > FM_LEAST_SHARE * total ? slots[k] * log(slots[k] / weight) : -INFINITY;
        }
        return purity;
    default:
        for (int64_t k = 0; k < width; k++) purity += slots[k] * (slots[k] / weight);
        return purity;
    }
}

/* The value that a monotonic tree constrains: the mean, or the second class's share. */
static double constrained_value(const fm_growing_node *node, double last_slot, double weight) {
    return node->task->shape.classes ? last_slot / weight : *node->centres + last_slot / weight * node->range;
}

double fm_gain(const fm_growing_node *node, const fm_bench *bench, int direction) {
    const fm_tree_settings *settings = &node->task->settings;
    const double *left = bench->left, *totals = node->totals, weight = totals[FM_SUM_WEIGHT];
    double left_weight = left[FM_SUM_WEIGHT], right_weight = fm_larger(weight - left_weight, FM_LEAST_SHARE * weight);
    int64_t size = fm_sum_count(node);
    if (fm_smaller(left[FM_SUM_ROWS], totals[FM_SUM_ROWS] - left[FM_SUM_ROWS]) < (double)settings->min_leaf ||
        fm_smaller(left_weight, right_weight) < node->min_weight)
        return -1;
    if (direction && !fm_is_monotonic(node, direction, constrained_value(node, left[size - 1], left_weight),
                                      constrained_value(node, totals[size - 1] - left[size - 1], right_weight)))
        return -1;
    if (settings->criterion == FM_BY_SQUARES || settings->criterion == FM_BY_ABSOLUTES) {
        /* From how far the left sums are from their share of the totals, which has no large terms to cancel. */
        double share = left_weight / weight, squares = 0;
        for (int64_t k = FM_SUM_SLOTS; k < size; k++)
            squares += (left[k] - share * totals[k]) * (left[k] - share * totals[k]);
        return squares / (share * right_weight);
    }
    for (int64_t k = 0; k < size; k++) bench->right[k] = totals[k] - left[k];
    bench->right[FM_SUM_WEIGHT] = right_weight;
    double gain = fm_purity(node, left) + fm_purity(node, bench->right) - node->base;
    return gain == -INFINITY ? -1 : fm_larger(gain, 0);
}

static void add_up_every_output(fm_growing_node *node) {
    node->form = FM_EVERY_OUTPUT, node->width = fm_value_count(node->task->shape);
    fm_clear(node->totals, fm_sum_count(node));
    for (int64_t i = 0; i < node->count; i++) fm_add_row(node, FM_EVERY_OUTPUT, node->rows[i], node->totals);
    node->weight = node->totals[FM_SUM_WEIGHT];
}

/* The ceiling is a perfect split's purity, less the node's. */
static void measure_classes(fm_growing_node *node) {
    double outputs = (double)node->task->shape.outputs;
    bool in_bits = node->task->settings.criterion == FM_BY_ENTROPY;
    node->base = fm_purity(node, node->totals), node->unit = (in_bits ? 1 / log(2) : 1) / outputs;
    node->ceiling = fm_larger(DBL_MIN, (in_bits ? 0 : outputs * node->weight) - node->base);
}

static void open_several_labels(fm_growing_node *node, double *values) {
    add_up_every_output(node);
    int64_t present = 0;
    for (int64_t k = 0; k < node->width; k++)
        values[k] = node->totals[FM_SUM_SLOTS + k] / node->weight, present += values[k] > 0;
    if (present > node->task->shape.outputs) measure_classes(node);
}

static void add_up_classes(const fm_growing_node *node, double *restrict sums) {
    const fm_sample *samples = node->samples;
    const int32_t *rows = node->rows;
    int64_t classes = node->task->shape.classes, i = 0;
    fm_clear(sums, classes);
    if (node->count >= 4 * FM_CLASS_BANKS * classes) {
        double *restrict banks = node->class_banks;
        fm_clear(banks, FM_CLASS_BANKS * classes);
        while (i + FM_CLASS_BANKS <= node->count)
            for (int bank = 0; bank < FM_CLASS_BANKS; bank++, i++)
                banks[samples[rows[i]].label * FM_CLASS_BANKS + bank] += samples[rows[i]].weight;
        for (int64_t k = 0; k < FM_CLASS_BANKS * classes; k++) sums[k / FM_CLASS_BANKS] += banks[k];
    }
    for (; i < node->count; i++) sums[samples[rows[i]].label] += samples[rows[i]].weight;
}

/* Only the classes that are present get slots, and deep in a tree those are few. */
static void open_classes(fm_growing_node *node, double *restrict values) {
    int64_t classes = node->task->shape.classes, present = 0;
    double *restrict slots = node->totals + FM_SUM_SLOTS, weight = 0;
    add_up_classes(node, values);
    for (int64_t c = 0; c < classes; c++)
        node->class_slots[c] = (int32_t)present, slots[present] = values[c], present += values[c] > 0;
    for (int64_t k = 0; k < present; k++) weight += slots[k];
    node->totals[FM_SUM_WEIGHT] = node->weight = weight, node->totals[FM_SUM_ROWS] = (double)node->count;
    if (present == 1) {
        values[node->samples[*node->rows].label] = 1;
        return;
    }
    for (int64_t c = 0; c < classes; c++) values[c] /= weight;
    node->form = FM_ONE_CLASS_SLOT, node->width = present;
    measure_classes(node);
    node->most_squares = node->ceiling;
}

/* Measures from the first row, so that a large offset costs no digits. Returns the mean's distance from it. */
static double find_mean(fm_growing_node *node, int64_t output, double *mean) {
    int64_t outputs = node->task->shape.outputs;
    const double *y = node->task->y + output, origin = y[node->rows[0] * outputs];
    double sum = 0, whole = node->samples[*node->rows].weight, high = 0, low = 0;
    for (int64_t i = 1; i < node->count; i++) {
        double offset = y[node->rows[i] * outputs] - origin, weight = node->samples[node->rows[i]].weight;
        sum += weight * offset, whole += weight, high = fm_larger(offset, high), low = fm_smaller(offset, low);
    }
    node->weight = whole, node->range = fm_larger(node->range, high - low), *mean = origin + (sum /= whole);
    node->highest = high - sum, node->lowest = sum - low;
    return sum;
}

static void take_moments(fm_growing_node *node, double mean_offset, double mean) {
    const double *y = node->task->y, origin = y[*node->rows], scale = 1 / node->range;
    double squares = 0, sizes = 0;
    for (int64_t i = 0; i < node->count; i++) {
        fm_sample *sample = &node->samples[node->rows[i]];
        double value = (y[node->rows[i]] - origin - mean_offset) * scale, moment = sample->weight * value;
        sample->moment = moment, squares += moment * value, sizes += fabs(moment);
    }
    node->form = FM_ONE_MOMENT, node->width = 1, *node->centres = mean;
    node->totals[FM_SUM_WEIGHT] = node->weight, node->totals[FM_SUM_ROWS] = (double)node->count;
    node->totals[FM_SUM_SLOTS] = 0, node->ceiling = squares, node->unit = node->range * node->range;
    node->highest *= scale, node->lowest *= scale, node->most_squares = sizes / 2 * (node->highest + node->lowest);
}

static void measure_values(fm_growing_node *node, const double *means) {
    int64_t outputs = node->task->shape.outputs;
    bool poisson = node->task->settings.criterion == FM_BY_POISSON;
    for (int64_t o = 0; o < outputs; o++) node->centres[o] = poisson ? 0 : means[o];
    add_up_every_output(node);
    for (int64_t i = 0; i < node->count; i++)
        for (int64_t o = 0; o < outputs; o++) {
            double y = node->task->y[node->rows[i] * outputs + o], value = (y - node->centres[o]) / node->range;
            node->ceiling += node->samples[node->rows[i]].weight * value *
                             (!poisson ? value
                              : y > 0  ? log(y / means[o])
                                       : 0);
        }
    node->base = fm_purity(node, node->totals), node->ceiling = fm_larger(DBL_MIN, node->ceiling);
    node->unit = node->range * (poisson ? 1 : node->range) / (double)outputs;
}

static void open_values(fm_growing_node *node, const fm_bench *bench, double *values) {
    double offset = node->range = 0;
    for (int64_t o = 0; o < node->task->shape.outputs; o++) offset = find_mean(node, o, &values[o]);
    if (node->range == 0) return;
    if (node->task->settings.criterion == FM_BY_SQUARES && node->task->shape.outputs == 1) {
        take_moments(node, offset, *values);
        return;
    }
    measure_values(node, values);
    if (node->task->settings.criterion == FM_BY_ABSOLUTES) fm_open_medians(node, bench, values);
}

void fm_open_node(fm_growing_node *node, const double *shares, const fm_bench *bench, double *values) {
    fm_tree_shape shape = node->task->shape;
    for (int64_t i = 0; shares && i < node->count; i++) node->samples[node->rows[i]].weight = shares[i];
    for (int64_t i = 0; node->owners && i < node->count; i++) node->owners[node->rows[i]] = node->id;
    node->ceiling = node->unit = 0;
    if (!shape.classes)
        open_values(node, bench, values);
    else if (shape.outputs > 1 || node->task->settings.monotonic)
        open_several_labels(node, values);
    else
        open_classes(node, values);
    node->impurity = node->ceiling * node->unit / node->weight;
    if (!node->task->settings.monotonic) return;
    double *constrained = values + fm_value_count(shape) - 1;
    *constrained = fm_clamp(*constrained, node->low, node->high);
    if (shape.classes == 2) values[0] = 1 - *constrained;
}
