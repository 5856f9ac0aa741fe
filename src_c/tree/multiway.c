/* The splitters whose nodes have any number of branches: ID3's and C4.5's, and the caller's own. */
#include <stdlib.h>

#include "tree/grower.h"

static double information(double weight, double whole) {
    return weight > 0 ? -weight / whole * log2(weight / whole) : 0;
}

/* `known` is the node without the rows that have gaps. */
static void score_categories(const fm_growing_node *known, fm_ordered bins, const fm_bench *bench, fm_split *split,
                             fm_column_score *score) {
    double purity = 0;
    int64_t heavy = 0;
    for (int64_t i = 0; i < bins.known; i++) {
        const double *sums = fm_bin(known, bench, bins.entries[i]);
        purity += fm_purity(known, sums), heavy += sums[FM_SUM_WEIGHT] >= known->min_weight;
        score->split_information += information(sums[FM_SUM_WEIGHT], known->weight);
    }
    if (heavy >= 2) split->gain = fm_larger(0, purity - known->base), split->kind = FM_EACH_VALUE;
}

static void score_cut(const fm_growing_node *known, const fm_column *column, fm_ordered ordered, const fm_bench *bench,
                      fm_split *split, fm_column_score *score) {
    ordered.count = ordered.known;
    if ((split->gain = fm_scan(known, ordered, 0, bench)) < 0) return;
    int64_t last = fm_first_best(known, bench, split->gain);
    split->kind = FM_SPREAD_CUT, split->rank = fm_key_of(ordered.entries[last]);
    split->threshold = fm_threshold(column, split->rank, fm_key_of(ordered.entries[last + 1]));
    fm_clear(bench->left, fm_sum_count(known));
    fm_add_entries(known, ordered, 0, last + 1, bench, bench->left);
    double first = bench->left[FM_SUM_WEIGHT];
    score->split_information +=
        information(first, known->weight) + information(known->totals[FM_SUM_WEIGHT] - first, known->weight);
}

/* The gain is that among the rows that have a value. For the split's information, the gaps are one more branch. */
static fm_status score_feature(void *state, int64_t feature, int worker) {
    fm_grower *grower = state;
    const fm_bench *bench = &grower->benches[worker];
    fm_growing_node known = grower->node;
    const fm_column *column = &known.task->table->columns[feature];
    fm_ordered ordered = fm_put_in_order(&known, column, bench);
    fm_split split = {-1, NAN, .feature = (int32_t)feature};
    fm_column_score score = {0};
    if (ordered.known > 1) {
        fm_clear(known.totals = bench->known_totals, fm_sum_count(&known));
        fm_add_entries(&known, ordered, 0, ordered.known, bench, known.totals);
        known.base = fm_purity(&known, known.totals);
        if (ordered.known < ordered.count)
            score.split_information = information(known.weight - known.totals[FM_SUM_WEIGHT], known.weight);
        column->categorical ? score_categories(&known, ordered, bench, &split, &score)
                            : score_cut(&known, column, ordered, bench, &split, &score);
    }
    fm_release(&known, ordered, bench);
    score.gain = fm_larger(0, split.gain) * known.unit / known.weight, score.threshold = split.threshold;
    grower->splits[feature] = split, grower->scores[feature] = score;
    return FM_OK;
}

static fm_status score_features(fm_grower *grower) {
    int64_t count = grower->node.task->shape.features;
    if (fm_is_large(&grower->node, count))
        return fm_parallel_for(grower->context, grower->workers, count, score_feature, grower);
    for (int64_t feature = 0; feature < count; feature++) score_feature(grower, feature, 0);
    return FM_OK;
}

/* C4.5 takes the best ratio among the gains that are at least their mean. A tie goes to the earlier column. */
static fm_status find(fm_grower *grower, fm_bud *bud) {
    FM_TRY(score_features(grower));
    int64_t count = grower->node.task->shape.features, candidates = 0;
    bool by_ratio = grower->node.task->settings.splitter == FM_BEST_RATIO;
    double total = 0, best = -1, tolerance = fm_tolerance(&grower->node);
    for (int64_t j = 0; j < count; j++)
        if (grower->splits[j].gain >= 0) total += grower->splits[j].gain, candidates++;
    for (int64_t j = 0; j < count; j++) {
        double gain = grower->splits[j].gain, merit = by_ratio ? gain / grower->scores[j].split_information : gain;
        if (gain >= 0 && !(by_ratio && gain < total / (double)candidates - tolerance) && merit > best + tolerance)
            best = merit, bud->split = grower->splits[j];
    }
    return FM_OK;
}

