/* Between a block of a strided matrix and a panel. */
#include "compute/compute.h"
#include "product/product.h"

void fm_read_panel(fm_block_of block, fm_real *panel) {
    const fm_matrix *matrix = block.matrix;
    if (matrix->row_stride == sizeof(fm_real)) {
        const fm_real *columns[FM_PANEL];
        for (int64_t j = 0; j < block.width; j++) columns[j] = fm_entry(matrix, block.row, block.column + j);
        fm_pack_panel(columns, block.width, block.height, panel);
        return;
    }
    for (int64_t i = block.row; i < block.row + block.height; i++, panel += FM_PANEL)
        if (block.width == FM_PANEL && matrix->value_stride == sizeof(fm_real))
            memcpy(panel, fm_entry(matrix, i, block.column), FM_PANEL * sizeof(fm_real));
        else
            for (int64_t j = 0; j < FM_PANEL; j++)
                panel[j] = j < block.width ? *fm_entry(matrix, i, block.column + j) : 0;
}

static void write_run(fm_real *to, int64_t stride, const fm_real *from, int64_t count) {
    if (stride != sizeof(fm_real))
        for (int64_t i = 0; i < count; i++) *(fm_real *)((char *)to + i * stride) = from ? from[i] : 0;
    else if (from)
        memcpy(to, from, (size_t)count * sizeof *to);
    else
        fm_clear(to, count);
}

void fm_write_panel(fm_block_of block, const fm_real *panel) {
    const fm_matrix *matrix = block.matrix;
    if (matrix->row_stride != sizeof(fm_real)) {
        for (int64_t i = 0; i < block.height; i++)
            write_run(fm_entry(matrix, block.row + i, block.column), matrix->value_stride,
                      panel ? panel + i * FM_PANEL : NULL, block.width);
        return;
    }
    /* The transposition writes whole vectors, so the last rows go through a buffer. */
    const fm_real *rows[FM_PANEL];
    int64_t whole = panel ? block.height / FM_PANEL * FM_PANEL : 0;
    for (int64_t i = 0; i < whole; i += FM_PANEL) {
        fm_grid out = {fm_entry(matrix, block.row + i, block.column), block.width, FM_PANEL,
                       matrix->value_stride / (int64_t)sizeof(fm_real)};
        fm_compute()->transpose(fm_point_at(rows, panel + i * FM_PANEL, FM_PANEL, FM_PANEL), FM_PANEL, &out);
    }
    int64_t left = block.height - whole;
    if (left == 0) return;
    fm_real last[FM_PANEL * FM_PANEL];
    if (panel) fm_pack_panel(fm_point_at(rows, panel + whole * FM_PANEL, left, FM_PANEL), left, block.width, last);
    for (int64_t j = 0; j < block.width; j++)
        write_run(fm_entry(matrix, block.row + whole, block.column + j), sizeof(fm_real),
                  panel ? last + j * FM_PANEL : NULL, left);
}
