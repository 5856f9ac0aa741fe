/* Each factor waits in the bucket of its first variable to go. A bucket's factors are multiplied from the smallest up,
 * and the last product is reduced as it is made. That last pair also gives the variable's chances, for drawing it. */
#include <math.h>
#include <stdlib.h>

#include "belief/factor.h"

static const double FAINTEST = 1e-280;   /* product, below which logarithms take over */
static const double ALWAYS_FITS = 100e6; /* bytes */
static const double ONE = 1, LOG_OF_ONE = 0;

typedef struct {
    fm_factor *waiting;
    fm_factor small, large;
} bucket;

typedef struct {
    fm_context *context;
    const fm_belief_network *network;
    fm_inquiry *inquiry;
    fm_arena *arena;
    fm_algebra algebra;
    bool *matters;           /* for each variable. The others sum to 1, whatever these are */
    int64_t *order, *places; /* of the `count` that go. The place of the others is `count` */
    int64_t count;
    bucket *buckets;
    double log_scale; /* that the products have been divided by */
    bool is_too_faint;
} inference;

static bool is_fixed(const inference *s, int64_t variable) {
    return s->inquiry->observed[variable] >= 0 || s->network->sizes[variable] == 1;
}

static fm_factor unit(const inference *s) {
    return (fm_factor){s->algebra ? &LOG_OF_ONE : &ONE, .entries = 1, .least = 1, .greatest = 1};
}

/* The variable's table, at the evidence. */
static fm_factor table_of(const inference *s, int64_t variable) {
    const fm_belief_network *network = s->network;
    int64_t first = network->starts[variable], end = network->starts[variable + 1];
    fm_factor table = {(s->algebra ? network->logs : network->chances) + network->offsets[variable],
                       FM_TAKE(s->arena, fm_axis, end - first),
                       0,
                       1,
                       network->faintest[variable],
                       .greatest = 1};
    for (int64_t k = first, stride = network->offsets[variable + 1] - network->offsets[variable]; table.axes && k < end;
         k++) {
        int64_t member = network->families[k], size = network->sizes[member];
        stride /= size;
        if (is_fixed(s, member))
            table.values += fm_max(0, s->inquiry->observed[member]) * stride;
        else
            table.axes[table.count++] = (fm_axis){member, size, stride}, table.entries *= size;
    }
    return table;
}

static fm_factor *list_tables(const inference *s) {
    fm_factor *list = NULL, *tables = FM_TAKE(s->arena, fm_factor, s->network->count);
    for (int64_t k = 0; tables && k < s->network->count; k++)
        if (s->matters[k]) tables[k] = table_of(s, k), tables[k].next = list, list = tables + k;
    return list;
}

static void find_what_matters(inference *s) {
    const fm_belief_network *network = s->network;
    for (int64_t k = 0; k < s->inquiry->asked_count; k++) s->matters[s->inquiry->asked[k]] = true;
    for (int64_t k = 0; k < network->count; k++) s->places[k] = s->matters[k]; /* for now, whether it is asked */
    for (int64_t k = network->count; k--;) {
        int64_t variable = network->order[k];
        if (!(s->matters[variable] |= s->inquiry->observed[variable] >= 0 || s->inquiry->draws_likeliest)) continue;
        for (int64_t i = network->starts[variable]; i < network->starts[variable + 1]; i++)
            s->matters[network->families[i]] = true;
        if (!s->places[variable] && !is_fixed(s, variable)) s->order[s->count++] = variable;
    }
}

static void put_in_bucket(const inference *s, fm_factor *factor) {
    int64_t place = s->count;
    for (int64_t k = 0; k < factor->count; k++) place = fm_min(place, s->places[factor->axes[k].variable]);
    factor->next = s->buckets[place].waiting, s->buckets[place].waiting = factor;
}

static fm_status multiply(inference *s, fm_factor small, fm_factor large, int64_t variable, fm_factor *out) {
    double scale = s->algebra ? 1 : small.greatest * large.greatest;
    s->is_too_faint |= !s->algebra && small.least * large.least < FAINTEST;
    s->log_scale += log(scale);
    return fm_multiply_factors(s->context, s->algebra, &small, &large, variable,
                               variable < 0 ? 1 : s->network->sizes[variable], 1 / scale, s->arena, out);
}

