#include "tree/survey.h"

#include "compute/compute.h"

enum {
    FEW_ROWS = 24,    /* are put in order by comparing every pair */
    MANY_ROWS = 1024, /* use the table's own bins. Fewer get bins over the range that they have */
    MOST_BINS = FM_TABLE_BINS + 1,
    MOST_CLASSES = 1024,
    BEFORE_ALL = -1, /* a bin for gaps that go first */
};

struct fm_survey {
    int32_t ranks[MANY_ROWS][FM_GROUP], bins[MANY_ROWS][FM_GROUP];
    double bounds[1 + MOST_BINS][FM_GROUP];
    int32_t places[MANY_ROWS]; /* of each row's bins, in bytes */
    double *sums, *scratch;
};

fm_survey *fm_open_survey(const fm_tree_task *task, fm_arena *arena) {
    const fm_tree_settings *settings = &task->settings;
    if (settings->splitter != FM_BEST_CUT || settings->criterion > FM_BY_ERRORS || settings->monotonic ||
        task->shape.outputs > 1 || task->shape.classes > MOST_CLASSES)
        return NULL;
    int64_t group = FM_GROUP * (fm_max(FM_MOMENT_PLANES, task->shape.classes) + 1);
    fm_survey *survey = FM_TAKE_ZEROED(arena, fm_survey, 1);
    if (!survey) return NULL;
    survey->sums = FM_TAKE(arena, double, (1 + MOST_BINS) * group), survey->scratch = FM_TAKE(arena, double, group);
    for (int32_t i = 0; i < MANY_ROWS; i++) survey->places[i] = i * (int32_t)sizeof *survey->bins;
    return survey;
}

typedef struct {
    const fm_growing_node *node;
    const fm_bench *bench;
    const fm_column *columns[FM_GROUP];
    fm_binned_rows binned;
    fm_histograms histograms;
    int64_t bin_count;
    bool has_own_bins, may_hide_cuts[FM_GROUP];
    bool is_bounded, has_gaps; /* in any lane */
} group;

static int64_t gap_bin(const group *g, int lane) { return g->has_own_bins ? g->bin_count - 1 : g->columns[lane]->bins; }

static double *bin_sums(const group *g, int64_t bin, int lane) {
    return g->histograms.sums + bin * g->histograms.planes * FM_GROUP + lane;
}

static void gather_ranks(const fm_growing_node *node, const fm_column *column, int32_t *out) {
    const int32_t *rows = node->rows;
    const uint32_t *words = column->words;
    const uint8_t *bytes = column->bytes;
    if (words)
        for (int64_t i = 0, count = node->count; i < count; i++) out[i * FM_GROUP] = (int32_t)words[rows[i]];
    else
        for (int64_t i = 0, count = node->count; i < count; i++) out[i * FM_GROUP] = bytes[rows[i]];
}

static void make_own_bins(group *g, int64_t bin_count) {
    fm_survey *survey = g->bench->survey;
    fm_binning binning = {(const int32_t (*)[FM_GROUP])survey->ranks, survey->bins, g->node->count,
                          .bin_count = (int32_t)bin_count};
    for (int lane = 0; lane < g->binned.lanes; lane++) {
        gather_ranks(g->node, g->columns[lane], &survey->ranks[0][lane]);
        binning.gap_ranks[lane] = (int32_t)g->columns[lane]->distinct;
    }
    fm_compute()->bin_ranks(&binning);
    g->has_own_bins = true, g->is_bounded = false, g->bin_count = bin_count, g->binned.places = survey->places;
    for (int lane = 0; lane < g->binned.lanes; lane++) {
        g->binned.bins[lane] = (const uint8_t *)&survey->bins[0][lane]; /* the low byte */
        g->is_bounded |= g->may_hide_cuts[lane] = binning.shared[lane];
    }
}

/* Scanning the bins should cost no more than filling them. */
static void choose_bins(group *g) {
    g->bin_count = 0, g->has_own_bins = g->is_bounded = g->has_gaps = false;
    for (int lane = 0; lane < g->binned.lanes; lane++) {
        const fm_column *column = g->columns[lane];
        g->binned.bins[lane] = column->bytes, g->bin_count = fm_max(g->bin_count, column->bins + column->has_gaps);
        g->is_bounded |= g->may_hide_cuts[lane] = column->words, g->has_gaps |= column->has_gaps;
    }
    int64_t rows = g->node->count;
    if (rows > MANY_ROWS || (!g->is_bounded && g->bin_count <= 2 * rows)) return;
    make_own_bins(g, rows <= FEW_ROWS ? rows + 1 : fm_min(MOST_BINS, 8 + rows / fm_max(2, g->node->width)));
}

