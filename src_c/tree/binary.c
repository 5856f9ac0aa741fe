/* CART's splitter: the best of some features' splits in two, and the parting of the rows in place. */
#include "tree/grower.h"

static fm_split split_on(const fm_grower *grower, int32_t feature, double to_beat, const fm_bench *bench) {
    const fm_tree_task *task = grower->node.task;
    if (task->table->columns[feature].categorical) return fm_find_subset(grower, feature, bench, NULL, NULL);
    return task->settings.splitter == FM_RANDOM_CUT ? fm_find_random_cut(grower, feature, bench)
                                                    : fm_find_cut(grower, feature, to_beat, bench);
}

typedef struct {
    fm_grower *grower;
    const fm_bud *bud;
    int64_t first; /* of the features */
} shared_node;

static fm_status try_feature(void *state, int64_t task, int worker) {
    const shared_node *job = state;
    fm_grower *grower = job->grower;
    int64_t place = job->first + task;
    grower->splits[place] = split_on(grower, grower->features[place], -1, &grower->benches[worker]);
    return FM_OK;
}

static void exchange(int32_t *features, int64_t i, int64_t j) {
    int32_t feature = features[i];
    features[i] = features[j], features[j] = feature;
}

/* Tries the features from `first` to `end`. Constant ones join those at the front. Threads change nothing but the time.
 */
static fm_status try_features(fm_grower *grower, fm_bud *bud, int64_t first, int64_t end) {
    const fm_growing_node *node = &grower->node;
    bool shared = fm_is_large(node, end - first);
    if (shared)
        FM_TRY(fm_parallel_for(grower->context, grower->workers, end - first, try_feature,
                               &(shared_node){grower, bud, .first = first}));
    for (int64_t place = first; place < end && bud->split.gain < node->ceiling - fm_tolerance(node); place++) {
        double to_beat = bud->split.gain + fm_tolerance(node);
        fm_split split =
            shared ? grower->splits[place] : split_on(grower, grower->features[place], to_beat, grower->benches);
        if (split.is_constant) exchange(grower->features, place, bud->constants++);
        if (split.gain >= 0 && split.gain > to_beat) bud->split = split;
    }
    return FM_OK;
}

static fm_status keep_subset(fm_grower *grower, const fm_bud *bud) {
    int64_t most = fm_min(bud->count, grower->node.task->table->columns[bud->split.feature].distinct), length = 0;
    double *codes = fm_add_payload(grower, bud->id, most);
    if (!codes) return FM_NO_MEMORY;
    fm_find_subset(grower, bud->split.feature, grower->benches, codes, &length);
    grower->draft.nodes[bud->id].payload_length = length, grower->draft.payload_count -= most - length;
    return FM_OK;
}

/* As in scikit-learn, constant features count among those drawn, but more are drawn until one is not. */
static fm_status find(fm_grower *grower, fm_bud *bud) {
    const fm_tree_task *task = grower->node.task;
    fm_random random = fm_random_stream(grower->seed, (uint64_t)bud->id);
    int64_t count = task->shape.features, wanted = task->settings.max_features, first = bud->constants, end = first;
    int64_t undrawn_constants = wanted < count ? first : 0;
    for (; end < count && bud->constants == end; first = end, wanted = 1) {
        for (; end < count && (wanted > 0 || end == first); wanted--) {
            int64_t drawn = fm_random_below(&random, count - end + undrawn_constants) - undrawn_constants;
            drawn < 0 ? (void)undrawn_constants-- : (void)(exchange(grower->features, end, end + drawn), end++);
        }
        FM_TRY(try_features(grower, bud, first, end));
    }
    return bud->split.gain >= 0 && !fm_is_cut(bud->split.kind) ? keep_subset(grower, bud) : FM_OK;
}

