#include <math.h>

#include "svm/voting.h"

void fm_count_votes(const double *decisions, int64_t classes, double *confidence, double *votes) {
    for (int64_t c = 0; c < classes; c++) votes[c] = 0;
    const double *decision = decisions;
    for (int64_t i = 0; i < classes; i++) {
        int64_t won = 0;
        for (int64_t j = i + 1; j < classes; j++, decision++) won += *decision > 0, votes[j] += !(*decision > 0);
        votes[i] += (double)won;
    }
    if (!confidence) return;
    for (int64_t c = 0; c < classes; c++) confidence[c] = 0;
    for (int64_t i = 0; i < classes; i++) {
        double sum = confidence[i];
        for (int64_t j = i + 1; j < classes; j++, decisions++) sum += *decisions, confidence[j] -= *decisions;
        votes[i] += fm_tie_breaker(sum);
    }
}

bool fm_vote_is_in_doubt(const double *decisions, const double *sizes, double rounding, int64_t classes,
                         bool ties_matter, double *scratch) {
    bool any_close = false;
    for (int64_t pair = 0; pair < classes * (classes - 1) / 2; pair++)
        any_close |= !(fabs(decisions[pair]) > rounding * sizes[pair]);
    if (!any_close && !ties_matter) return false;

    double *fewest = scratch, *most = scratch + classes;
    fm_count_votes(decisions, classes, NULL, fewest);
    int64_t winner = fm_winner(fewest, classes);
    for (int64_t c = 0; c < classes; c++) most[c] = fewest[c];
    for (int64_t i = 0, pair = 0; i < classes; i++)
        for (int64_t j = i + 1; j < classes; j++, pair++)
            if (!(fabs(decisions[pair]) > rounding * sizes[pair]))
                fewest[decisions[pair] > 0 ? i : j]--, most[decisions[pair] > 0 ? j : i]++;
    for (int64_t c = 0; c < classes; c++)
        if (c != winner && most[c] >= fewest[winner]) return true;
    return false;
}
