/* A grower's memory, which serves for one tree after another. */
#include "tree/grower.h"

#include <stdlib.h>

enum {
    MOST_COPIES = 4,  /* of the rows, in whole weights, that have a table of x log x */
    VISIT_WORK = 100, /* of one row and feature at one depth, in multiply-adds */
};

double fm_tree_work(const fm_tree_task *task) {
    double rows = (double)task->table->rows;
    return VISIT_WORK * rows * (double)task->settings.max_features *
           fm_smaller((double)task->settings.max_depth, log2(rows + 1));
}

static void open_bench(fm_bench *bench, const fm_tree_task *task, int64_t bins, fm_arena *arena) {
    int64_t rows = task->table->rows + 1, sums = FM_SUM_SLOTS + fm_value_count(task->shape) + 1;
    int64_t medians = task->settings.criterion == FM_BY_ABSOLUTES ? rows : 0;
    *bench = (fm_bench){
        FM_TAKE(arena, fm_ranked, rows),     FM_TAKE(arena, fm_ranked, rows), FM_TAKE(arena, fm_ranked, rows),
        FM_TAKE(arena, double, rows),        FM_TAKE(arena, uint32_t, rows),  FM_TAKE(arena, double, sums),
        FM_TAKE(arena, double, sums),        FM_TAKE(arena, double, sums),    FM_TAKE_ZEROED(arena, double, bins *sums),
        FM_TAKE(arena, fm_ranked, bins + 1), FM_TAKE(arena, bool, bins),      FM_TAKE(arena, double, medians),
        FM_TAKE(arena, double, 2 * medians), fm_open_survey(task, arena),
    };
}

static void open_node(fm_growing_node *node, const fm_tree_task *task, fm_arena *arena) {
    int64_t rows = task->table->rows, width = fm_value_count(task->shape);
    int64_t medians = task->settings.criterion == FM_BY_ABSOLUTES ? rows * task->shape.outputs : 0;
    *node = (fm_growing_node){task,
                              .totals = FM_TAKE(arena, double, FM_SUM_SLOTS + width + 1),
                              .centres = FM_TAKE(arena, double, width),
                              .samples = FM_TAKE(arena, fm_sample, rows),
                              .class_slots = FM_TAKE(arena, int32_t, width),
                              .class_banks = FM_TAKE(arena, double, FM_CLASS_BANKS *width),
                              .ordered_values = FM_TAKE(arena, double, medians),
                              FM_TAKE(arena, int32_t, medians)};
}

/* Makes room for `count` items, and more to come. */
static bool reserve(void *pointer, int64_t count, size_t size) {
    void *items;
    memcpy(&items, pointer, sizeof items);
    if (!(items = realloc(items, 2 * (size_t)count * size))) return false;
    memcpy(pointer, &items, sizeof items);
    return true;
}

static bool reserve_nodes(fm_grower *grower, int64_t count) {
    size_t value_bytes = (size_t)fm_value_count(grower->node.task->shape) * sizeof(double);
    if (count <= grower->node_room) return true;
    if (count > INT32_MAX || !reserve(&grower->draft.nodes, count, sizeof(fm_draft_node)) ||
        !reserve(&grower->draft.values, count, value_bytes))
        return false;
    grower->node_room = fm_min(2 * count, INT32_MAX); /* so that a node's number that would overflow is refused above */
    return true;
}

fm_status fm_open_grower(fm_grower *grower, fm_context *context, const fm_tree_task *task, int workers) {
    const fm_table *table = task->table;
    *grower = (fm_grower){context, .workers = workers};
    fm_arena *arena = &grower->arena;
    open_node(&grower->node, task, arena);
    grower->rows = FM_TAKE(arena, int32_t, table->rows + 1),
    grower->branches = FM_TAKE(arena, int32_t, table->rows + 1);
    grower->features = FM_TAKE(arena, int32_t, table->count);
    grower->splits = FM_TAKE(arena, fm_split, table->count),
    grower->scores = FM_TAKE(arena, fm_column_score, table->count);
    grower->benches = FM_TAKE(arena, fm_bench, workers);
    int64_t bins = 1;
    for (int64_t j = 0; j < table->count && !arena->failed; j++) {
        const fm_column *column = &table->columns[j];
        if (!column->words || column->categorical) bins = fm_max(bins, column->distinct + 1);
        if (fm_is_sparse_column(column) && !grower->node.owners)
            grower->node.owners = FM_TAKE(arena, int32_t, table->rows);
    }
    for (int worker = 0; worker < workers && !arena->failed; worker++)
        open_bench(&grower->benches[worker], task, bins, arena);
    return !arena->failed && reserve_nodes(grower, 64) ? FM_OK : FM_NO_MEMORY;
}

