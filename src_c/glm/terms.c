/* From features to the terms that are weighted. A value that is not finite spoils a term, and so the scores. */
#include "glm/terms.h"

static fm_status binarise(const fm_scorer *scorer, int64_t count, fm_arena *arena, fm_block *block) {
    for (int64_t i = 0; i < count; i++) {
        const double **row = block->sparse_rows ? &block->sparse_rows[i].values : &block->rows[i], *values = *row;
        int64_t length = block->sparse_rows ? block->sparse_rows[i].length : scorer->features;
        double *restrict bits = FM_TAKE(arena, double, length), threshold = scorer->threshold;
        if (arena->failed) return FM_NO_MEMORY;
        for (int64_t k = 0; k < length; k++) bits[k] = (values[k] - values[k]) + (values[k] > threshold ? 1.0 : 0.0);
        *row = bits;
    }
    return FM_OK;
}

/* A category that was never seen has a term of 0. */
static fm_status look_up_categories(const fm_scorer *scorer, int64_t count, fm_arena *arena, fm_block *block) {
    int64_t features = scorer->features;
    double *values = FM_TAKE(arena, double, count *features);
    int32_t *terms = FM_TAKE(arena, int32_t, count *features);
    block->sparse_rows = FM_TAKE(arena, fm_row, count);
    if (arena->failed) return FM_NO_MEMORY;
    for (int64_t i = 0; i < count; i++, values += features, terms += features) {
        for (int64_t j = 0; j < features; j++) {
            double x = block->rows[i][j];
            bool is_known = x >= 0 && x < (double)(scorer->table[j + 1] - scorer->table[j]);
            values[j] = (x - x) + is_known, terms[j] = is_known ? (int32_t)(scorer->table[j] + (int64_t)x) : 0;
        }
        block->sparse_rows[i] = (fm_row){values, terms, .length = (int32_t)features};
    }
    return FM_OK;
}

static fm_status expand(const fm_scorer *scorer, int64_t count, fm_arena *arena, fm_block *block) {
    int64_t width = scorer->weights.columns, degrees = scorer->degree + 1;
    double *chebyshev = FM_TAKE(arena, double, scorer->features *degrees),
           *terms = FM_TAKE(arena, double, count *width);
    if (arena->failed) return FM_NO_MEMORY;
    for (int64_t i = 0; i < count; block->rows[i++] = terms, terms += width) {
        for (int64_t j = 0; j < scorer->features; j++) {
            double u = block->rows[i][j] * scorer->scales[j], *own = chebyshev + j * degrees;
            if (!isfinite(block->rows[i][j])) return FM_NOT_FINITE;
            for (int64_t p = 0; p < degrees; p++) own[p] = p == 0 ? 1 : p == 1 ? u : 2 * u * own[p - 1] - own[p - 2];
        }
        const int64_t *term = scorer->table;
        for (int64_t t = 0; t < width; t++, term += FM_TERM_FIELDS)
            terms[t] = (term[FM_EARLIER_TERM] < 0 ? 1 : terms[term[FM_EARLIER_TERM]]) *
                       chebyshev[term[FM_TERMS_FEATURE] * degrees + term[FM_TERMS_DEGREE]];
    }
    return FM_OK;
}

static bool stays_sparse(const fm_scorer *scorer, const fm_matrix *X) {
    return fm_matrix_is_sparse(X) && scorer->terms <= FM_BINARISED_TERMS && !scorer->centres;
}

bool fm_has_sparse_terms(const fm_scorer *scorer, const fm_matrix *X) {
    return stays_sparse(scorer, X) || scorer->terms == FM_CATEGORY_TERMS;
}

fm_status fm_read_terms(const fm_scorer *scorer, const fm_matrix *X, int64_t first, int64_t count, fm_arena *arena,
                        fm_block *out) {
    const double *centre = fm_has_own_centres(scorer) ? NULL : scorer->centres;
    FM_TRY(stays_sparse(scorer, X) ? fm_view_sparse_rows(X, first, count, arena, out)
                                   : fm_view_dense_rows(X, first, count, centre, arena, out));
    switch (scorer->terms) {
    case FM_BINARISED_TERMS: return binarise(scorer, count, arena, out);
    case FM_CATEGORY_TERMS: return look_up_categories(scorer, count, arena, out);
    case FM_POLYNOMIAL_TERMS: return expand(scorer, count, arena, out);
    default: return FM_OK;
    }
}