static int by_entries(const void *first, const void *second) {
    const fm_factor *a = *(fm_factor *const *)first, *b = *(fm_factor *const *)second;
    return a->entries != b->entries ? (a->entries > b->entries) - (a->entries < b->entries)
                                    : (a->arrival > b->arrival) - (a->arrival < b->arrival);
}

static fm_status empty_bucket(inference *s, bucket *own, int64_t variable, fm_factor *out) {
    int64_t count = 0;
    for (fm_factor *each = own->waiting; each; each = each->next) each->arrival = count++;
    fm_factor **sorted = FM_TAKE(s->arena, fm_factor *, count);
    if (s->arena->failed) return FM_NO_MEMORY;
    for (fm_factor *each = own->waiting; each; each = each->next) sorted[each->arrival] = each;
    qsort(sorted, (size_t)count, sizeof *sorted, by_entries);
    own->small = count > 1 ? *sorted[0] : unit(s), own->large = count ? *sorted[count - 1] : unit(s);
    for (int64_t k = 1; k < count - 1; k++) FM_TRY(multiply(s, own->small, *sorted[k], -1, &own->small));
    return multiply(s, own->small, own->large, variable, out);
}

static fm_status eliminate(inference *s, fm_factor *result) {
    fm_factor *tables = list_tables(s), *messages = FM_TAKE(s->arena, fm_factor, s->count);
    s->buckets = FM_TAKE_ZEROED(s->arena, bucket, s->count + 1), s->log_scale = 0, s->is_too_faint = false;
    if (s->arena->failed) return FM_NO_MEMORY;
    for (fm_factor *next; tables; tables = next) next = tables->next, put_in_bucket(s, tables);
    for (int64_t k = 0; k < s->count; k++) {
        FM_TRY(empty_bucket(s, s->buckets + k, s->order[k], messages + k));
        if (s->is_too_faint) return FM_OK;
        put_in_bucket(s, messages + k);
    }
    return empty_bucket(s, s->buckets + s->count, -1, result);
}

/* Turns weights or their logarithms into chances. Returns the logarithm of their sum. */
static double normalise(const inference *s, double *values, int64_t count) {
    double shift = s->algebra ? values[fm_winner(values, count)] : 0, sum = 0;
    if (shift == -INFINITY) return shift;
    for (int64_t k = 0; k < count; k++) sum += values[k] = s->algebra ? exp(values[k] - shift) : values[k];
    for (int64_t k = 0; k < count; k++) values[k] /= sum;
    return shift + log(sum);
}

static double write_posterior(const inference *s, const fm_factor *result) {
    const fm_inquiry *inquiry = s->inquiry;
    int64_t entries = 1;
    for (int64_t k = 0; k < inquiry->asked_count; k++) entries *= s->network->sizes[inquiry->asked[k]];
    for (int64_t entry = 0; entry < entries; entry++) {
        int64_t offset = 0;
        bool is_possible = true;
        for (int64_t k = inquiry->asked_count, rest = entry; k--;) {
            int64_t variable = inquiry->asked[k], size = s->network->sizes[variable], value = rest % size;
            is_possible &= inquiry->observed[variable] < 0 || inquiry->observed[variable] == value;
            offset += value * fm_stride_of(result, variable), rest /= size;
        }
        inquiry->posterior[entry] = is_possible ? result->values[offset] : s->algebra ? -INFINITY : 0;
    }
    return s->log_scale + normalise(s, inquiry->posterior, entries);
}

/* The factor's entries for one row's other variables, which have been drawn. */
static const double *entries_for(const fm_inquiry *inquiry, const fm_factor *factor, int64_t variable, int64_t row) {
    const double *values = factor->values;
    for (const fm_axis *axis = factor->axes; axis < factor->axes + factor->count; axis++)
        if (axis->variable != variable) values += axis->stride * inquiry->draws[axis->variable * inquiry->rows + row];
    return values;
}

