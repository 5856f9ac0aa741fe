/* From the caller's samples to rows and panels. */
#include <string.h>

#include "covariance/leaf.h"

fm_points fm_points_select(const fm_evaluator *evaluator, const fm_points *points, const int64_t *positions,
                           int64_t first, int64_t count, fm_arena *arena) {
    int64_t *ids = FM_TAKE(arena, int64_t, count);
    fm_row *rows = points->rows ? FM_TAKE(arena, fm_row, evaluator->leaf_count * count) : NULL;
    if (arena->failed) return (fm_points){0};
    for (int64_t i = 0; i < count; i++) ids[i] = points->ids[positions ? positions[i] : first + i];
    for (int l = 0; rows && l < evaluator->leaf_count; l++)
        for (int64_t i = 0; i < count; i++)
            rows[l * count + i] = points->rows[l * points->count + (positions ? positions[i] : first + i)];
    return (fm_points){.samples = points->samples, .ids = ids, .count = count, .rows = rows};
}

/* Room to work on one row of a leaf. */
typedef struct {
    double *raw;
    fm_real *dense, *kept;
    int32_t *features;
} workbench;

static fm_real convert_dense(const fm_leaf *leaf, const fm_matrix *source, int64_t id, double *raw, fm_real *out) {
    const fm_term *term = leaf->term;
    const void *start = fm_matrix_row_start(source, id);
    if (!fm_matrix_is_sparse(source) && !term->column_scales) {
        if (fm_matrix_is_packed(source, FM_FLOAT32))
            return fm_compute()->convert_floats(start, leaf->centre, term->scale, leaf->depth, out);
        if (fm_matrix_is_packed(source, FM_FLOAT64))
            return fm_compute()->convert_doubles(start, leaf->centre, term->scale, leaf->depth, out);
    }
    fm_matrix_gather(source, id, NULL, leaf->depth, raw);
    if (!term->column_scales) return fm_compute()->convert_doubles(raw, leaf->centre, term->scale, leaf->depth, out);
    for (int64_t j = 0; j < leaf->depth; j++)
        raw[j] = (raw[j] - (leaf->centre ? leaf->centre[j] : 0)) * term->column_scales[j];
    return fm_compute()->convert_doubles(raw, NULL, term->scale, leaf->depth, out);
}

static fm_row convert_wide(const fm_leaf *leaf, const fm_matrix *source, int64_t id, const workbench *bench) {
    int32_t length = (int32_t)fm_matrix_row_length(source, id);
    const double *values = fm_matrix_row_values(source, id, bench->raw), *column_scales = leaf->term->column_scales;
    if (fm_matrix_is_sparse(source)) {
        fm_matrix_row_columns(source, id, bench->features);
    } else {
        int32_t kept = 0;
        for (int32_t j = 0; j < length; j++)
            if (values[j] != 0) bench->raw[kept] = values[j], bench->features[kept++] = j;
        values = bench->raw, length = kept;
    }
    for (int32_t k = 0; column_scales && k < length; k++) bench->raw[k] = values[k] * column_scales[bench->features[k]];
    fm_real norm = fm_compute()->convert_doubles(column_scales ? bench->raw : values, NULL, leaf->term->scale, length,
                                                 bench->kept);
    return (fm_row){bench->kept, bench->features, length, norm};
}

/* The row is left on the bench. */
static fm_row convert_row(const fm_leaf *leaf, const fm_matrix *source, int64_t id, const workbench *bench) {
    if (leaf->form == FM_WIDE_ROWS) return convert_wide(leaf, source, id, bench);
    fm_row row = {bench->dense, NULL, (int32_t)leaf->depth, convert_dense(leaf, source, id, bench->raw, bench->dense)};
    if (leaf->form == FM_DENSE_ROWS || fm_row_is_far(leaf, &row)) return row;
    int32_t length = fm_compute()->compress(bench->dense, row.length, bench->kept, bench->features);
    return (fm_row){bench->kept, bench->features, length, row.squared_norm};
}

static fm_status keep_row(fm_row *row, fm_arena *arena) {
    size_t value_bytes = (size_t)row->length * sizeof(fm_real);
    size_t feature_bytes = row->features ? (size_t)row->length * sizeof(int32_t) : 0;
    char *kept = fm_arena_take(arena, 1, value_bytes + feature_bytes);
    if (!kept) return FM_NO_MEMORY;
    row->values = memcpy(kept, row->values, value_bytes);
    if (row->features) row->features = memcpy(kept + value_bytes, row->features, feature_bytes);
    return FM_OK;
}