/* Gives each branch its rows, and a share of those whose branch is -1. They stay in order. */
static fm_status hand_out(fm_grower *grower, const fm_bud *bud, int64_t count) {
    const int32_t *branches = grower->branches;
    int64_t gaps = 0, first_id = grower->draft.nodes[bud->id].first_child;
    fm_bud *children = calloc((size_t)count, sizeof *children);
    if (!children) return FM_NO_MEMORY;
    double *weights = grower->benches->gains, known = 0;
    fm_clear(weights, count);
    for (int64_t i = 0; i < bud->count; i++) {
        double weight = grower->node.samples[bud->rows[i]].weight;
        branches[i] < 0 ? (void)gaps++
                        : (void)(children[branches[i]].count++, weights[branches[i]] += weight, known += weight);
    }
    fm_status status = FM_OK;
    for (int64_t b = 0; b < count && status == FM_OK; b++) {
        size_t room = (size_t)(children[b].count + gaps);
        double *shares = malloc(room * (sizeof *shares + sizeof *bud->rows));
        children[b] = (fm_bud){(int32_t *)(shares + room), shares, .depth = bud->depth, .id = (int32_t)(first_id + b)};
        if (!shares) status = FM_NO_MEMORY;
    }
    for (int64_t i = 0; i < bud->count && status == FM_OK; i++)
        for (int64_t b = fm_max(0, branches[i]); b < (branches[i] < 0 ? count : branches[i] + 1); b++) {
            double weight = grower->node.samples[bud->rows[i]].weight;
            children[b].rows[children[b].count] = bud->rows[i];
            children[b].shares[children[b].count++] = branches[i] < 0 ? weight * (weights[b] / known) : weight;
        }
    for (int64_t b = count - 1; b >= 0; b--)
        if (status != FM_OK || (status = fm_add_bud(grower, children[b])) != FM_OK) free(children[b].shares);
    free(children);
    return status;
}

/* The categories that no row here has share one last branch, which is a leaf like its parent. */
static fm_status divide_by_value(fm_grower *grower, const fm_bud *bud, const fm_column *column) {
    const fm_bench *bench = grower->benches;
    fm_ordered bins = fm_put_in_order(&grower->node, column, bench);
    int64_t count = bins.known, width = fm_value_count(grower->node.task->shape);
    double *codes = fm_add_payload(grower, bud->id, count);
    for (int64_t b = 0; codes && b < count; b++) codes[b] = fm_key_of(bins.entries[b]);
    fm_release(&grower->node, bins, bench);
    if (!codes || !fm_add_children(grower, bud->id, count + (count < column->distinct))) return FM_NO_MEMORY;
    double *values = grower->draft.values;
    if (count < column->distinct)
        memcpy(values + (grower->draft.count - 1) * width, values + bud->id * width, (size_t)width * sizeof *values);
    fm_gather_ranks(&grower->node, column, bench, bench->entries);
    for (int64_t i = 0; i < bud->count; i++) {
        int64_t branch = fm_find_code(codes, count, fm_key_of(bench->entries[i]));
        grower->branches[i] = branch == count ? -1 : (int32_t)branch;
    }
    return hand_out(grower, bud, count);
}

static fm_status divide_with_threshold(fm_grower *grower, const fm_bud *bud, int64_t branches) {
    double *payload = fm_add_payload(grower, bud->id, 1);
    if (!payload || !fm_add_children(grower, bud->id, branches)) return FM_NO_MEMORY;
    *payload = bud->split.threshold;
    return hand_out(grower, bud, branches);
}

static fm_status divide(fm_grower *grower, const fm_bud *bud) {
    const fm_column *column = &grower->node.task->table->columns[bud->split.feature];
    if (column->categorical) return divide_by_value(grower, bud, column);
    fm_gather_ranks(&grower->node, column, grower->benches, grower->benches->entries);
    for (int64_t i = 0; i < bud->count; i++) {
        uint32_t rank = fm_key_of(grower->benches->entries[i]);
        grower->branches[i] = rank == column->distinct ? -1 : rank > bud->split.rank;
    }
    return divide_with_threshold(grower, bud, 2);
}

const fm_splitter_steps fm_multiway_splitter = {find, divide};

/* The split's rank holds the number of branches. */
static fm_status ask_caller(fm_grower *grower, fm_bud *bud) {
    const fm_tree_settings *settings = &grower->node.task->settings;
    fm_set_float_mode(grower->context->caller_float_mode);
    int branches = settings->make_test(settings->maker_state, bud->rows, bud->count, grower->branches);
    fm_flush_denormals();
    if (branches > 1)
        bud->split =
            (fm_split){grower->node.ceiling, (double)grower->tests_made++, .kind = FM_CUSTOM_TEST, (uint32_t)branches};
    return branches < 0 ? FM_CANCELLED : FM_OK;
}

static fm_status divide_as_told(fm_grower *grower, const fm_bud *bud) {
    return divide_with_threshold(grower, bud, bud->split.rank);
}

const fm_splitter_steps fm_callers_splitter = {ask_caller, divide_as_told};

fm_status fm_score_columns(fm_context *context, const fm_tree_task *task, fm_column_score *scores, double *impurity) {
    fm_grower grower;
    fm_status status = fm_open_grower(&grower, context, task, fm_plan_workers(context, fm_tree_work(task)));
    if (status == FM_OK) {
        fm_bud root = fm_plant(&grower, task->weights, 0);
        fm_open_bud(&grower, &root, grower.draft.values);
        grower.scores = scores, *impurity = grower.node.impurity;
        for (int64_t j = 0; j < task->shape.features; j++) scores[j] = (fm_column_score){.threshold = NAN};
        if (grower.node.ceiling > 0) status = score_features(&grower);
    }
    fm_close_grower(&grower);
    return status;
}
