/* SMO with second-order pair selection (Fan, Chen and Lin) on a block whose kernel matrix is in cache.
 *
 * Scores are measured from the middle of the gap, in units of it. That keeps them accurate in single precision, with
 * enough to spare that a row's number can ride in a score's low bits: finding the best row is then a plain maximum. */
#include "compute/level.h"

/* Stands for a barred move. Infinity would turn into NaN when tagged with a row's number. */
static const fm_real BARRED = (fm_real)1e30;

/* The least curvature along a pair, so that duplicate rows and indefinite kernels step to a bound. */
static const fm_real FLAT = FM_BY_PRECISION(1e-30f, 1e-280);

typedef struct {
    _Alignas(FM_ALIGNMENT) fm_real residuals[FM_MAX_BLOCK], diagonal[FM_MAX_BLOCK];
    _Alignas(FM_ALIGNMENT) fm_real rising[2][FM_MAX_BLOCK], falling[2][FM_MAX_BLOCK];
    int64_t padded;
    double per_gap;
} block_scores;

FM_INLINE fm_vector tag(fm_vector scores, fm_bits numbers) {
    return (fm_vector)(((fm_bits)scores & -FM_MAX_BLOCK) | numbers);
}

FM_INLINE int64_t best_tagged(fm_vector best) {
    fm_real score = fm_greatest_lane(best);
    fm_lane_bits bits;
    memcpy(&bits, &score, sizeof bits);
    return bits & (FM_MAX_BLOCK - 1);
}

/* Within 13%, which is enough to rank pairs: subtracting the bits negates the exponent. */
FM_INLINE fm_vector rough_reciprocal(fm_vector v) { return (fm_vector)(2 * (fm_bits)fm_splat(1) - (fm_bits)v); }

FM_INLINE void set_offsets(block_scores *scores, const fm_smo_block *block, int64_t i, int sides) {
    fm_dual_form form = {block->form.epsilon, sides};
    for (int side = 0; side < sides; side++) {
        double shift = block->centres[0] - block->centres[side];
        double rising = (fm_rising_offset(&block->multipliers[i], form, side) + shift) * scores->per_gap;
        double falling = (fm_falling_offset(&block->multipliers[i], form, side) + shift) * scores->per_gap;
        scores->rising[side][i] = (fm_real)fm_larger(rising, -BARRED);
        scores->falling[side][i] = (fm_real)fm_smaller(falling, BARRED);
    }
}

FM_INLINE void set_scores(block_scores *scores, const fm_real *const *kernel, const fm_smo_block *block, int sides) {
    scores->padded = fm_round_up(block->count, 2 * FM_LANES);
    scores->per_gap = 1 / block->gap;
    for (int64_t i = 0; i < block->count; i++) {
        scores->residuals[i] = (fm_real)((block->residuals[i] - block->centres[0]) * scores->per_gap);
        scores->diagonal[i] = kernel[i][i];
        set_offsets(scores, block, i, sides);
    }
    for (int64_t i = block->count; i < scores->padded; i++) {
        scores->residuals[i] = scores->diagonal[i] = 0;
        for (int side = 0; side < sides; side++) scores->rising[side][i] = -BARRED, scores->falling[side][i] = BARRED;
    }
}

/* Applies residuals -= step * (rose - fell), and returns the row that then most wants to rise on `side`. */
FM_INLINE int64_t update_and_pick_riser(block_scores *scores, const fm_real *rose, const fm_real *fell, fm_real step,
                                        int side) {
    fm_vector best[2] = {fm_splat(-2 * BARRED), fm_splat(-2 * BARRED)};
    fm_bits numbers = fm_lane_numbers();
    for (int64_t at = 0; at < scores->padded;) {
        FM_UNROLL
        for (int half = 0; half < 2; half++, at += FM_LANES, numbers += FM_LANES) {
            fm_vector change = fm_load(fell + at) - fm_load(rose + at);
            fm_vector residuals = fm_fma(change, fm_splat(step), fm_load(scores->residuals + at));
            fm_store(scores->residuals + at, residuals);
            best[half] = fm_greater(best[half], tag(residuals + fm_load(scores->rising[side] + at), numbers));
        }
    }
    return best_tagged(fm_greater(best[0], best[1]));
}

