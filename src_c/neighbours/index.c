#include "neighbours/index.h"

enum { SAMPLED_ROWS = 15, PACKING_WORK = 60 };

/* Of the spread. Below it, the outliers' scale would let the other rows' keys underflow. */
#define LEAST_INNER_SHARE 1e-10

double fm_prepare_row(const fm_index *index, const double *values, float *out) {
    double size = fm_compute()->convert_doubles(values, index->centre, index->scale, index->points.columns, out) / 2;
    if (!fm_is_manhattan(index)) return size;
    size = 0;
    for (int64_t j = 0; j < index->points.columns; j++) size += fabsf(out[j]);
    return size;
}

/* The centre is the median of a few rows, which outliers do not move, and the scale is from their spread. */
fm_status fm_choose_frame(fm_index *index) {
    int64_t features = index->points.columns, count = fm_min(SAMPLED_ROWS, index->points.rows);
    double *sample = FM_TAKE(&index->arena, double, count *features), spread = 0, inner_spread = 0, size = 0;
    index->centre = FM_TAKE(&index->arena, double, features), index->doubt = (double)(features + 8) * 2 * FLT_EPSILON;
    if (index->arena.failed) return FM_NO_MEMORY;
    for (int64_t i = 0; i < count; i++)
        fm_matrix_gather(&index->points, i * index->points.rows / count, NULL, features, sample + i * features);
    for (int64_t j = 0; j < features; j++) {
        double sorted[SAMPLED_ROWS];
        for (int64_t i = 0; i < count; i++) {
            double rising = sample[i * features + j];
            for (int64_t k = 0; k < i; k++) {
                double lower = fm_smaller(sorted[k], rising);
                rising = fm_larger(sorted[k], rising), sorted[k] = lower;
            }
            sorted[i] = rising;
        }
        index->centre[j] = sorted[count / 2], spread = fm_larger(spread, sorted[count - 1] / 2 - *sorted / 2);
        inner_spread = fm_larger(inner_spread, sorted[count - 1 - count / 4] / 2 - sorted[count / 4] / 2);
        size = fm_larger(size, fabs(*sorted));
    }
    if (inner_spread > 0 && inner_spread < LEAST_INNER_SHARE * spread) spread = inner_spread;
    if (!index->metric.is_cosine && spread + size > 0)
        index->scale = ldexp(1, (int)fm_clamp(-ilogb(spread > 0 ? spread : size), -1000, 1000));
    return FM_OK;
}

typedef struct {
    fm_index *index;
    float *rows; /* all of them, prepared, while they are being put in order */
    fm_arena *scratch;
} packing;

/* Returns what its size adds to its bounds. One that is too large has none, and is always measured. */
static float prepare_point(const fm_index *index, int64_t point, double *scratch, float *out) {
    double size = fm_prepare_row(index, fm_matrix_row_values(&index->points, point, scratch), out);
    if (size < FM_LARGEST_SIZE) return (float)(size * (!fm_is_manhattan(index) - index->doubt));
    fm_clear(out, index->points.columns);
    return -INFINITY;
}

static fm_status prepare_panel(void *state, int64_t panel, int worker) {
    const packing *job = state;
    const fm_index *index = job->index;
    fm_arena *arena = &job->scratch[worker];
    arena->top = (fm_arena_mark){0};
    int64_t features = index->points.columns, first = panel * FM_PANEL,
            count = fm_min(FM_PANEL, index->points.rows - first);
    float *rows = job->rows ? job->rows + first * features : FM_TAKE(arena, float, count *features);
    float *out = fm_panel_at(index, panel), *sizes = out + features * FM_PANEL;
    double *scratch = FM_TAKE(arena, double, features);
    if (arena->failed) return FM_NO_MEMORY;
    for (int64_t i = 0; i < FM_PANEL; i++)
        sizes[i] = i < count ? prepare_point(index, index->order ? index->order[first + i] : first + i, scratch,
                                             rows + i * features)
                             : INFINITY;
    const float *starts[FM_PANEL];
    if (!job->rows) fm_pack_panel(fm_point_at(starts, rows, count, features), count, features, out);
    return FM_OK;
}

static fm_status pack_points(fm_context *context, fm_index *index, fm_arena *scratch) {
    int64_t points = index->points.rows, features = index->points.columns, panels = fm_ceil_divide(points, FM_PANEL);
    int workers = fm_plan_workers(context, PACKING_WORK * (double)points * (double)(features + 8));
    bool is_boxed = features <= FM_MOST_BOXED_FEATURES && points > FM_PANEL && points <= UINT32_MAX;
    index->slack = index->metric.power > 2 ? pow((double)features, 1 - 2 / index->metric.power) : 1;
    index->panels = FM_TAKE(&index->arena, float, panels * FM_PANEL * (features + 1));
    FM_TRY(fm_choose_frame(index));
    packing job = {index, FM_TAKE(scratch, float, is_boxed * points * features), fm_arena_spawn(scratch, workers)};
    if (scratch->failed) return FM_NO_MEMORY;
    if (is_boxed) {
        FM_TRY(fm_deal_out(context, workers, panels, prepare_panel, &job));
        FM_TRY(fm_order_points(context, index, job.rows, scratch));
    }
    job.rows = NULL;
    FM_TRY(fm_deal_out(context, workers, panels, prepare_panel, &job));
    if (is_boxed) FM_TRY(fm_box_points(index));
    for (int64_t panel = 0; panel < panels && !fm_is_manhattan(index); panel++)
        for (float *value = fm_panel_at(index, panel), *end = value + features * FM_PANEL; value < end; value++)
            *value = -*value;
    return FM_OK;
}

static fm_status measure_sparse_points(fm_index *index, fm_arena *scratch) {
    const fm_matrix *points = &index->points;
    double *room = FM_TAKE(scratch, double, points->columns);
    index->doubt = (double)(points->columns + 8) * 2 * DBL_EPSILON;
    if (!(index->sparse_sizes = FM_TAKE_ZEROED(&index->arena, double, points->rows)) || !room) return FM_NO_MEMORY;
    for (int64_t i = 0; i < points->rows; i++) {
        const double *values = fm_matrix_row_values(points, i, room);
        for (int64_t k = 0; k < fm_matrix_row_length(points, i); k++)
            index->sparse_sizes[i] += values[k] * values[k] * (1 - index->doubt) / 2;
    }
    return FM_OK;
}

fm_status fm_index_new(fm_context *context, const fm_matrix *points, const fm_matrix *transposed, fm_metric metric,
                       fm_index **out) {
    fm_arena arena = {0}, scratch = {0};
    fm_index *index = *out = FM_TAKE(&arena, fm_index, 1);
    if (!index) return FM_NO_MEMORY;
    *index = (fm_index){arena, *points, transposed ? *transposed : *points, metric, .scale = 1};
    fm_status status = transposed ? measure_sparse_points(index, &scratch) : pack_points(context, index, &scratch);
    fm_arena_free(&scratch);
    return status;
}

void fm_index_free(fm_index *index) {
    if (index) fm_arena_free(&(fm_arena[]){index->arena}[0]); /* a copy, because the index is inside it */
}