static void fill(group *g) {
    const fm_growing_node *node = g->node;
    const fm_tree_task *task = node->task;
    int64_t classes = task->shape.classes ? node->width : 0;
    bool counts_rows = task->settings.min_leaf > 1 || node->min_weight > 0;
    int64_t planes = (classes ? classes : FM_MOMENT_PLANES) + counts_rows;
    g->histograms = (fm_histograms){g->bench->survey->sums + planes * FM_GROUP, planes, classes, counts_rows,
                                    classes ? FM_SQUARES_OF_CLASSES + task->settings.criterion : FM_SQUARES_OF_VALUES};
    fm_clear(g->histograms.sums, g->bin_count * planes * FM_GROUP);
    fm_compute()->fill_histograms(&g->histograms, &g->binned);
}

/* To the sums that fm_gain takes. */
static void add_bin(const group *g, int64_t bin, int lane, double *restrict sums) {
    const double *planes = bin_sums(g, bin, lane);
    for (int64_t k = 0; k < g->histograms.classes; k++)
        sums[FM_SUM_WEIGHT] += planes[k * FM_GROUP], sums[FM_SUM_SLOTS + k] += planes[k * FM_GROUP];
    if (!g->histograms.classes)
        sums[FM_SUM_WEIGHT] += *planes,
            sums[FM_SUM_SLOTS] += planes[FM_RISE_PLANE * FM_GROUP] - planes[FM_FALL_PLANE * FM_GROUP];
    if (g->histograms.counts_rows) sums[FM_SUM_ROWS] += planes[(g->histograms.planes - 1) * FM_GROUP];
}

static bool has_one_rank(const group *g, int lane, int64_t bin) {
    const uint32_t *starts = g->columns[lane]->bin_starts;
    return bin == gap_bin(g, lane) || (g->has_own_bins ? bin == 0 : starts[bin + 1] - starts[bin] == 1);
}

/* Those in the bins whose bounds reach `enough`, in order. Each is numbered by its place in the node. */
static int64_t sort_promising_rows(const group *g, int lane, const fm_bin_scan *scan, double enough) {
    bool promising[MOST_BINS], any = false;
    for (int64_t bin = 0; bin < g->bin_count; bin++)
        any |= promising[bin] = scan->bounds[bin][lane] >= enough && !has_one_rank(g, lane, bin);
    if (!any) return 0;
    fm_ranked *entries = g->bench->entries;
    const uint8_t *bins = g->binned.bins[lane];
    const int32_t *places = g->binned.places;
    int64_t count = 0;
    int64_t i = 0, rows = g->node->count;
    /* In a large node they are rare, so most runs of rows need no stores. */
    for (; rows > MANY_ROWS && i + 4 <= rows; i += 4) {
        bool found[] = {promising[bins[places[i]]], promising[bins[places[i + 1]]], promising[bins[places[i + 2]]],
                        promising[bins[places[i + 3]]]};
        for (int k = 0; (found[0] | found[1] | found[2] | found[3]) && k < 4; k++)
            entries[count] = (fm_ranked)(i + k), count += found[k];
    }
    for (; i < rows; i++) entries[count] = (fm_ranked)i, count += promising[bins[places[i]]];
    for (int64_t k = 0; k < count; k++) {
        i = (int64_t)entries[k];
        entries[k] = fm_rank(
            g->has_own_bins ? (uint32_t)g->bench->survey->ranks[i][lane] : g->columns[lane]->words[places[i]], i);
    }
    fm_sort_ranked(entries, count, g->bench->spare);
    return count;
}

/* A lane's best cut so far: before a bin, or after a rank that is inside it. */
typedef struct {
    double gain;
    int64_t bin, rank;
} place;

enum { BEFORE_THE_BIN = -1 };

/* Returns whether it met two ranks in one bin. */
static bool look_inside(const group *g, int lane, const fm_bin_scan *scan, double enough, place *best) {
    const fm_growing_node *node = g->node;
    const fm_ranked *entries = g->bench->entries;
    double *passed = g->bench->known_totals, *left = g->bench->left, tolerance = fm_tolerance(node);
    int64_t count = sort_promising_rows(g, lane, scan, enough), size = fm_sum_count(node), next_bin = scan->first_bin;
    bool varies = false;
    fm_clear(passed, size);
    for (int64_t k = 0; k + 1 < count; k++) {
        uint32_t i = fm_number_of(entries[k]), rank = fm_key_of(entries[k]);
        int64_t bin = g->binned.bins[lane][g->binned.places[i]];
        if (bin != g->binned.bins[lane][g->binned.places[fm_number_of(entries[k + 1])]]) continue;
        if (bin >= next_bin) {
            for (; next_bin < bin; next_bin++) add_bin(g, next_bin, lane, passed);
            memcpy(left, passed, (size_t)size * sizeof *left);
            add_bin(g, next_bin++, lane, passed);
        }
        fm_add_row(node, node->form, node->rows[i], left);
        if (rank == fm_key_of(entries[k + 1])) continue;
        double gain = fm_gain(node, g->bench, 0);
        varies = true;
        if (gain >= 0 && gain > best->gain + (bin < best->bin ? -tolerance : tolerance))
            *best = (place){gain, bin, rank};
    }
    return varies;
}

