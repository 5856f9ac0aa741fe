#include "tree/walk.h"

#include <math.h>

#include "product/product.h"

fm_walkers fm_open_walkers(const fm_matrix *X, int64_t room, fm_arena *arena) {
    /* An odd number of cache lines spreads one feature's values over the cache. */
    int64_t line = FM_ALIGNMENT / sizeof(double), stride = (fm_ceil_divide(X->columns + 1, line) | 1) * line;
    double *memory = FM_TAKE(arena, double, line + room * stride);
    fm_walkers walkers = {memory ? memory + line : NULL, FM_TAKE(arena, double, X->columns),
                          FM_TAKE(arena, int32_t, X->columns), .stride = stride};
    if (memory && fm_matrix_is_sparse(X)) fm_clear(walkers.values, room * stride);
    return walkers;
}

/* Writes the walkers' stored values, or zeros in their places. */
static void scatter(const fm_walkers *walkers, const fm_matrix *X, bool clears, bool *infinite, bool *has_gaps) {
    for (int64_t i = 0; i < walkers->count; i++) {
        const double *values = fm_matrix_row_values(X, walkers->first + i, walkers->scratch);
        fm_matrix_row_columns(X, walkers->first + i, walkers->features);
        for (int64_t k = 0, length = fm_matrix_row_length(X, walkers->first + i); k < length; k++) {
            walkers->values[i * walkers->stride + walkers->features[k]] = clears ? 0 : values[k];
            *infinite |= isinf(values[k]), *has_gaps |= isnan(values[k]);
        }
    }
}

fm_status fm_read_walkers(fm_walkers *walkers, const fm_matrix *X, int64_t first, int64_t count) {
    bool sparse = fm_matrix_is_sparse(X), infinite = false;
    if (sparse) scatter(walkers, X, true, &infinite, &walkers->has_gaps);
    walkers->first = first, walkers->count = count, walkers->has_gaps = false;
    if (sparse) scatter(walkers, X, false, &infinite, &walkers->has_gaps);
    for (int64_t done = 0; !sparse && done < count; done += FM_MAX_ROWS) {
        fm_grid out = {walkers->values + done * walkers->stride, fm_min(FM_MAX_ROWS, count - done), X->columns,
                       walkers->stride};
        FM_TRY(fm_read_run_with_gaps(X, first + done, out, walkers->scratch, &walkers->has_gaps));
    }
    for (int64_t i = 0; i < count; i++) walkers->values[i * walkers->stride - 1] = INFINITY;
    return infinite ? FM_NOT_FINITE : FM_OK;
}

void fm_look_up_codes(fm_walkers *walkers, const fm_forest *forest) {
    for (int64_t j = 0; j < forest->shape.features; j++) {
        int64_t first = forest->category_starts[j], count = forest->category_starts[j + 1] - first;
        for (int64_t i = 0; count && i < walkers->count; i++) {
            double *value = walkers->values + i * walkers->stride + j;
            int64_t code = fm_find_code(forest->categories + first, count, *value);
            *value = code < count ? (double)code : NAN, walkers->has_gaps |= code == count;
        }
    }
}

#define FOR_EACH_WALK _Pragma("GCC unroll 16") for (int w = 0; w < FM_WALKS; w++)

/* No branch depends on a row, until all of them are at their leaves. */
static inline __attribute__((always_inline)) void walk_in_step(const fm_tree *const *trees, const double *const *rows,
                                                               bool has_gaps, const fm_tree_node **leaves) {
    const fm_tree_node *nodes[FM_WALKS];
    FOR_EACH_WALK nodes[w] = trees[w]->nodes;
    for (int64_t all_skips = 0; all_skips >= 0;) {
        all_skips = -1;
        FOR_EACH_WALK {
            double x = rows[w][nodes[w]->feature];
            int64_t second = !(x <= nodes[w]->value), skip = nodes[w]->skip;
            if (has_gaps) second &= (x == x) | (trees[w]->kinds[nodes[w] - trees[w]->nodes] != FM_CUT_GAPS_FIRST);
            all_skips &= skip, nodes[w] += 1 + (skip & -second);
        }
    }
    FOR_EACH_WALK leaves[w] = nodes[w];
}

