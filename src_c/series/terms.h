#ifndef FM_SERIES_TERMS_H
#define FM_SERIES_TERMS_H

#include "series/series.h"

/* out[term][t - first], for `count` samples. The rows are `stride` apart. */
void fm_fill_terms(const fm_lag_table *table, int64_t first, int64_t count, double *out, int64_t stride);

#endif
