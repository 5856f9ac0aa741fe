/* Exact cuts at the speed of histograms. Bins give a bound on the cuts inside them, and only those that could hold the
 * best cut have their rows sorted. */
#ifndef FM_SURVEY_H
#define FM_SURVEY_H

#include "tree/node.h"

typedef struct fm_survey fm_survey;

/* One thread's memory, or NULL if the task's cuts can't be found in this way. */
fm_survey *fm_open_survey(const fm_tree_task *task, fm_arena *arena);

/* Each feature is a dense column of numbers, and there are at most FM_GROUP. Only the first of the best splits gets a
 * gain, and only if that is over `to_beat`. */
void fm_survey_cuts(const fm_growing_node *node, const fm_bench *bench, fm_split *const *splits, int64_t count,
                    double to_beat);

#endif
