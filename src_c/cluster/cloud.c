/* The distances between rows and centres, whether the rows are dense or sparse. */
#include "cluster/cloud.h"

enum { TASK_ROWS = 256 };

fm_status fm_cloud_new(fm_context *context, const fm_matrix *X, const double *weights, int64_t most_centres,
                       bool is_reused, fm_cloud **out) {
    fm_arena arena = {0};
    fm_cloud *cloud = *out = FM_TAKE(&arena, fm_cloud, 1);
    if (!cloud) return FM_NO_MEMORY;
    *cloud = (fm_cloud){arena, *X, .weights = weights};
    most_centres = fm_max(most_centres, FM_MOST_TRIALS);
    if (!fm_matrix_is_sparse(X)) return fm_assigner_new(context, X, most_centres, is_reused, &cloud->assigner);
    cloud->turned = FM_TAKE(&cloud->arena, double, most_centres * X->columns);
    cloud->intercepts = FM_TAKE(&cloud->arena, double, most_centres),
    cloud->winners = FM_TAKE(&cloud->arena, int64_t, X->rows);
    return cloud->arena.failed ? FM_NO_MEMORY : FM_OK;
}

void fm_cloud_free(fm_cloud *cloud) {
    if (!cloud) return;
    fm_assigner_free(cloud->assigner);
    fm_arena arena = cloud->arena; /* the cloud is inside it */
    fm_arena_free(&arena);
}

void fm_aim_cloud(fm_cloud *cloud, const double *centres, int64_t count, const double *squared_moves) {
    int64_t features = cloud->X.columns;
    cloud->centres = centres, cloud->count = count;
    if (cloud->assigner) {
        fm_place_centres(cloud->assigner, centres, count, squared_moves);
        return;
    }
    for (int64_t c = 0; c < count; c++)
        cloud->intercepts[c] = -fm_compute()->moments(centres + c * features, features, 0).squares / 2;
    for (int64_t j = 0; j < features; j++)
        for (int64_t c = 0; c < count; c++) cloud->turned[j * count + c] = centres[c * features + j];
    cloud->scorer = (fm_scorer){FM_PLAIN_TERMS,
                                features,
                                {(char *)cloud->turned, FM_FLOAT64, count, features, 8, .value_stride = 8 * count},
                                .intercepts = fm_packed_matrix(cloud->intercepts, FM_FLOAT64, 1, count)};
}

fm_status fm_find_labels(fm_context *context, fm_cloud *cloud, int32_t *labels) {
    if (cloud->assigner) return fm_assign(context, cloud->assigner, labels);
    FM_TRY(fm_score_rows(context, &cloud->scorer, &cloud->X, FM_TOP_CLASS, FM_INT64, cloud->winners));
    for (int64_t i = 0; i < cloud->X.rows; i++) labels[i] = (int32_t)cloud->winners[i];
    return FM_OK;
}

typedef struct {
    const fm_cloud *cloud;
    const int32_t *labels;
    double *squares;
    fm_arena *scratch;
} measuring;

static double sparse_square(fm_row row, const double *centre, double centres_square) {
    for (int32_t k = 0; k < row.length; k++)
        centres_square += row.values[k] * (row.values[k] - 2 * centre[row.features[k]]);
    return fm_larger(0, centres_square);
}

static fm_status measure_rows(void *state, int64_t task, int worker) {
    const measuring *job = state;
    const fm_cloud *cloud = job->cloud;
    fm_arena *arena = &job->scratch[worker];
    arena->top = (fm_arena_mark){0};
    int64_t first = task * TASK_ROWS, count = fm_min(TASK_ROWS, cloud->X.rows - first), features = cloud->X.columns;
    double *differences = FM_TAKE(arena, double, cloud->assigner ? features : 0);
    fm_block block;
    FM_TRY(cloud->assigner ? fm_view_dense_rows(&cloud->X, first, count, NULL, arena, &block)
                           : fm_view_sparse_rows(&cloud->X, first, count, arena, &block));
    for (int64_t i = 0; i < count; i++) {
        int32_t label = job->labels[first + i];
        const double *centre = cloud->centres + label * features;
        job->squares[first + i] = cloud->assigner
                                      ? fm_compute()->convert_doubles(block.rows[i], centre, 1, features, differences)
                                      : sparse_square(block.sparse_rows[i], centre, -2 * cloud->intercepts[label]);
    }
    return FM_OK;
}

fm_status fm_find_squares(fm_context *context, const fm_cloud *cloud, const int32_t *labels, double *squares) {
    fm_arena arena = {0};
    int workers = fm_plan_workers(context, FM_READING_WORK * fm_matrix_stored(&cloud->X));
    measuring job = {cloud, labels, squares, fm_arena_spawn(&arena, workers)};
    fm_status status =
        arena.failed ? FM_NO_MEMORY
                     : fm_deal_out(context, workers, fm_ceil_divide(cloud->X.rows, TASK_ROWS), measure_rows, &job);
    fm_arena_free(&arena);
    return status;
}

fm_status fm_estimate_cloud(fm_context *context, const fm_cloud *cloud, int64_t first, int64_t count, fm_arena *arena,
                            double *out) {
    if (cloud->assigner) return fm_estimate_squares(cloud->assigner, first, count, arena, out);
    fm_matrix rows = fm_matrix_rows(&cloud->X, first, count);
    double *scores = FM_TAKE(arena, double, count * cloud->count);
    fm_block block;
    FM_TRY(fm_view_sparse_rows(&cloud->X, first, count, arena, &block));
    FM_TRY(fm_score_rows(context, &cloud->scorer, &rows, FM_SCORES, FM_FLOAT64, scores));
    for (int64_t i = 0; i < count; i++) {
        double own = fm_compute()->moments(block.sparse_rows[i].values, block.sparse_rows[i].length, 0).squares;
        for (int64_t c = 0; c < cloud->count; c++)
            out[c * count + i] = fm_larger(0, own - 2 * scores[i * cloud->count + c]);
    }
    return FM_OK;
}

fm_status fm_label_rows(fm_context *context, fm_cloud *cloud, const double *centres, int64_t count, int32_t *labels,
                        double *squares) {
    fm_aim_cloud(cloud, centres, count, NULL);
    FM_TRY(fm_find_labels(context, cloud, labels));
    return squares ? fm_find_squares(context, cloud, labels, squares) : FM_OK;
}
