/* The gain of each cut between a histogram's bins, and a bound on those of the cuts that a bin hides. */
#include "compute/level.h"

/* What lies before the cut in hand. Each class's part is in the job's scratch. */
typedef struct {
    fm_vector weight, gain;
    fm_vector deviation, squares, per_left, per_right; /* for squares */
    fm_vector impurity;                                /* for the others */
} left_side;

FM_INLINE fm_vector plane(const double *sums, int64_t number) { return fm_load(sums + number * FM_GROUP); }

typedef struct {
    fm_vector squared, farthest_squared;
} deviations;

/* Whatever the order of a bin's rows, a sum stays between all of its rises and all of its falls. */
FM_INLINE fm_vector move(fm_vector deviation, fm_vector rise, fm_vector fall, deviations *sums) {
    fm_vector farthest = fm_greater(deviation + rise, fall - deviation);
    deviation += rise - fall;
    sums->squared += deviation * deviation, sums->farthest_squared += farthest * farthest;
    return deviation;
}

/* The gain is d^2 (1/L + 1/R), for the sides' weights L and R, and the left sum d of distances from the node's mean.
 * Near either end the factor has no bound, but there d^2 is at most a side's weight times its sum of squares. */
FM_INLINE fm_vector pass_squares(const fm_bin_scan *job, int64_t classes, const double *sums, fm_vector weight,
                                 double *scratch, left_side *left) {
    left_side before = *left;
    deviations found = {0};
    if (classes <= 2) { /* the second class's share is like a value */
        fm_vector rise = classes ? plane(sums, 1) * job->highest : plane(sums, FM_RISE_PLANE);
        fm_vector fall = classes ? plane(sums, 0) * job->lowest : plane(sums, FM_FALL_PLANE);
        left->deviation = move(left->deviation, rise, fall, &found);
        left->squares += rise * job->highest + fall * job->lowest;
    }
    for (int64_t k = 0; k < classes && classes > 2; k++) {
        double share = job->class_weights[k] * (1 / job->weight);
        fm_vector own = plane(sums, k), rise = own * (1 - share), fall = (weight - own) * share;
        fm_store(scratch + k * FM_GROUP, move(plane(scratch, k), rise, fall, &found));
        left->squares += rise * (1 - share) + fall * share;
    }
    double copies = classes == 2 ? 2 : 1;
    fm_vector first = fm_greater(left->weight, fm_splat(1e-90 * job->weight));
    fm_vector second = fm_greater(job->weight - first, fm_splat(FM_LEAST_SHARE * job->weight));
    fm_vector per_both = copies / (first * second);
    left->per_left = second * per_both, left->per_right = first * per_both;
    left->gain = found.squared * (left->per_left + left->per_right);
    fm_vector steepest = fm_greater(before.per_left + before.per_right, left->per_left + left->per_right);
    fm_vector at_an_end =
        fm_lesser(left->squares * left->per_right, (job->most_squares - before.squares) * before.per_left);
    return fm_lesser(found.farthest_squared * steepest, at_an_end * job->weight);
}

FM_INLINE fm_vector x_log_x(fm_vector x) { return x * fm_log(fm_greater(x, fm_splat(DBL_MIN))); }

/* More rows never lower a side's weighted impurity, so no cut in a bin does better than leaving the bin out. */
FM_INLINE fm_vector pass_impurities(const fm_bin_scan *job, int64_t classes, bool in_nats, const double *sums,
                                    double *scratch, left_side *left) {
    fm_vector first = {0}, second = {0}, before = left->impurity, rest = job->weight - left->weight;
    for (int64_t k = 0; k < classes; k++) {
        fm_vector passed = plane(scratch, k) + plane(sums, k), to_come = job->class_weights[k] - passed;
        fm_store(scratch + k * FM_GROUP, passed);
        first = in_nats ? first + x_log_x(passed) : fm_greater(first, passed);
        second = in_nats ? second + x_log_x(to_come) : fm_greater(second, to_come);
    }
    left->impurity = (in_nats ? x_log_x(left->weight) : left->weight) - first;
    fm_vector most = job->ceiling - ((in_nats ? x_log_x(rest) : rest) - second);
    left->gain = fm_greater(most - left->impurity, fm_splat(0));
    return most - before;
}

FM_INLINE void scan_lanes(fm_histograms of, fm_bin_scan *out, int lane, bool is_bounded) {
    const fm_bin_scan job = *out;
    double *scratch = job.scratch + lane;
    for (int64_t k = 0; k < of.classes; k++) fm_store(scratch + k * FM_GROUP, fm_splat(0));
    left_side left = {.per_left = fm_splat(1e90 / job.weight)};
    fm_vector best = fm_splat(-1), to_beat = best, best_bin = {0}, greatest = best, rows = {0}, varies = {0};
    for (int64_t bin = job.first_bin; bin < job.end_bin; bin++) {
        const double *sums = of.sums + bin * of.planes * FM_GROUP + lane;
        fm_vector weight = plane(sums, 0);
        for (int64_t k = 1; k < of.classes; k++) weight += plane(sums, k);
        fm_vector lighter = fm_lesser(weight, left.weight), gain = fm_select(lighter > 0, left.gain, fm_splat(-1));
        varies = fm_greater(varies, lighter);
        if (of.counts_rows) {
            gain = fm_select(fm_lesser(rows, job.rows - rows) >= job.min_rows, gain, fm_splat(-1));
            gain = fm_select(fm_lesser(left.weight, job.weight - left.weight) >= job.min_weight, gain, fm_splat(-1));
            rows += plane(sums, of.planes - 1);
        }
        fm_bits better = gain > to_beat;
        best = fm_select(better, gain, best), to_beat = fm_select(better, gain + job.tolerance, to_beat);
        best_bin = fm_select(better, fm_splat((double)bin), best_bin);

        left.weight += weight;
        fm_vector bound =
            of.impurity <= FM_SQUARES_OF_CLASSES
                ? pass_squares(&job, of.classes, sums, weight, scratch, &left)
                : pass_impurities(&job, of.classes, of.impurity == FM_ENTROPY_OF_CLASSES, sums, scratch, &left);
        if (!is_bounded) continue;
        fm_store(&job.bounds[bin][lane], bound = fm_select(weight > 0, bound, fm_splat(-INFINITY)));
        greatest = fm_greater(greatest, bound);
    }
    fm_store(out->gains + lane, best), fm_store(out->bins + lane, best_bin);
    fm_store(out->varies + lane, varies), fm_store(out->greatest_bounds + lane, greatest);
}

/* The constants let the compiler drop what each case does not need. */
FM_INLINE void scan_as(fm_histograms of, fm_impurity impurity, int64_t classes, fm_bin_scan *job, int lane) {
    of.impurity = impurity, of.classes = classes;
    job->bounds ? scan_lanes(of, job, lane, true) : scan_lanes(of, job, lane, false);
}

void FM_LOOP(scan_histograms)(const fm_histograms *of, int64_t lanes, fm_bin_scan *job) {
    for (int lane = 0; lane < lanes; lane += FM_LANES)
        if (of->impurity > FM_SQUARES_OF_CLASSES)
            scan_lanes(*of, job, lane, job->bounds);
        else if (of->classes > 2)
            scan_as(*of, FM_SQUARES_OF_CLASSES, of->classes, job, lane);
        else if (of->classes)
            scan_as(*of, FM_SQUARES_OF_CLASSES, 2, job, lane);
        else
            scan_as(*of, FM_SQUARES_OF_VALUES, 0, job, lane);
}
