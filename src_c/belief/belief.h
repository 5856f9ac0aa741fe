/* Exact inference in a discrete Bayesian network, by variable elimination. */
#ifndef FM_BELIEF_H
#define FM_BELIEF_H

#include "runtime/runtime.h"

typedef struct {
    int64_t count;
    const int64_t *sizes;
    const int64_t *order;             /* parents first */
    const int64_t *families, *starts; /* each variable's parents and then itself, and where each family starts */
    const double *chances, *logs;     /* the tables, with an axis for each of the family */
    const int64_t *offsets;           /* of the tables */
    const double *faintest;           /* each table's least entry above 0 */
} fm_belief_network;

typedef struct {
    const int64_t *observed; /* each variable's value, or -1 */
    const int64_t *asked;
    int64_t asked_count;
    double *posterior; /* with an axis for each that is asked */
    int64_t *draws;    /* (variables, rows), from the posterior. Nothing may be asked as well */
    int64_t rows;
    uint64_t seed;
    bool draws_likeliest;

    double log_probability; /* of the evidence. At -inf nothing else is written */
    double bytes_refused;   /* or 0, if the tables fit in memory */
} fm_inquiry;

fm_status fm_infer(fm_context *context, const fm_belief_network *network, fm_inquiry *inquiry);

#endif