/* Returns how many take the first branch. Both sides stay in order. */
static int64_t part_rows(fm_grower *grower, const fm_bud *bud) {
    const fm_column *column = &grower->node.task->table->columns[bud->split.feature];
    const fm_draft_node *parent = &grower->draft.nodes[bud->id];
    fm_ranked *entries = grower->benches->entries;
    grower->node.rows = bud->rows, grower->node.count = bud->count;
    fm_gather_ranks(&grower->node, column, grower->benches, entries);
    bool gaps_second = bud->split.kind == FM_CUT || bud->split.kind == FM_SUBSET, is_cut = fm_is_cut(bud->split.kind);
    /* Counting round from the gaps' rank, where they go first, leaves one comparison. */
    uint32_t last = bud->split.rank, others = column->distinct - last - !gaps_second;
    int32_t *firsts = bud->rows, *seconds = grower->branches;
    uint8_t *goes_second = grower->goes_second;
    for (int64_t i = 0, count = bud->count; i < count; i++) {
        uint32_t rank = fm_key_of(entries[i]), row = fm_number_of(entries[i]);
        bool second = is_cut ? rank - last - 1 < others
                             : (fm_find_code(grower->draft.payloads + parent->payload, parent->payload_length, rank) ==
                                parent->payload_length) == gaps_second;
        *firsts = *seconds = (int32_t)row, goes_second[row] = second;
        firsts += !second, seconds += second;
    }
    memcpy(firsts, grower->branches, (size_t)(seconds - grower->branches) * sizeof *firsts);
    return firsts - bud->rows;
}

static fm_status part_list(void *state, int64_t task, int worker) {
    const shared_node *job = state;
    const fm_grower *grower = job->grower;
    fm_ranked *list = (fm_ranked *)fm_list_of(grower, grower->features[job->first + task]),
              *spare = grower->benches[worker].spare;
    const uint8_t *goes_second = grower->goes_second;
    int64_t firsts = 0, seconds = 0;
    for (int64_t i = 0, count = list ? job->bud->count : 0; i < count; i++) {
        fm_ranked entry = list[firsts] = spare[seconds] = list[i];
        seconds += goes_second[fm_number_of(entry)], firsts = i + 1 - seconds;
    }
    for (int64_t i = 0; i < seconds; i++) list[firsts + i] = spare[i];
    return FM_OK;
}

static fm_status part_lists(fm_grower *grower, const fm_bud *bud) {
    shared_node job = {grower, bud, .first = bud->constants};
    int64_t count = grower->node.task->shape.features - bud->constants;
    if (fm_is_large(&grower->node, count))
        return fm_parallel_for(grower->context, grower->workers, count, part_list, &job);
    for (int64_t task = 0; task < count; task++) part_list(&job, task, 0);
    return FM_OK;
}

/* The two sides keep to either side of the point halfway between their values. */
static void bound_children(fm_grower *grower, int direction, fm_bud children[2]) {
    int64_t width = fm_value_count(grower->node.task->shape);
    double middle = 0;
    for (int side = 0; side < 2; side++) {
        double *values = grower->draft.values + children[side].id * width;
        fm_open_bud(grower, &children[side], values);
        middle += values[width - 1] / 2;
    }
    children[direction < 0].high = children[direction > 0].low = middle;
}

static fm_status divide(fm_grower *grower, const fm_bud *bud) {
    const fm_tree_settings *settings = &grower->node.task->settings;
    int64_t firsts = part_rows(grower, bud), seconds = bud->count - firsts;
    if (!fm_add_children(grower, bud->id, 2)) return FM_NO_MEMORY;
    fm_draft_node *parent = &grower->draft.nodes[bud->id];
    if (!bud->split.met_gaps && firsts > seconds) parent->kind = FM_CUT_GAPS_FIRST;
    if (grower->has_lists && bud->depth + 1 < settings->max_depth && fm_max(firsts, seconds) >= settings->min_split)
        FM_TRY(part_lists(grower, bud));

    fm_bud children[2] = {*bud, *bud};
    children[0].count = firsts, children[0].id = parent->first_child;
    children[1].count = seconds, children[1].id = parent->first_child + 1, children[1].rows += firsts;
    if (settings->monotonic && settings->monotonic[bud->split.feature])
        bound_children(grower, settings->monotonic[bud->split.feature], children);
    FM_TRY(fm_add_bud(grower, children[1]));
    return fm_add_bud(grower, children[0]);
}

const fm_splitter_steps fm_binary_splitter = {find, divide};