/* The greatest rank that may go before the bin, which has rows. */
static uint32_t rank_before(const group *g, int lane, int64_t bin) {
    const fm_survey *survey = g->bench->survey;
    if (!g->has_own_bins) return (g->columns[lane]->words ? g->columns[lane]->bin_starts[bin] : (uint32_t)bin) - 1;
    uint32_t least = UINT32_MAX;
    for (int64_t i = 0; i < g->node->count; i++) {
        uint32_t rank = (uint32_t)survey->ranks[i][lane] | -(uint32_t)(survey->bins[i][lane] != bin);
        least = rank < least ? rank : least;
    }
    return least - 1;
}

static void describe_node(const group *g, fm_bin_scan *scan) {
    const fm_growing_node *node = g->node;
    const double *slots = node->totals + FM_SUM_SLOTS;
    bool has_two = g->histograms.classes == 2;
    scan->end_bin = g->bin_count, scan->class_weights = slots, scan->scratch = g->bench->survey->scratch;
    scan->weight = node->weight, scan->rows = (double)node->count;
    scan->ceiling = node->ceiling, scan->tolerance = fm_tolerance(node);
    scan->highest = has_two ? slots[0] / node->weight : node->highest;
    scan->lowest = has_two ? slots[1] / node->weight : node->lowest;
    /* The margin is for the rounding of what is taken from it. */
    scan->most_squares = (1 + 1e-9) * (has_two ? slots[0] * scan->lowest : node->most_squares);
    scan->min_rows = (double)node->task->settings.min_leaf, scan->min_weight = node->min_weight;
    scan->bounds = g->is_bounded ? g->bench->survey->bounds + 1 : NULL;
}

/* Returns the gain that is then to beat. */
static double find_best(const group *g, fm_test_kind kind, fm_split *const *splits, double to_beat) {
    fm_bin_scan scan;
    describe_node(g, &scan);
    scan.first_bin = kind == FM_CUT ? 0 : BEFORE_ALL;
    fm_compute()->scan_histograms(&g->histograms, g->binned.lanes, &scan);
    int lanes = (int)g->binned.lanes, winner = 0;
    double greatest = to_beat, slack = 2 * scan.tolerance;
    place bests[FM_GROUP];
    for (int lane = 0; lane < lanes; lane++) {
        bests[lane] = (place){scan.gains[lane], (int64_t)scan.bins[lane], BEFORE_THE_BIN};
        greatest = fm_larger(greatest, scan.gains[lane]), splits[lane]->is_constant &= !(scan.varies[lane] > 0);
    }
    for (int lane = 0; lane < lanes && g->is_bounded; lane++) {
        double enough = splits[lane]->is_constant ? -1 : greatest - slack;
        if (!g->may_hide_cuts[lane] || scan.greatest_bounds[lane] < enough) continue;
        splits[lane]->is_constant &= !look_inside(g, lane, &scan, enough, &bests[lane]);
        greatest = fm_larger(greatest, bests[lane].gain);
    }
    for (int lane = lanes - 1; lane >= 0; lane--)
        winner = bests[lane].gain >= greatest - scan.tolerance ? lane : winner;
    place best = bests[winner];
    if (best.gain < 0 || best.gain <= to_beat) return to_beat;
    splits[winner]->gain = best.gain, splits[winner]->kind = kind;
    splits[winner]->rank = best.rank == BEFORE_THE_BIN ? rank_before(g, winner, best.bin) : (uint32_t)best.rank;
    return best.gain + scan.tolerance;
}

/* Returns whether there were any. */
static bool move_gaps_first(const group *g, fm_split *const *splits) {
    bool any = false;
    fm_clear(bin_sums(g, BEFORE_ALL, 0), g->histograms.planes * FM_GROUP);
    for (int lane = 0; lane < g->binned.lanes; lane++)
        for (int64_t k = 0; k < g->histograms.planes && g->columns[lane]->has_gaps; k++) {
            double *sum = bin_sums(g, gap_bin(g, lane), lane) + k * FM_GROUP;
            any |= splits[lane]->met_gaps |= *sum > 0;
            bin_sums(g, BEFORE_ALL, lane)[k * FM_GROUP] = *sum, *sum = 0;
        }
    return any;
}

void fm_survey_cuts(const fm_growing_node *node, const fm_bench *bench, fm_split *const *splits, int64_t count,
                    double to_beat) {
    group g;
    g.node = node, g.bench = bench;
    g.binned.rows = g.binned.places = node->rows, g.binned.count = node->count, g.binned.lanes = count;
    g.binned.samples = node->samples, g.binned.class_planes = node->class_slots;
    for (int lane = 0; lane < count; lane++) g.columns[lane] = &node->task->table->columns[splits[lane]->feature];
    choose_bins(&g);
    fill(&g);
    to_beat = find_best(&g, FM_CUT, splits, to_beat);
    if (g.has_gaps && move_gaps_first(&g, splits)) find_best(&g, FM_CUT_GAPS_FIRST, splits, to_beat);
}