void fm_close_grower(fm_grower *grower) {
    for (int64_t i = 0; i < grower->bud_count; i++) free(grower->buds[i].shares);
    free(grower->draft.nodes), free(grower->draft.values), free(grower->draft.payloads), free(grower->buds);
    fm_arena_free(&grower->arena);
}

/* Entropy's logarithms are looked up if every sum of weights is a small whole number. */
static const double *tabulate_logarithms(fm_grower *grower) {
    const fm_tree_task *task = grower->node.task;
    int64_t rows = task->table->rows, size = MOST_COPIES * rows + 1;
    bool whole = task->settings.criterion == FM_BY_ENTROPY && task->settings.splitter <= FM_RANDOM_CUT &&
                 grower->whole_weight < (double)size;
    for (int64_t row = 0; whole && row < rows; row++) whole = grower->weights[row] == floor(grower->weights[row]);
    if (whole && !grower->x_log_x && (grower->x_log_x = FM_TAKE_ZEROED(&grower->arena, double, size)))
        for (int64_t x = 1; x < size; x++) grower->x_log_x[x] = (double)x * log((double)x);
    return whole ? grower->x_log_x : NULL;
}

fm_bud fm_plant(fm_grower *grower, const double *weights, uint64_t seed) {
    const fm_tree_task *task = grower->node.task;
    const fm_table *table = task->table;
    int64_t count = 0;
    double whole = 0;
    bool has_label = task->shape.classes && task->shape.outputs == 1;
    for (int32_t row = 0; row < table->rows; row++) {
        grower->rows[count] = row, count += weights[row] > 0, whole += weights[row];
        grower->node.samples[row] = (fm_sample){weights[row], .label = has_label ? (int64_t)task->y[row] : 0};
        if (grower->node.owners) grower->node.owners[row] = -1;
    }
    for (int32_t j = 0; j < table->count; j++) grower->features[j] = j;
    grower->weights = weights, grower->whole_weight = whole, grower->seed = seed, grower->tests_made = 0;
    grower->node.min_weight = fm_larger(task->settings.min_leaf_share * whole, task->settings.min_branch_weight);
    grower->node.x_log_x = tabulate_logarithms(grower);
    grower->draft.count = 1, grower->draft.payload_count = 0, *grower->draft.nodes = (fm_draft_node){0};
    return (fm_bud){grower->rows, .count = count, .depth = -1, .low = -INFINITY, .high = INFINITY};
}

fm_draft_node *fm_add_children(fm_grower *grower, int32_t parent, int64_t count) {
    fm_draft *draft = &grower->draft;
    if (!reserve_nodes(grower, draft->count + count)) return NULL;
    draft->nodes[parent].first_child = (int32_t)draft->count;
    for (int64_t left = count; left > 0; left--, draft->count++)
        draft->nodes[draft->count] = (fm_draft_node){.next_sibling = left > 1 ? (int32_t)draft->count + 1 : 0};
    return draft->nodes + draft->count - count;
}

double *fm_add_payload(fm_grower *grower, int32_t id, int64_t length) {
    fm_draft *draft = &grower->draft;
    int64_t end = draft->payload_count + length;
    if (end > grower->payload_room) {
        if (!reserve(&draft->payloads, end, sizeof(double))) return NULL;
        grower->payload_room = 2 * end;
    }
    draft->nodes[id].payload = draft->payload_count, draft->nodes[id].payload_length = length,
    draft->payload_count = end;
    return draft->payloads + end - length;
}

bool fm_reserve_bud(fm_grower *grower) {
    if (grower->bud_count < grower->bud_room) return true;
    if (!reserve(&grower->buds, grower->bud_count + 16, sizeof(fm_bud))) return false;
    grower->bud_room = 2 * (grower->bud_count + 16);
    return true;
}