/* The row whose fall against the riser gains most, violation^2 / curvature. Also measures the greatest violation. */
FM_INLINE int64_t pick_faller(const block_scores *scores, const fm_real *riser_row, int64_t riser, int side,
                              fm_real *gap) {
    fm_real top = scores->residuals[riser] + scores->rising[side][riser], own = scores->diagonal[riser];
    fm_vector least_curvature = fm_splat(FM_EPSILON * (fm_real)fabs(own) + FLAT);
    fm_vector best[2] = {0}, widest[2] = {0};
    fm_bits numbers = fm_lane_numbers();
    for (int64_t at = 0; at < scores->padded;) {
        FM_UNROLL
        for (int half = 0; half < 2; half++, at += FM_LANES, numbers += FM_LANES) {
            fm_vector bottom = fm_load(scores->residuals + at) + fm_load(scores->falling[side] + at);
            fm_vector violation = fm_greater(fm_splat(0), top - bottom);
            fm_vector curvature = fm_fma(fm_load(riser_row + at), fm_splat(-2), fm_load(scores->diagonal + at) + own);
            fm_vector gain = violation * violation * rough_reciprocal(fm_greater(curvature, least_curvature));
            best[half] = fm_greater(best[half], tag(gain, numbers));
            widest[half] = fm_greater(widest[half], violation);
        }
    }
    *gap = fm_greatest_lane(fm_greater(widest[0], widest[1]));
    return best_tagged(fm_greater(best[0], best[1]));
}

/* Moves the pair as far as the objective falls and the bounds allow. Returns the step in units of the gap. */
FM_INLINE fm_real move_pair(block_scores *scores, const fm_smo_block *block, int64_t riser, int64_t faller,
                            fm_real cross, int side, int sides) {
    fm_dual_form form = {block->form.epsilon, sides};
    fm_multiplier *up = &block->multipliers[riser], *down = &block->multipliers[faller];
    int up_part = fm_rising_part(up, form, side), down_part = fm_falling_part(down, form, side);

    double violation = (scores->residuals[riser] + scores->rising[side][riser]) -
                       (scores->residuals[faller] + scores->falling[side][faller]);
    double diagonals = (double)scores->diagonal[riser] + scores->diagonal[faller];
    double curvature = fm_larger(diagonals - 2.0 * cross, FM_EPSILON * fabs(diagonals) + FLAT);
    double room = fm_smaller(fm_room_to_rise(up, up_part), fm_room_to_fall(down, down_part));
    double step = fm_smaller(violation * block->gap / curvature, room);
    if (!(step > 0)) return 0;

    fm_move_coefficient(up, up_part, step);
    fm_move_coefficient(down, down_part, -step);
    set_offsets(scores, block, riser, sides);
    set_offsets(scores, block, faller, sides);
    return (fm_real)(step * scores->per_gap);
}

FM_INLINE int64_t solve(block_scores *scores, const fm_real *const *kernel, const fm_smo_block *block, int sides) {
    set_scores(scores, kernel, block, sides);
    fm_real tolerance = (fm_real)(block->tolerance * scores->per_gap), step = 0;
    int64_t steps = 0, last_riser = 0, last_faller = 0;
    for (int side = 0, settled = 0; settled < sides && steps < block->max_steps; side = sides - 1 - side) {
        int64_t riser = update_and_pick_riser(scores, kernel[last_riser], kernel[last_faller], step, side);
        if (riser >= block->count) break; /* only after an overflow */
        fm_real gap;
        int64_t faller = pick_faller(scores, kernel[riser], riser, side, &gap);
        bool violated = gap > tolerance && faller < block->count;
        step = violated ? move_pair(scores, block, riser, faller, kernel[riser][faller], side, sides) : 0;
        if (step > 0)
            steps++, settled = 0, last_riser = riser, last_faller = faller;
        else
            settled++;
    }
    return steps;
}

int64_t FM_LOOP(solve_block)(const fm_real *const *kernel, const fm_smo_block *block) {
    block_scores scores;
    return block->form.sides == 1 ? solve(&scores, kernel, block, 1) : solve(&scores, kernel, block, 2);
}
