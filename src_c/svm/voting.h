/* From one sample's decisions for each pair of classes, in order, to a class. A positive one favours the earlier. */
#ifndef FM_VOTING_H
#define FM_VOTING_H

#include "svm/svm.h"

/* Writes each class's votes. With `confidence`, adds a fraction under 1/3 that rises with its sum of decisions. */
void fm_count_votes(const double *decisions, int64_t classes, double *confidence, double *votes);

/* Whether the winner could change, or tie, if each decision moved by `rounding` times its pair's size. `scratch` holds
 * two values for each class. */
bool fm_vote_is_in_doubt(const double *decisions, const double *sizes, double rounding, int64_t classes,
                         bool ties_matter, double *scratch);

/* `scratch` holds classes * (classes + 1) values. */
void fm_class_probabilities(const fm_svm_model *model, const double *decisions, int64_t winner, double *scratch,
                            double *probabilities);

#endif
