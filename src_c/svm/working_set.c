#include "svm/working_set.h"

enum {
    MOST_KEPT = 256, /* with the intake, a block that mostly fits the second-level cache */
    MOST_INTAKE = 512,
    LEAST_INTAKE = 32,
    WHOLE_SET = 128, /* so few rows make one block */
    /* The intake is this many times the new rows that moved. A larger block costs more, but saves rounds. */
    INTAKE_PER_MOVE = 3,
    /* With many support vectors it grows anyway, because each round passes over all the rows. */
    MOVES_PER_INTAKE = 4,
};

fm_working_set fm_working_set_new(const fm_dual *dual, bool tour, fm_arena *arena) {
    return (fm_working_set){
        .positions = FM_TAKE(arena, int64_t, MOST_KEPT + MOST_INTAKE),
        .intake = LEAST_INTAKE,
        .toured = tour && dual->count > WHOLE_SET ? 0 : dual->count,
        .is_member = FM_TAKE_ZEROED(arena, bool, dual->count),
        .ranks = FM_TAKE(arena, int16_t, dual->padded),
    };
}

static int64_t common_divisor(int64_t a, int64_t b) { return b ? common_divisor(b, a % b) : a; }

int64_t fm_scattering_stride(int64_t count) {
    int64_t stride = (int64_t)((double)count * 0.6180339887498949);
    while (common_divisor(stride, count) != 1) stride++;
    return stride;
}

static void admit(fm_working_set *set, int64_t row) {
    if (set->is_member[row]) return;
    set->is_member[row] = true;
    set->positions[set->count++] = row;
}

/* The newest are kept first, so that every free row has its turn. */
static void keep_free_rows(fm_working_set *set, const fm_dual *dual) {
    int64_t free_rows = 0;
    for (int64_t i = 0; i < set->count; i++) {
        int64_t row = set->positions[i];
        set->is_member[row] = false;
        if (fm_dual_is_free(dual, row, 0) || fm_dual_is_free(dual, row, 1)) set->positions[free_rows++] = row;
    }
    set->count = 0;
    for (int64_t i = fm_max(0, free_rows - MOST_KEPT); i < free_rows; i++) admit(set, set->positions[i]);
    set->kept = set->count;
}

static void admit_violators(fm_working_set *set, const fm_dual *dual, const fm_extremes *extremes, int side) {
    double gap = extremes->top[side] - extremes->bottom[side];
    if (!(gap > 0)) return;
    for (int falling = 0; falling < 2; falling++) {
        int64_t best[FM_MAX_BLOCK];
        int64_t found =
            fm_compute()->best_scores(dual->residuals, falling ? dual->falling[side] : dual->rising[side], dual->padded,
                                      falling ? extremes->top[side] : extremes->bottom[side], (falling ? -1 : 1) / gap,
                                      set->ranks, set->intake / 2 / dual->form.sides, best);
        for (int64_t i = 0; i < found; i++) admit(set, best[i]);
    }
}

void fm_working_set_choose(fm_working_set *set, const fm_dual *dual, const fm_extremes *extremes) {
    keep_free_rows(set, dual);
    if (dual->count <= WHOLE_SET) {
        for (int64_t row = 0; row < dual->count; row++) admit(set, row);
    } else if (set->toured < dual->count) {
        int64_t stride = fm_scattering_stride(dual->count), end = fm_min(dual->count, set->toured + MOST_INTAKE);
        while (set->toured < end) admit(set, set->toured++ * stride % dual->count);
    } else {
        for (int side = 0; side < dual->form.sides; side++) admit_violators(set, dual, extremes, side);
    }
}

void fm_working_set_review(fm_working_set *set, const fm_dual *dual, const fm_multiplier *solved) {
    int64_t moved = 0;
    for (int64_t i = set->kept; i < set->count; i++)
        moved += fm_coefficient(&solved[i]) != fm_coefficient(&dual->multipliers[set->positions[i]]);
    set->all_moved += moved;
    int64_t wanted = fm_max(INTAKE_PER_MOVE * moved, set->all_moved / MOVES_PER_INTAKE);
    set->intake = fm_min(MOST_INTAKE, fm_max(LEAST_INTAKE, wanted));
}