static fm_status blame(const fm_matrix *source, int64_t id, double *raw) {
    const double *values = fm_matrix_row_values(source, id, raw);
    for (int64_t k = 0; k < fm_matrix_row_length(source, id); k++)
        if (!isfinite(values[k])) return FM_NOT_FINITE;
    return FM_OVERFLOW;
}

static bool is_usable_in_place(const fm_leaf *leaf, const fm_matrix *source) {
    bool unchanged = leaf->term->scale == 1 && !leaf->term->column_scales && !leaf->centre;
    bool same_form =
        fm_matrix_is_sparse(source) ? leaf->form == FM_WIDE_ROWS && !source->long_indices : leaf->form == FM_DENSE_ROWS;
    return unchanged && same_form && fm_matrix_is_packed(source, FM_REAL_DTYPE);
}

static fm_row view_row(const fm_matrix *source, int64_t id) {
    fm_row row = {(const fm_real *)fm_matrix_row_start(source, id),
                  .length = (int32_t)fm_matrix_row_length(source, id)};
    if (fm_matrix_is_sparse(source))
        row.features = (const int32_t *)source->indices + fm_matrix_index(source, source->indptr, id);
    row.squared_norm = (fm_real)fm_compute()->moments(row.values, row.length, 0).squares;
    return row;
}

static fm_status convert_leaf(const fm_leaf *leaf, const fm_points *points, fm_row *rows, fm_arena *arena) {
    const fm_matrix *source = &points->samples->sources[leaf->term->source];
    int64_t room = leaf->form == FM_WIDE_ROWS ? 0 : leaf->depth;
    for (int64_t i = 0; leaf->form == FM_WIDE_ROWS && i < points->count; i++)
        room = fm_max(room, fm_matrix_row_length(source, points->ids[i]));
    workbench bench = {FM_TAKE(arena, double, room), FM_TAKE(arena, fm_real, room),
                       FM_TAKE(arena, fm_real, room + FM_COMPRESS_SLACK),
                       FM_TAKE(arena, int32_t, room + FM_COMPRESS_SLACK)};
    /* Dense rows are written where they will stay. */
    bool in_place = is_usable_in_place(leaf, source);
    fm_real *block = leaf->form == FM_DENSE_ROWS && !in_place ? FM_TAKE(arena, fm_real, points->count * room) : NULL;
    if (arena->failed) return FM_NO_MEMORY;

    for (int64_t i = 0; i < points->count; i++) {
        if (block) bench.dense = block + i * room;
        rows[i] = in_place ? view_row(source, points->ids[i]) : convert_row(leaf, source, points->ids[i], &bench);
        if (!isfinite(rows[i].squared_norm * 4)) return blame(source, points->ids[i], bench.raw);
        if (!block && !in_place) FM_TRY(keep_row(&rows[i], arena));
    }
    return FM_OK;
}

fm_status fm_points_convert(const fm_evaluator *evaluator, fm_points *points, fm_arena *arena) {
    if (arena->failed) return FM_NO_MEMORY;
    if (points->rows) return FM_OK;
    fm_row *rows = FM_TAKE(arena, fm_row, evaluator->leaf_count * points->count);
    if (!rows) return FM_NO_MEMORY;
    for (int l = 0; l < evaluator->leaf_count; l++)
        FM_TRY(convert_leaf(&evaluator->leaves[l], points, rows + l * points->count, arena));
    points->rows = rows;
    return FM_OK;
}

fm_status fm_points_pack(const fm_evaluator *evaluator, fm_points *points, fm_arena *arena) {
    if (evaluator->panel_size == 0) return FM_OK;
    fm_real *panels = FM_TAKE(arena, fm_real, fm_ceil_divide(points->count, FM_PANEL) * evaluator->panel_size);
    fm_real *out = panels;
    fm_arena_mark mark = arena->top;
    for (int64_t first = 0; first < points->count; first += FM_PANEL, arena->top = mark) {
        fm_points run =
            fm_points_select(evaluator, points, NULL, first, fm_min(FM_PANEL, points->count - first), arena);
        FM_TRY(fm_points_convert(evaluator, &run, arena));
        for (int l = 0; l < evaluator->leaf_count; out += (evaluator->leaves[l++].depth + 1) * FM_PANEL)
            fm_leaf_pack(&evaluator->leaves[l], run.rows + l * run.count, run.count, out);
    }
    points->panels = panels;
    return FM_OK;
}
