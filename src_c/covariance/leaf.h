/* How one leaf of a kernel holds its rows and panels. */
#ifndef FM_LEAF_H
#define FM_LEAF_H

#include "covariance/covariance.h"

#define fm_leaf_pack FM_TYPED(fm_leaf_pack)
#define fm_leaf_prepare FM_TYPED(fm_leaf_prepare)
#define fm_leaf_measure FM_TYPED(fm_leaf_measure)
#define fm_wide_panel_view FM_TYPED(fm_wide_panel_view)
#define fm_wide_panel_pack FM_TYPED(fm_wide_panel_pack)
#define fm_wide_multiply FM_TYPED(fm_wide_multiply)
#define fm_wide_differences FM_TYPED(fm_wide_differences)

typedef enum {
    FM_DENSE_ROWS,
    FM_SPARSE_ROWS, /* mostly at the centre, so rows drop their zeros; panels are dense */
    FM_WIDE_ROWS,   /* too many columns for a dense panel, which holds only those that its rows use */
} fm_row_form;

typedef struct fm_leaf {
    const fm_term *term;
    fm_row_form form;
    int64_t depth;
    const double *centre; /* NULL for none */
    /* From this squared norm up, |x|^2 + |z|^2 - 2xz would cancel too much, and a row takes exact differences. */
    double far_norm;
} fm_leaf;

static inline bool fm_row_is_far(const fm_leaf *leaf, const fm_row *row) { return row->squared_norm >= leaf->far_norm; }

/* Up to FM_PANEL rows as the right operand of one leaf. */
typedef struct {
    const fm_real *norms, *values;
    /* For wide rows only. `values` has a line for each feature in use, found through a hash table. Line 0 means none.
     */
    const fm_row *rows;
    int64_t row_count;
    int hash_bits;
    int32_t *lines, *features;
    fm_real *shared_values; /* scratch: what another row has on those lines */
    int32_t *shared_lines;
} fm_leaf_panel;

/* Writes the rows' norms, then a line for each feature: (depth + 1) * FM_PANEL values. */
void fm_leaf_pack(const fm_leaf *leaf, const fm_row *rows, int64_t count, fm_real *out);

/* The left operand of one leaf, with all that does not change from panel to panel. */
typedef struct {
    const fm_row *rows;
    const fm_real **values;
    int64_t *run_ends;    /* of the run of far rows, or of near ones, that each row is in */
    fm_leaf_panel packed; /* wide rows that are few make a panel themselves, so that the many need none */
} fm_leaf_rows;

/* A row of a tile, and the column that holds the same point. */
typedef struct {
    int row, column;
} fm_self;

/* Check the arena afterwards. */
fm_leaf_rows fm_leaf_prepare(const fm_leaf *leaf, const fm_row *rows, int64_t count, fm_arena *arena);

/* tile[count][FM_PANEL] = the leaf's values for the rows from `first`. `selves` ends with a row of -1.
 * `measures`, if not NULL, gets what the profile was applied to, for an exact kernel. */
void fm_leaf_measure(const fm_leaf *leaf, const fm_leaf_rows *left, int64_t first, int64_t count,
                     const fm_leaf_panel *panel, const fm_self *selves, fm_real *tile, fm_real *measures);

/* Check the arena after either. A view has rows and norms, but no lines. */
fm_leaf_panel fm_wide_panel_view(const fm_row *rows, int64_t count, fm_arena *arena);
fm_leaf_panel fm_wide_panel_pack(const fm_row *rows, int64_t count, fm_arena *arena);

/* Either side may be the packed one, and the bits are the same. */
void fm_wide_multiply(const fm_leaf_rows *left, int64_t first, int64_t count, const fm_leaf_panel *right,
                      fm_real *tile);
void fm_wide_differences(fm_measure measure, const fm_row *rows, int64_t count, const fm_leaf_panel *panel,
                         fm_real *tile);

#endif
