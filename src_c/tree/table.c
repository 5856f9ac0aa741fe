/* Ranks each column once. Growing then compares small integers, and no tolerance decides that two values are equal. */
#include "tree/table.h"

#include <math.h>

enum {
    COLUMNS_AT_ONCE = 8, /* a cache line of each row */
    SPARSE_SHARE = 8,    /* a column that stores more than one row in so many is made dense */
    HASH_BITS = 11,
    RANKING_WORK = 300, /* for each value, in multiply-adds */
};

typedef struct {
    fm_table *table;
    const fm_matrix *matrix;
    const uint8_t *categorical;
    int64_t max_bins;
    fm_arena *kept, *scratch; /* for each worker */
} ranking;

/* A column's values on their way to ranks. */
typedef struct {
    const double *values;
    int64_t count;
    fm_ranked *entries, *spare;
    double *lows, *highs;
    uint32_t distinct;
} sorter;

/* Gives sorted entries their ranks. A rank takes at least `least` of them. */
static void assign_ranks(sorter *s, bool categorical, int64_t least) {
    int64_t i = 0;
    s->distinct = 0;
    for (int64_t opened = 0; i < s->count && !isnan(s->values[fm_number_of(s->entries[i])]); i++) {
        double value = s->values[fm_number_of(s->entries[i])];
        if (categorical)
            s->distinct = (uint32_t)value + 1;
        else if (i == 0 || (value != s->highs[s->distinct - 1] && i - opened >= least))
            s->lows[s->distinct++] = value, opened = i;
        if (!categorical) s->highs[s->distinct - 1] = value;
        s->entries[i] = fm_rank(s->distinct - 1, fm_number_of(s->entries[i]));
    }
    for (; i < s->count; i++) s->entries[i] = fm_rank(s->distinct, fm_number_of(s->entries[i]));
}

static void rank_values(sorter *s, bool categorical, int64_t max_bins) {
    for (int64_t i = 0; i < s->count; i++) s->entries[i] = fm_rank(0, i);
    fm_sort_by_value(s->values, 1, s->entries, s->count, s->spare);
    assign_ranks(s, categorical, 1);
    if (max_bins && !categorical && s->distinct > max_bins) assign_ranks(s, false, fm_ceil_divide(s->count, max_bins));
}

/* Numbers each value as it first comes, without sorting. Returns how many there are, or 0 if they are too many. */
static int64_t number_few_values(const double *values, int64_t count, double *found, uint8_t *numbers) {
    uint64_t keys[FM_TABLE_BINS + 1];
    uint8_t slots[1 << HASH_BITS] = {0}, distinct = 0;
    for (int64_t i = 0; i < count; i++) {
        uint64_t bits;
        memcpy(&bits, &values[i], sizeof bits);
        uint64_t slot = (bits ^ bits >> 32) * FM_RANDOM_STEP >> (64 - HASH_BITS);
        while (slots[slot] && keys[slots[slot]] != bits) slot = (slot + 1) % (1 << HASH_BITS);
        if (!slots[slot]) {
            if (distinct == FM_TABLE_BINS) return 0;
            found[distinct] = values[i], keys[slots[slot] = ++distinct] = bits;
        }
        numbers[i] = slots[slot] - 1;
    }
    return distinct;
}

static const void *kept_copy(fm_arena *kept, const void *values, int64_t count) {
    void *copy = FM_TAKE(kept, uint64_t, count);
    return copy ? memcpy(copy, values, (size_t)count * sizeof(uint64_t)) : NULL;
}

static void keep_values(const sorter *s, bool binned, fm_column *column, fm_arena *kept) {
    column->distinct = s->distinct;
    if (column->categorical) return;
    column->lows = kept_copy(kept, s->lows, s->distinct);
    column->highs = binned ? kept_copy(kept, s->highs, s->distinct) : column->lows;
}

/* Of about equal numbers of rows. A rank goes by the middle of its run, so a common value has a bin to itself. */
static void keep_bins(const sorter *s, fm_column *column, uint8_t *bytes, fm_arena *kept) {
    uint32_t *words = FM_TAKE(kept, uint32_t, s->count), *starts = FM_TAKE(kept, uint32_t, FM_TABLE_BINS + 1);
    if (kept->failed) return;
    double scale = FM_TABLE_BINS / (2.0 * (double)s->count);
    int64_t started = 0;
    for (int64_t first = 0, end; first < s->count; first = end) {
        uint32_t rank = fm_key_of(s->entries[first]);
        for (end = first + 1; end < s->count && fm_key_of(s->entries[end]) == rank;) end++;
        int64_t bin = rank == s->distinct ? FM_TABLE_BINS : (int64_t)((double)(first + end) * scale);
        while (started <= bin) starts[started++] = rank;
        for (int64_t i = first; i < end; i++)
            words[fm_number_of(s->entries[i])] = rank, bytes[fm_number_of(s->entries[i])] = (uint8_t)bin;
    }
    while (started <= FM_TABLE_BINS) starts[started++] = s->distinct;
    column->words = words, column->bin_starts = starts, column->bins = FM_TABLE_BINS;
}

