/* k-means++. Rows are in blocks, whose sums of weighted squares make a draw quick. */
#include "cluster/cloud.h"

enum { BLOCK_ROWS = 256 };

typedef struct {
    fm_context *context;
    fm_cloud *cloud;
    fm_random random;
    int64_t count, *chosen, trials, blocks, best; /* the last is of the trials before, or -1 */
    int workers;
    int64_t *drawn; /* each trial's row, and then its values */
    double *candidates;
    double *squares;    /* [block][trial][row]: each row's least weighted square, were that trial chosen */
    double *potentials; /* [block][trial] */
    fm_arena *scratch;
} seeding;

static int64_t rows_in(const seeding *job, int64_t block) {
    return fm_min(BLOCK_ROWS, job->cloud->X.rows - block * BLOCK_ROWS);
}

static double *squares_of(const seeding *job, int64_t block, int64_t trial) {
    return job->squares + block * job->trials * BLOCK_ROWS + trial * rows_in(job, block);
}

static fm_status try_candidates(void *state, int64_t block, int worker) {
    const seeding *job = state;
    int64_t first = block * BLOCK_ROWS, count = rows_in(job, block);
    const double *weights = job->cloud->weights + first;
    double least[BLOCK_ROWS];
    for (int64_t i = 0; i < count; i++) least[i] = job->best < 0 ? INFINITY : squares_of(job, block, job->best)[i];
    job->scratch[worker].top = (fm_arena_mark){0};
    FM_TRY(fm_estimate_cloud(job->context, job->cloud, first, count, &job->scratch[worker], squares_of(job, block, 0)));
    for (int64_t trial = 0; trial < job->cloud->count; trial++) {
        double *squares = squares_of(job, block, trial);
        for (int64_t i = 0; i < count; i++) squares[i] = fm_smaller(squares[i] * weights[i], least[i]);
        job->potentials[block * job->trials + trial] = fm_compute()->moments(squares, count, 0).sum;
    }
    return FM_OK;
}

/* The one in which `point` falls, or the last that is not empty. It leaves `point` as its place in that. */
static int64_t locate(const double *sizes, int64_t count, int64_t stride, double *point) {
    int64_t found = 0;
    for (int64_t k = 0; k < count; k++) {
        if (sizes[k * stride] > 0) found = k;
        if (*point < sizes[k * stride]) break;
        *point -= sizes[k * stride];
    }
    return found;
}

static int64_t draw_row(seeding *job, double potential) {
    double share = fm_random_share(&job->random), point = share * potential;
    if (!(potential > 0)) { /* it is the first, or every row is on a centre */
        point = share * fm_compute()->moments(job->cloud->weights, job->cloud->X.rows, 0).sum;
        return locate(job->cloud->weights, job->cloud->X.rows, 1, &point);
    }
    int64_t block = locate(job->potentials + job->best, job->blocks, job->trials, &point);
    return block * BLOCK_ROWS + locate(squares_of(job, block, job->best), rows_in(job, block), 1, &point);
}

static fm_status choose_all(void *state) {
    seeding *job = state;
    const fm_matrix *X = &job->cloud->X;
    double potential = 0;
    for (int64_t c = 0; c < job->count; c++) {
        int64_t *rows = job->drawn, trials = c ? job->trials : 1;
        for (int64_t trial = 0; trial < trials; trial++)
            fm_matrix_gather(X, rows[trial] = draw_row(job, potential), NULL, X->columns,
                             job->candidates + trial * X->columns);
        fm_aim_cloud(job->cloud, job->candidates, trials, NULL);
        FM_TRY(fm_deal_out(job->context, job->workers, job->blocks, try_candidates, job));
        for (int64_t trial = 0; trial < trials; trial++) {
            double sum = 0;
            for (int64_t block = 0; block < job->blocks; block++) sum += job->potentials[block * job->trials + trial];
            if (trial == 0 || sum < potential) potential = sum, job->best = trial;
        }
        if (!isfinite(potential)) return FM_OVERFLOW;
        job->chosen[c] = rows[job->best];
        FM_TRY(fm_poll(job->context));
    }
    return FM_OK;
}

fm_status fm_seed_centres(fm_context *context, fm_cloud *cloud, uint64_t seed, int64_t count, int64_t trials,
                          int64_t *rows) {
    fm_arena arena = {0};
    seeding job = {context,
                   cloud,
                   fm_random_stream(seed, 0),
                   count,
                   rows,
                   trials ? trials : fm_min(FM_MOST_TRIALS, 2 + (int64_t)log((double)count)),
                   fm_ceil_divide(cloud->X.rows, BLOCK_ROWS),
                   -1,
                   .workers = fm_plan_workers(context, (double)count * (FM_READING_WORK * fm_matrix_stored(&cloud->X) +
                                                                        300 * (double)cloud->X.rows))};
    job.drawn = FM_TAKE(&arena, int64_t, job.trials);
    job.candidates = FM_TAKE(&arena, double, job.trials * cloud->X.columns);
    job.squares = FM_TAKE(&arena, double, job.blocks *job.trials *BLOCK_ROWS);
    job.potentials = FM_TAKE(&arena, double, job.blocks *job.trials), job.scratch = fm_arena_spawn(&arena, job.workers);
    fm_status status = arena.failed ? FM_NO_MEMORY : fm_with_team(context, job.workers, choose_all, &job);
    fm_arena_free(&arena);
    return status;
}
