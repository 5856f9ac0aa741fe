#include "cluster/hierarchy.h"

fm_status fm_gather_crowd(const fm_matrix *X, fm_separation separation, fm_arena *arena, fm_crowd *out) {
    int64_t room = fm_round_up(X->rows, FM_PANEL);
    *out = (fm_crowd){FM_TAKE(arena, double, room * X->columns),
                      X->columns,
                      X->rows,
                      FM_TAKE(arena, int64_t, X->rows),
                      FM_TAKE(arena, int64_t, X->rows),
                      separation == FM_MANHATTAN_ROWS};
    double *row = FM_TAKE(arena, double, X->columns);
    if (arena->failed) return FM_NO_MEMORY;
    for (int64_t i = 0; i < room; i++) {
        if (i < X->rows) fm_matrix_gather(X, i, NULL, X->columns, row), out->ids[i] = out->places[i] = i;
        for (int64_t j = 0; j < X->columns; j++) fm_coordinates(out, i)[j * FM_PANEL] = i < X->rows ? row[j] : INFINITY;
    }
    return FM_OK;
}

void fm_read_point(const fm_crowd *crowd, int64_t place, double *out) {
    for (int64_t j = 0; j < crowd->features; j++) out[j] = fm_coordinates(crowd, place)[j * FM_PANEL];
}

void fm_remove_point(fm_crowd *crowd, int64_t place) {
    int64_t last = --crowd->count;
    double *to = fm_coordinates(crowd, place), *from = fm_coordinates(crowd, last);
    for (int64_t j = 0; j < crowd->features * FM_PANEL; j += FM_PANEL) to[j] = from[j], from[j] = INFINITY;
    crowd->places[crowd->ids[place] = crowd->ids[last]] = place;
}

void fm_measure_panel(const fm_crowd *crowd, int64_t panel, const double *const *rows, int64_t count, double *out,
                      int64_t stride) {
    fm_tile tile = fm_panel_product(fm_coordinates(crowd, panel * FM_PANEL), count, out);
    tile.a = rows, tile.depth = crowd->features, tile.c_stride = stride;
    (crowd->is_manhattan ? fm_compute()->manhattan_distances : fm_compute()->squared_distances)(&tile);
}
