/* The functions of one build of this folder. Meson sets FM_LEVEL, which keeps the builds' symbols apart. */
#ifndef FM_LEVEL_H
#define FM_LEVEL_H

#include "compute/compute.h"
#include "simd/simd.h"

#define FM_JOIN(name, level) FM_TYPED(fm_##name##_##level)
#define FM_EXPAND(name, level) FM_JOIN(name, level)
#define FM_LOOP(name) FM_EXPAND(name, FM_LEVEL)

#define FM_EACH_LOOP(f)                                                                                                \
    f(multiply) f(squared_distances) f(manhattan_distances) f(multiply_transposed) f(multiply_sparse)                  \
        f(add_weighted_rows) f(add_to_lanes) f(transpose) f(convert_doubles) f(convert_floats) f(compress) f(moments)  \
            f(apply_profile) f(solve_block) f(greatest_score) f(best_scores) f(row_dot) f(row_add) f(gather_rows)      \
                f(activate) f(differentiate) f(drop_out) f(pointwise_loss) f(softmax_loss) f(update) f(blend)          \
                    f(sum_columns) f(scale_columns) f(add_runs) f(pool) f(unpool) f(spread_inputs) f(spread_deltas)    \
                        f(collect_outputs) f(spread_kernel) f(collect_kernel) f(add_product) f(factorise_block)        \
                            f(substitute) f(differentiate_profile) f(weigh_features) f(multiply_add) f(scale_tile)     \
                                f(sum_tile) f(sum_squares) f(widen_rows) f(mark_at_most) f(box_distances)              \
                                    f(find_lesser_ratios) f(keep_lesser) f(find_unsettled) f(rank_centres)             \
                                        f(step_lstm) f(step_map)

#ifdef FM_SINGLE
#    define FM_EACH_LOOP_FOR_DOUBLES(f)
#else
#    define FM_EACH_LOOP_FOR_DOUBLES(f)                                                                                \
        f(bin_ranks) f(fill_histograms) f(scan_histograms) f(centre_rows) f(add_to_groups) f(add_scaled_rows)          \
            f(scaled_distances) f(add_table_rows) f(weighted_median) f(find_range) f(feed_back_rows)                   \
                f(run_arma_filter)
#endif

#define FM_DECLARE_LOOP(name) __typeof__(*((fm_compute_table *)0)->name) FM_LOOP(name);
FM_EACH_LOOP(FM_DECLARE_LOOP)
FM_EACH_LOOP_FOR_DOUBLES(FM_DECLARE_LOOP)

#endif
