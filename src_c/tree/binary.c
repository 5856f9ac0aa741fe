/* CART's splitter: the best of some features' splits in two, and the parting of the rows in place. */
#include "tree/grower.h"

static fm_split split_on(const fm_grower *grower, int32_t feature, double to_beat, const fm_bench *bench) {
    const fm_tree_task *task = grower->node.task;
    if (task->table->columns[feature].categorical) return fm_find_subset(grower, feature, bench, NULL, NULL);
    return task->settings.splitter == FM_RANDOM_CUT ? fm_find_random_cut(grower, feature, bench)
                                                    : fm_find_cut(grower, feature, to_beat, bench);
}

/* Features from `first` to `end`, in groups of about one size. */
typedef struct {
    fm_grower *grower;
    int64_t first, end, size;
    double to_beat;
} drawing;

/* Sparse columns are many and short, so finding them takes longer than reading them. GCC would drop a call to it. */
static inline __attribute__((always_inline)) void fetch_columns(const drawing *job, int64_t place) {
    const fm_column *columns = job->grower->node.task->table->columns;
    const fm_column *later = &columns[job->grower->features[fm_min(job->end - 1, place + 2 * FM_GROUP)]];
    __builtin_prefetch(later), __builtin_prefetch(&later->zero_rank);
    __builtin_prefetch(columns[job->grower->features[fm_min(job->end - 1, place + FM_GROUP)]].sorted);
}

static fm_status try_group(void *state, int64_t group, int worker) {
    const drawing *job = state;
    fm_grower *grower = job->grower;
    const fm_bench *bench = &grower->benches[worker];
    fm_split *surveyed[FM_GROUP];
    int64_t count = 0, first = job->first + group * job->size;
    for (int64_t place = first; place < fm_min(job->end, first + job->size); place++) {
        if (grower->node.owners) fetch_columns(job, place);
        int32_t feature = grower->features[place];
        const fm_column *column = &grower->node.task->table->columns[feature];
        if (bench->survey && !column->categorical && !fm_is_sparse_column(column))
            *(surveyed[count++] = &grower->splits[place]) = (fm_split){-1, NAN, feature, .is_constant = true};
        else
            grower->splits[place] = split_on(grower, feature, job->to_beat, bench);
    }
    if (count) fm_survey_cuts(&grower->node, bench, surveyed, count, job->to_beat);
    return FM_OK;
}

static void exchange(int32_t *features, int64_t i, int64_t j) {
    int32_t feature = features[i];
    features[i] = features[j], features[j] = feature;
}

/* Constant features join those at the front. Threads change nothing but the time. */
static fm_status try_features(fm_grower *grower, fm_bud *bud, int64_t first, int64_t end) {
    const fm_growing_node *node = &grower->node;
    int64_t groups = fm_ceil_divide(end - first, FM_GROUP);
    drawing job = {grower, first, end, groups > 1 ? fm_ceil_divide(end - first, groups) : FM_GROUP, -1};
    bool shared = fm_is_large(node, end - first);
    if (shared) FM_TRY(fm_parallel_for(grower->context, grower->workers, groups, try_group, &job));
    double tolerance = fm_tolerance(node), to_beat = bud->split.gain < 0 ? -DBL_MIN : bud->split.gain + tolerance;
    int64_t winner = -1;
    for (int64_t group = 0; group < groups && to_beat < node->ceiling; group++) {
        job.to_beat = to_beat;
        if (!shared) try_group(&job, group, 0);
        for (int64_t place = first + group * job.size; place < fm_min(end, first + (group + 1) * job.size); place++) {
            const fm_split *split = &grower->splits[place];
            if (split->is_constant) exchange(grower->features, place, bud->constants++);
            winner = split->gain > to_beat ? place : winner;
            to_beat = split->gain > to_beat ? split->gain + tolerance : to_beat;
        }
    }
    if (winner >= 0) bud->split = grower->splits[winner];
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

typedef enum { CUT_BYTES, CUT_WORDS, CATEGORIES } parting;

/* Returns how many take the first branch. Both sides stay in order. */
static inline __attribute__((always_inline)) int64_t part_as(parting way, fm_grower *grower, const fm_bud *bud,
                                                             const uint32_t *words) {
    const fm_column *column = &grower->node.task->table->columns[bud->split.feature];
    fm_draft_node *parent = &grower->draft.nodes[bud->id];
    bool gaps_second = bud->split.kind == FM_CUT || bud->split.kind == FM_SUBSET;
    /* Counting round from the cut leaves one comparison, even if gaps go first, and makes its neighbours the extremes.
     */
    uint32_t next = bud->split.rank + 1, others = column->distinct - next + gaps_second, above = UINT32_MAX, below = 0;
    const uint8_t *bytes = column->bytes;
    int32_t *rows = bud->rows, *restrict later = grower->branches;
    int64_t count = bud->count, seconds = 0;
    for (int64_t i = 0; i < count; i++) {
        int32_t row = rows[i];
        uint32_t rank = way == CUT_BYTES || (way == CATEGORIES && !words) ? bytes[row] : words[row], past = rank - next;
        above = past < above ? past : above, below = past > below ? past : below;
        rows[i - seconds] = later[seconds] = row;
        seconds += way != CATEGORIES ? past < others
                                     : (fm_find_code(grower->draft.payloads + parent->payload, parent->payload_length,
                                                     rank) == parent->payload_length) == gaps_second;
    }
    memcpy(rows + count - seconds, later, (size_t)seconds * sizeof *rows);
    if (way != CATEGORIES && isnan(parent->threshold))
        parent->threshold = fm_threshold(column, below + next, above + next);
    return count - seconds;
}

static int64_t part_rows(fm_grower *grower, const fm_bud *bud) {
    grower->node.rows = bud->rows, grower->node.count = bud->count;
    const uint32_t *words =
        fm_words_of(&grower->node, &grower->node.task->table->columns[bud->split.feature], grower->benches);
    return !fm_is_cut(bud->split.kind) ? part_as(CATEGORIES, grower, bud, words)
           : words                     ? part_as(CUT_WORDS, grower, bud, words)
                                       : part_as(CUT_BYTES, grower, bud, NULL);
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

    fm_bud children[2] = {*bud, *bud};
    children[0].count = firsts, children[0].id = parent->first_child;
    children[1].count = seconds, children[1].id = parent->first_child + 1, children[1].rows += firsts;
    if (settings->monotonic && settings->monotonic[bud->split.feature])
        bound_children(grower, settings->monotonic[bud->split.feature], children);
    FM_TRY(fm_add_bud(grower, children[1]));
    return fm_add_bud(grower, children[0]);
}

const fm_splitter_steps fm_binary_splitter = {find, divide};
