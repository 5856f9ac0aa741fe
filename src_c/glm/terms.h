#ifndef FM_GLM_TERMS_H
#define FM_GLM_TERMS_H

#include "glm/glm.h"

/* A scorer's terms for some rows. They are sparse if the block has `sparse_rows`. */
fm_status fm_read_terms(const fm_scorer *scorer, const fm_matrix *X, int64_t first, int64_t count, fm_arena *arena,
                        fm_block *out);

static inline bool fm_has_own_centres(const fm_scorer *scorer) {
    return scorer->terms == FM_DISTANCE_TERMS || scorer->terms == FM_WHITENED_TERMS;
}

bool fm_has_sparse_terms(const fm_scorer *scorer, const fm_matrix *X);

#endif