static void keep_dense(const ranking *job, sorter s, uint8_t *numbers, fm_column *column, fm_arena *kept) {
    double found[FM_TABLE_BINS];
    uint8_t *bytes = FM_TAKE(kept, uint8_t, s.count), *ranks = (uint8_t *)s.spare;
    if (!(column->bytes = bytes)) return;
    int64_t rows = s.count, few = number_few_values(s.values, rows, found, numbers);
    for (int64_t i = 0; i < few && column->categorical; i++) few *= !(found[i] >= FM_TABLE_BINS);
    if (few > job->max_bins && job->max_bins) few = 0;
    if (few) s.values = found, s.count = few;
    rank_values(&s, column->categorical, job->max_bins);
    keep_values(&s, job->max_bins, column, kept);
    column->has_gaps = fm_key_of(s.entries[s.count - 1]) == s.distinct;
    if (s.distinct > FM_TABLE_BINS) {
        keep_bins(&s, column, bytes, kept);
        return;
    }
    for (int64_t i = 0; i < s.count; i++) ranks[fm_number_of(s.entries[i])] = (uint8_t)fm_key_of(s.entries[i]);
    for (int64_t row = 0; row < rows; row++) bytes[row] = ranks[few ? numbers[row] : row];
    column->bins = (uint8_t)s.distinct;
}

/* The last of the values is a zero, which stands for all that are not stored. */
static void keep_sparse(sorter s, const int32_t *rows, fm_column *column, fm_arena *kept) {
    rank_values(&s, column->categorical, 0);
    keep_values(&s, false, column, kept);
    for (int64_t i = 0; i < s.count; i++) {
        uint32_t number = fm_number_of(s.entries[i]), rank = fm_key_of(s.entries[i]);
        if (s.values[number] == 0)
            column->zero_rank = rank;
        else
            s.entries[column->stored++] = fm_rank(rank, rows[number]);
    }
    column->sorted = kept_copy(kept, s.entries, column->stored);
}

static bool has_infinity(const double *values, int64_t count) {
    bool found = false;
    for (int64_t i = 0; i < count; i++) found |= fabs(values[i]) == INFINITY;
    return found;
}

static fm_status rank_columns(void *state, int64_t task, int worker) {
    const ranking *job = state;
    fm_arena *scratch = &job->scratch[worker], *kept = &job->kept[worker];
    scratch->top = (fm_arena_mark){0};
    int64_t rows = job->table->rows, first = task * COLUMNS_AT_ONCE,
            count = fm_min(COLUMNS_AT_ONCE, job->table->count - first);
    double *values = FM_TAKE(scratch, double, count *rows);
    int32_t *numbers = FM_TAKE(scratch, int32_t, rows);
    sorter s = {.entries = FM_TAKE(scratch, fm_ranked, rows),
                FM_TAKE(scratch, fm_ranked, rows),
                FM_TAKE(scratch, double, rows),
                FM_TAKE(scratch, double, rows)};
    if (scratch->failed) return FM_NO_MEMORY;

    bool sparse = fm_matrix_is_sparse(job->matrix);
    fm_matrix part = *job->matrix;
    if (!sparse) part.values += first * part.value_stride;
    for (int64_t row = 0; !sparse && row < rows; row++) {
        double some[COLUMNS_AT_ONCE];
        fm_matrix_gather(&part, row, NULL, count, some);
        for (int64_t j = 0; j < count; j++) values[j * rows + row] = some[j];
    }
    for (int64_t j = first; j < first + count; j++, values += rows) {
        fm_column *column = &job->table->columns[j];
        *column = (fm_column){.categorical = job->categorical[j]};
        s.values = values, s.count = sparse ? fm_matrix_row_length(&part, j) : rows;
        bool stays_sparse = sparse && (s.count + 1) * SPARSE_SHARE <= rows;
        if (stays_sparse) {
            memmove(values, fm_matrix_row_values(&part, j, values), (size_t)s.count * sizeof *values);
            fm_matrix_row_columns(&part, j, numbers);
            values[s.count++] = 0;
        } else if (sparse) {
            fm_matrix_gather(&part, j, NULL, s.count = rows, values);
        }
        if (has_infinity(values, s.count)) return FM_NOT_FINITE;
        stays_sparse ? keep_sparse(s, numbers, column, kept) : keep_dense(job, s, (uint8_t *)numbers, column, kept);
    }
    return kept->failed ? FM_NO_MEMORY : FM_OK;
}

fm_status fm_table_new(fm_context *context, const fm_matrix *matrix, const uint8_t *categorical, int64_t max_bins,
                       fm_table **out) {
    fm_arena arena = {0}, passing = {0};
    fm_table *table = *out = FM_TAKE(&arena, fm_table, 1);
    if (!table) return FM_NO_MEMORY;
    bool sparse = fm_matrix_is_sparse(matrix);
    *table =
        (fm_table){arena, .rows = sparse ? matrix->columns : matrix->rows, sparse ? matrix->rows : matrix->columns};
    table->columns = FM_TAKE(&table->arena, fm_column, table->count);
    int workers = fm_plan_workers(context, RANKING_WORK * fm_matrix_stored(matrix));
    ranking job = {table,
                   matrix,
                   categorical,
                   max_bins,
                   fm_arena_spawn(&table->arena, workers),
                   fm_arena_spawn(&passing, workers)};
    fm_status status =
        table->arena.failed || passing.failed
            ? FM_NO_MEMORY
            : fm_parallel_for(context, workers, fm_ceil_divide(table->count, COLUMNS_AT_ONCE), rank_columns, &job);
    fm_arena_free(&passing);
    return status;
}

void fm_table_free(fm_table *table) {
    if (!table) return;
    fm_arena arena = table->arena; /* the table is inside it */
    fm_arena_free(&arena);
}
