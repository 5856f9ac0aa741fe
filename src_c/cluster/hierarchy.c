/* From merges in any order to SciPy's form, in which merge k makes cluster rows + k. */
#include <stdlib.h>

#include "cluster/hierarchy.h"

/* Until they are numbered, their sizes hold the order that they were made in. */
static int by_height(const void *a, const void *b) {
    const fm_merge *first = a, *second = b;
    double difference = first->height != second->height ? first->height - second->height : first->size - second->size;
    return (difference > 0) - (difference < 0);
}

static int64_t root_of(int64_t *parents, int64_t node) {
    while (parents[node] != node) node = parents[node] = parents[parents[node]];
    return node;
}

static fm_status number_clusters(fm_merge *merges, int64_t rows) {
    int64_t *parents = malloc(2 * (size_t)rows * sizeof *parents);
    if (!parents) return FM_NO_MEMORY;
    for (int64_t node = 0; node < 2 * rows; node++) parents[node] = node;
    for (int64_t k = 0; k < rows - 1; k++) merges[k].size = (double)k;
    qsort(merges, (size_t)rows - 1, sizeof *merges, by_height);
    for (int64_t k = 0; k < rows - 1; k++) {
        int64_t a = root_of(parents, (int64_t)merges[k].first), b = root_of(parents, (int64_t)merges[k].second);
        parents[a] = parents[b] = rows + k;
        merges[k] = (fm_merge){(double)fm_min(a, b), (double)fm_max(a, b), merges[k].height,
                               (a < rows ? 1 : merges[a - rows].size) + (b < rows ? 1 : merges[b - rows].size)};
    }
    free(parents);
    return FM_OK;
}

fm_status fm_link_rows(fm_context *context, const fm_matrix *X, fm_separation separation, fm_linkage linkage,
                       fm_merge *merges) {
    FM_TRY(linkage == FM_WARD_LINKAGE ? fm_link_by_ward(context, X, merges)
           : linkage == FM_SINGLE_LINKAGE && separation != FM_GIVEN_DISTANCES
               ? fm_link_by_spanning(context, X, separation, merges)
               : fm_link_by_matrix(context, X, separation, linkage, merges));
    return number_clusters(merges, X->rows);
}