void fm_walk_in_step(const fm_tree *const trees[FM_WALKS], const double *const rows[FM_WALKS], bool has_gaps,
                     const fm_tree_node *leaves[FM_WALKS]) {
    has_gaps ? walk_in_step(trees, rows, true, leaves) : walk_in_step(trees, rows, false, leaves);
}

static double sum_of_terms(const double *term, int64_t length, const double *row) {
    double sum = 0;
    for (const double *end = term + length; term < end; term += FM_TERM_SIZE) {
        double x = row[(int64_t)term[FM_TERM_FEATURE]];
        if (!isnan(x))
            sum +=
                term[FM_TERM_WEIGHT] * ((term[FM_TERM_CODE] < 0 ? x : x == term[FM_TERM_CODE]) - term[FM_TERM_CENTRE]);
    }
    return sum;
}

enum { EVERY_BRANCH = -1, NO_BRANCH = -2 };

static int64_t choose_branch(const fm_tree *tree, int64_t node, const double *row) {
    int kind = tree->kinds[node];
    double x = row[tree->nodes[node].feature];
    if (kind == FM_NO_TEST || kind == FM_CUSTOM_TEST) return NO_BRANCH;
    if (fm_is_cut(kind)) return isnan(x) ? kind == FM_CUT : x > tree->nodes[node].value;
    const double *record = fm_record_of(tree, node), *payload = fm_payload_of(record);
    int64_t length = (int64_t)record[FM_RECORD_LENGTH];
    if (kind == FM_LINEAR_TEST) return sum_of_terms(payload + 1, length - 1, row) > *payload;
    if (kind == FM_SPREAD_CUT) return isnan(x) ? EVERY_BRANCH : x > *payload;
    int64_t place = fm_find_code(payload, length, x);
    if (kind == FM_EACH_VALUE) return isnan(x) || place == fm_count_branches(tree, node) ? EVERY_BRANCH : place;
    return (place == length) == (kind == FM_SUBSET);
}

fm_visit fm_next_visit(fm_tree_walk *walk) {
    fm_visit visit = walk->waiting[--walk->count];
    int64_t branch = choose_branch(walk->tree, visit.node, walk->row);
    if (branch >= 0)
        walk->waiting[walk->count++] = (fm_visit){0, fm_child_of(walk->tree, visit.node, branch), visit.share};
    if (branch != EVERY_BRANCH) return visit;
    int64_t branches = fm_count_branches(walk->tree, visit.node);
    const double *shares = fm_record_of(walk->tree, visit.node) + FM_RECORD_CHILDREN + branches;
    for (branch = branches - 1; branch >= 0; branch--)
        if (shares[branch] > 0)
            walk->waiting[walk->count++] =
                (fm_visit){0, fm_child_of(walk->tree, visit.node, branch), visit.share * shares[branch]};
    return visit;
}

fm_status fm_trace_rows(fm_context *context, const fm_forest *forest, const fm_matrix *X, fm_visit *visits,
                        int64_t *count) {
    fm_arena arena = {0};
    fm_walkers walkers = fm_open_walkers(X, 1, &arena);
    fm_visit *waiting = FM_TAKE(&arena, fm_visit, forest->branching);
    fm_status status = arena.failed ? FM_NO_MEMORY : FM_OK;
    int64_t room = *count;
    *count = 0;
    for (int64_t row = 0; row < X->rows && status == FM_OK; row++) {
        if ((status = fm_read_walkers(&walkers, X, row, 1)) != FM_OK) break;
        for (fm_tree_walk walk = fm_start_walk(forest->trees, walkers.values, waiting); walk.count; ++*count) {
            fm_visit visit = fm_next_visit(&walk);
            if (*count < room) visits[*count] = (fm_visit){row, visit.node, visit.share};
        }
        status = fm_poll(context);
    }
    fm_arena_free(&arena);
    return status;
}