static fm_status draw(const inference *s, int64_t variable, fm_factor small, fm_factor large) {
    const fm_inquiry *inquiry = s->inquiry;
    int64_t size = s->network->sizes[variable],
            steps[] = {fm_stride_of(&small, variable), fm_stride_of(&large, variable)};
    double *chances = FM_TAKE(s->arena, double, size);
    if (s->arena->failed) return FM_NO_MEMORY;
    fm_random random = fm_random_stream(inquiry->seed, (uint64_t)variable);
    for (int64_t row = 0; row < inquiry->rows; row++) {
        const double *left = entries_for(inquiry, &small, variable, row),
                     *right = entries_for(inquiry, &large, variable, row);
        for (int64_t k = 0; k < size; k++)
            chances[k] =
                s->algebra ? left[k * steps[0]] + right[k * steps[1]] : left[k * steps[0]] * right[k * steps[1]];
        int64_t chosen = fm_winner(chances, size); /* which also takes what rounding leaves over */
        if (!inquiry->draws_likeliest) {
            normalise(s, chances, size);
            double rest = fm_random_share(&random);
            for (int64_t k = 0; k < size && rest >= 0; k++) chosen = (rest -= chances[k]) < 0 ? k : chosen;
        }
        inquiry->draws[variable * inquiry->rows + row] = chosen;
        if (row % 4096 == 4095) FM_TRY(fm_poll(s->context));
    }
    return FM_OK;
}

/* Back through the buckets, and then down through the variables that did not matter. */
static fm_status draw_rows(const inference *s) {
    const fm_inquiry *inquiry = s->inquiry;
    for (int64_t variable = 0; variable < s->network->count; variable++)
        for (int64_t row = 0; is_fixed(s, variable) && row < inquiry->rows; row++)
            inquiry->draws[variable * inquiry->rows + row] = fm_max(0, inquiry->observed[variable]);
    for (int64_t k = s->count; k--;) FM_TRY(draw(s, s->order[k], s->buckets[k].small, s->buckets[k].large));
    for (const int64_t *each = s->network->order; each < s->network->order + s->network->count; each++)
        if (!s->matters[*each]) FM_TRY(draw(s, *each, unit(s), table_of(s, *each)));
    return FM_OK;
}

static fm_status infer(inference *s) {
    find_what_matters(s);
    double entries;
    const fm_factor *tables = list_tables(s);
    if (s->arena->failed) return FM_NO_MEMORY;
    FM_TRY(fm_order_variables(s->context, s->network, tables, s->order, s->count, s->arena, &entries));
    double bytes = entries * sizeof(double);
    if ((s->inquiry->bytes_refused = bytes > ALWAYS_FITS && bytes > fm_free_memory() ? bytes : 0)) return FM_OK;
    for (int64_t k = 0; k < s->network->count; k++) s->places[k] = s->count;
    for (int64_t k = 0; k < s->count; k++) s->places[s->order[k]] = k;
    fm_arena_mark mark = s->arena->top;
    fm_factor result;
    FM_TRY(eliminate(s, &result));
    if (s->is_too_faint) {
        s->arena->top = mark, s->algebra = FM_SUM_IN_LOGS;
        FM_TRY(eliminate(s, &result));
    }
    s->inquiry->log_probability = write_posterior(s, &result);
    return s->inquiry->rows && s->inquiry->log_probability > -INFINITY ? draw_rows(s) : FM_OK;
}

fm_status fm_infer(fm_context *context, const fm_belief_network *network, fm_inquiry *inquiry) {
    fm_arena arena = {0};
    inference s = {context,
                   network,
                   inquiry,
                   &arena,
                   inquiry->draws_likeliest ? FM_GREATEST_IN_LOGS : FM_SUM_OF_PRODUCTS,
                   FM_TAKE_ZEROED(&arena, bool, network->count),
                   FM_TAKE(&arena, int64_t, network->count),
                   .places = FM_TAKE(&arena, int64_t, network->count)};
    fm_status status = arena.failed ? FM_NO_MEMORY : infer(&s);
    fm_arena_free(&arena);
    return status;
}
