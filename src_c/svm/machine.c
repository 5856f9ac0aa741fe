/* Each kernel value is computed once, and serves every output while its tile is in cache. */
#include <string.h>

#include "svm/machine.h"

enum {
    FEW_LINES = 7,        /* would leave too many lanes of a tile product empty */
    PANELS_IN_LANES = 16, /* before their sums move to double */
    LINES_AT_ONCE = 64,
};

typedef struct {
    fm_machine interface;
    const fm_svm_model *model;
    fm_evaluator evaluator;
    fm_points vectors;
    double *norms;         /* the largest of each leaf */
    fm_real *coefficients; /* [line][vector] for few lines, or else [vector][line] */
} machine;

typedef struct {
    const machine *machine;
    double *sums;
    fm_real *lanes; /* [line][sample][FM_SUM_LANES], for few lines */
    int64_t samples, group;
} summation;

/* The columns of a tile from `first` to `end`, which are all of one group. */
typedef struct {
    int64_t group, first, end;
} segment;

static double *sums_of(const summation *s, int64_t sample, int64_t group) {
    return s->sums + (sample * s->machine->model->groups + group) * s->machine->model->lines;
}

static void add_to_few_lines(const summation *s, const fm_kernel_tile *tile, segment part) {
    const fm_svm_model *model = s->machine->model;
    bool empty_lanes = part.end == model->group_starts[part.group + 1] || part.end % (PANELS_IN_LANES * FM_PANEL) == 0;
    for (int64_t line = 0; line < model->lines; line++) {
        const fm_real *weights = s->machine->coefficients + line * model->count + part.first;
        fm_real padded[FM_PANEL], *lanes = s->lanes + (line * s->samples + tile->first_row) * FM_SUM_LANES;
        if (part.end - part.first < FM_PANEL) {
            memset(padded, 0, sizeof padded);
            memcpy(padded + part.first % FM_PANEL, weights, (size_t)(part.end - part.first) * sizeof *weights);
            weights = padded;
        }
        fm_compute()->add_to_lanes(tile->values, tile->rows, weights, lanes);
        for (int64_t i = 0; empty_lanes && i < tile->rows; i++, lanes += FM_SUM_LANES) {
            double sum = 0;
            for (int lane = 0; lane < FM_SUM_LANES; lane++) sum += lanes[lane], lanes[lane] = 0;
            sums_of(s, tile->first_row + i, part.group)[line] += sum;
        }
    }
}

static void add_to_many_lines(const summation *s, const fm_kernel_tile *tile, segment part) {
    const fm_svm_model *model = s->machine->model;
    const fm_real *rows[FM_TILE_HEIGHT];
    for (int64_t i = 0; i < tile->rows; i++) rows[i] = tile->values + i * FM_PANEL + part.first % FM_PANEL;
    for (int64_t line = 0; line < model->lines; line += LINES_AT_ONCE) {
        fm_real products[FM_TILE_HEIGHT * LINES_AT_ONCE];
        int64_t lines = fm_min(LINES_AT_ONCE, model->lines - line);
        fm_compute()->multiply(&(fm_tile){.a = rows,
                                          .a_step = 1,
                                          .b = s->machine->coefficients + part.first * model->lines + line,
                                          .b_stride = model->lines,
                                          .c = products,
                                          .c_stride = lines,
                                          .rows = tile->rows,
                                          .columns = lines,
                                          .depth = part.end - part.first});
        for (int64_t i = 0; i < tile->rows; i++) {
            double *sums = sums_of(s, tile->first_row + i, part.group) + line;
            for (int64_t j = 0; j < lines; j++) sums[j] += products[i * lines + j];
        }
    }
}

static void add_tile(void *state, const fm_kernel_tile *tile) {
    summation *s = state;
    const int64_t *starts = s->machine->model->group_starts;
    while (starts[s->group + 1] <= tile->first_column) s->group++;
    int64_t first = tile->first_column, end = first + tile->columns;
    for (int64_t group = s->group; first < end; first = starts[++group])
        (s->lanes ? add_to_few_lines : add_to_many_lines)(s, tile,
                                                          (segment){group, first, fm_min(end, starts[group + 1])});
}

static fm_status sum(const fm_machine *interface, const fm_samples *samples, const int64_t *ids, int64_t count,
                     fm_arena *scratch, double *sums, double *rounding) {
    const machine *m = (const machine *)interface;
    fm_points rows = {samples, ids, .count = count};
    double *norms = FM_TAKE(scratch, double, m->evaluator.leaf_count);
    int64_t lines = m->model->lines;
    fm_real *lanes = lines <= FEW_LINES ? FM_TAKE_ZEROED(scratch, fm_real, lines * count * FM_SUM_LANES) : NULL;
    FM_TRY(fm_points_convert(&m->evaluator, &rows, scratch));
    for (int64_t i = 0; i < count; i++) {
        memset(norms, 0, (size_t)m->evaluator.leaf_count * sizeof *norms);
        fm_largest_norms(&m->evaluator, &rows, i, 1, norms);
        rounding[i] = fm_estimate_rounding(&m->evaluator, norms, m->norms);
    }
    memset(sums, 0, (size_t)(count * m->model->groups * lines) * sizeof *sums);
    fm_kernel_block block = {
        &rows, &m->vectors, 0, m->vectors.count, NULL, add_tile, .state = &(summation){m, sums, lanes, count, 0}};
    return fm_evaluate(&m->evaluator, &block, scratch);
}

static fm_status lay_out(machine *m, fm_arena *arena) {
    const fm_svm_model *model = m->model;
    FM_TRY(fm_evaluator_open(&m->evaluator, model->kernel, &m->vectors, arena));
    m->norms = FM_TAKE_ZEROED(arena, double, m->evaluator.leaf_count);
    m->coefficients = FM_TAKE(arena, fm_real, model->lines * model->count);
    if (arena->failed) return FM_NO_MEMORY;
    for (int64_t line = 0; line < model->lines; line++)
        for (int64_t i = 0; i < model->count; i++)
            m->coefficients[model->lines <= FEW_LINES ? line * model->count + i : i * model->lines + line] =
                (fm_real)model->coefficients[line * model->count + i];

    /* The rows are needed afterwards only where panels cannot be kept. */
    fm_arena passing = {0};
    fm_status status = fm_points_convert(&m->evaluator, &m->vectors, m->evaluator.panel_size ? &passing : arena);
    if (status == FM_OK) {
        fm_largest_norms(&m->evaluator, &m->vectors, 0, model->count, m->norms);
        status = fm_points_pack(&m->evaluator, &m->vectors, arena);
    }
    if (m->evaluator.panel_size) m->vectors.rows = NULL;
    fm_arena_free(&passing);
    return status;
}

fm_machine *FM_TYPED(fm_machine_new)(const fm_svm_model *model) {
    fm_arena arena = {0};
    machine *m = FM_TAKE(&arena, machine, 1);
    if (!m) return NULL;
    *m = (machine){.model = model, .vectors = {model->samples, model->ids, .count = model->count}};
    fm_status status = lay_out(m, &arena);
    if (status == FM_NO_MEMORY) {
        fm_arena_free(&arena);
        return NULL;
    }
    m->interface = (fm_machine){
        .arena = arena,
        .cost = (double)model->count * (m->evaluator.cost + (double)model->lines),
        .rounding = status == FM_OK ? fm_estimate_rounding(&m->evaluator, m->norms, m->norms) : INFINITY,
        .sum = status == FM_OK ? sum : NULL,
    };
    return &m->interface;
}
