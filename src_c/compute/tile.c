/* The register-blocked tile product. One body, inlined with constant shapes, gives every variant. */
#include "compute/level.h"

typedef enum { PRODUCT, SQUARED_DIFFERENCE, ABSOLUTE_DIFFERENCE } combination;

/* A narrow strip takes more rows, to hide the FMA's latency and to make more of each load. */
enum { TILE_COLUMNS = FM_TILE_VECTORS * FM_LANES, THIN_TILE_ROWS = 8 };

/* Bytes of a panel of c to ask for in each step. All at once, the requests would hold up the loads of b. */
enum { OWN_FETCH_STEP = 16 };

typedef struct {
    combination combine;
    int vectors;
    bool ragged;  /* the last vector is only partly inside the tile */
    bool fetches; /* a step of the sum also asks for a little of the region ahead */
    bool listed;  /* a is read through its offsets */
    bool adds;    /* to c, at the end, by when it has been fetched */
} strip_shape;

typedef struct {
    uintptr_t next, step;
} fetcher;

FM_INLINE fm_vector combine(combination how, fm_vector a, fm_vector b, fm_vector sum) {
    if (how == PRODUCT) return fm_fma(a, b, sum);
    return how == SQUARED_DIFFERENCE ? fm_fma(a - b, a - b, sum) : sum + fm_abs(a - b);
}

FM_INLINE fm_vector load_part(const fm_real *from, int v, strip_shape shape, int last_lanes) {
    from += v * FM_LANES;
    return shape.ragged && v == shape.vectors - 1 ? fm_load_first(from, last_lanes) : fm_load(from);
}

#define FOR_EACH_SUM(statement)                                                                                        \
    FM_UNROLL                                                                                                          \
    for (int i = 0; i < rows; i++) FM_UNROLL                                                                           \
    for (int v = 0; v < shape.vectors; v++) statement

FM_INLINE void run_registers(const fm_tile *tile, int64_t row, int64_t column, int rows, strip_shape shape,
                             fetcher *ahead) {
    int last_lanes = shape.ragged ? (int)(tile->columns - column) - (shape.vectors - 1) * FM_LANES : FM_LANES;
    int64_t a_step = tile->a_step, b_stride = tile->b_stride, c_stride = tile->c_stride;
    const fm_real *a[THIN_TILE_ROWS], *b = tile->b + column;
    fm_real *c = tile->c + row * c_stride + column;
    fm_vector sums[THIN_TILE_ROWS][FM_TILE_VECTORS];

    FM_UNROLL
    for (int i = 0; i < rows; i++) a[i] = tile->a[row + i];
    if (shape.adds) {
        FOR_EACH_SUM(sums[i][v] = fm_splat(0));
        FOR_EACH_SUM(if (!shape.fetches && v * FM_VECTOR_BYTES % FM_ALIGNMENT == 0)
                         __builtin_prefetch(c + i * c_stride + v * FM_LANES, 1));
    } else if (tile->accumulate) {
        FOR_EACH_SUM(sums[i][v] = load_part(c + i * c_stride, v, shape, last_lanes));
    } else if (tile->bias) {
        FOR_EACH_SUM(sums[i][v] = load_part(tile->bias + column, v, shape, last_lanes));
    } else {
        FOR_EACH_SUM(sums[i][v] = fm_splat(0));
    }
    int64_t at = 0;
    const int64_t *offsets = tile->a_offsets;
    uintptr_t fetched = shape.fetches ? ahead->next : 0, fetch_step = shape.fetches ? ahead->step : 0;
    uintptr_t own = (uintptr_t)c;
    for (const fm_real *end = b + tile->depth * b_stride; b != end; at += a_step, b += b_stride) {
        if (shape.listed) at = *offsets++;
        /* One index serves all the rows. Left to itself, the compiler gives each an addition that holds up an FMA. */
        __asm__("" : "+r"(at));
        if (shape.fetches) __builtin_prefetch((const void *)fetched, 0, 2), fetched += fetch_step;
        if (shape.fetches && shape.adds) __builtin_prefetch((const void *)own, 1), own += OWN_FETCH_STEP;
        fm_vector right[FM_TILE_VECTORS];
        FM_UNROLL
        for (int v = 0; v < shape.vectors; v++) right[v] = load_part(b, v, shape, last_lanes);
        FOR_EACH_SUM(sums[i][v] = combine(shape.combine, fm_splat(a[i][at]), right[v], sums[i][v]));
    }
    if (shape.fetches) ahead->next = fetched;
    if (shape.adds) {
        __asm__("" : "+r"(c)); /* or else every address that was fetched is saved on the stack */
        fm_vector sign = fm_splat(tile->sign);
        FOR_EACH_SUM(sums[i][v] = fm_fma(sums[i][v], sign, fm_load(c + i * c_stride + v * FM_LANES)));
    } else if (tile->rectify) {
        FOR_EACH_SUM(sums[i][v] = fm_greater(fm_splat(0), sums[i][v]));
    } else if (tile->gate) {
        const fm_real *gate = tile->gate + row * c_stride + column;
        FOR_EACH_SUM(sums[i][v] = fm_where_positive(load_part(gate + i * c_stride, v, shape, last_lanes), sums[i][v]));
    }
    FOR_EACH_SUM(fm_store_part(c + i * c_stride + v * FM_LANES, sums[i][v],
                               shape.ragged && v == shape.vectors - 1 ? last_lanes : FM_LANES));
}

/* Full blocks of rows. Returns how many rows they cover. */
FM_INLINE int64_t run_blocks(const fm_tile *tile, int64_t column, strip_shape shape, fetcher *ahead) {
    /* A difference needs a register of its own. */
    int rows = shape.combine != PRODUCT ? 4 : shape.vectors < FM_TILE_VECTORS ? THIN_TILE_ROWS : FM_TILE_ROWS;
    /* Two blocks of four rows are quicker than one of six and one of two. */
    int64_t row = 0, end = rows == 6 && tile->rows % 6 == 2 ? tile->rows - 8 : tile->rows;
    for (; row + rows <= end; row += rows) run_registers(tile, row, column, rows, shape, ahead);
    return row;
}

FM_INLINE void run_last_rows(const fm_tile *tile, int64_t row, int64_t column, strip_shape shape) {
    shape.fetches = false;
    for (; shape.combine == PRODUCT && row + 4 <= tile->rows; row += 4)
        run_registers(tile, row, column, 4, shape, NULL);
    if (row + 2 <= tile->rows) run_registers(tile, row, column, 2, shape, NULL), row += 2;
    if (row < tile->rows) run_registers(tile, row, column, 1, shape, NULL);
}

/* Each hot loop has a function to itself, because in a larger one the compiler keeps its pointers on the stack. */
#define DEFINE_STRIP(name, ...)                                                                                        \
    __attribute__((noinline)) static void name##_last_rows(const fm_tile *tile, int64_t row, int64_t column) {         \
        run_last_rows(tile, row, column, (strip_shape){__VA_ARGS__});                                                  \
    }                                                                                                                  \
    __attribute__((noinline)) static void name(const fm_tile *tile, int64_t column, fetcher *ahead) {                  \
        int64_t row = run_blocks(tile, column, (strip_shape){__VA_ARGS__}, ahead);                                     \
        if (row < tile->rows) name##_last_rows(tile, row, column);                                                     \
    }

#define DEFINE_PRODUCTS(count)                                                                                         \
    DEFINE_STRIP(whole_##count, .vectors = count)                                                                      \
    DEFINE_STRIP(ragged_##count, .vectors = count, .ragged = true)                                                     \
    DEFINE_STRIP(listed_##count, .vectors = count, .listed = true)                                                     \
    DEFINE_STRIP(listed_ragged_##count, .vectors = count, .listed = true, .ragged = true)                              \
    DEFINE_STRIP(adding_##count, .vectors = count, .adds = true)
#define LIST_ADDING(count) adding_##count,
#define LIST_PRODUCTS(count) {{whole_##count, ragged_##count}, {listed_##count, listed_ragged_##count}},

#if FM_TILE_VECTORS == 4
#    define EACH_WIDTH(f) f(1) f(2) f(3) f(4)
#else
#    define EACH_WIDTH(f) f(1) f(2)
#endif

EACH_WIDTH(DEFINE_PRODUCTS)
DEFINE_STRIP(fetching, .vectors = FM_TILE_VECTORS, .fetches = true)
DEFINE_STRIP(listed_fetching, .vectors = FM_TILE_VECTORS, .fetches = true, .listed = true)
DEFINE_STRIP(adding_fetching, .vectors = FM_TILE_VECTORS, .fetches = true, .adds = true)
DEFINE_STRIP(squared_differences, SQUARED_DIFFERENCE, .vectors = FM_TILE_VECTORS)
DEFINE_STRIP(absolute_differences, ABSOLUTE_DIFFERENCE, .vectors = FM_TILE_VECTORS)

typedef void strip(const fm_tile *tile, int64_t column, fetcher *ahead);

/* The requests are spread over the whole product, because a burst of them would stall it. With none, the step is 0. */
FM_INLINE fetcher plan_fetching(const fm_tile *tile) {
    int64_t steps = tile->columns / TILE_COLUMNS * (tile->rows / FM_TILE_ROWS) * tile->depth / (1 + tile->upper);
    if (!tile->ahead.bytes || !steps) return (fetcher){0};
    return (fetcher){(uintptr_t)tile->ahead.start, (uintptr_t)fm_min(FM_ALIGNMENT, tile->ahead.bytes / steps + 1)};
}

/* Runs the whole strips if there is anything to fetch, and returns the column that it has reached. */
FM_INLINE int64_t run_while_fetching(const fm_tile *tile, strip *run) {
    int64_t column = 0;
    fetcher ahead = plan_fetching(tile);
    if (!ahead.step) return 0;
    for (; column + TILE_COLUMNS <= tile->columns; column += TILE_COLUMNS) run(tile, column, &ahead);
    return column;
}

void FM_LOOP(multiply)(const fm_tile *tile) {
    static strip *const products[][2][2] = {EACH_WIDTH(LIST_PRODUCTS)};
    int64_t column = run_while_fetching(tile, tile->a_offsets ? listed_fetching : fetching);
    for (; column < tile->columns; column += TILE_COLUMNS) {
        int64_t width = fm_min(TILE_COLUMNS, tile->columns - column);
        products[(width - 1) / FM_LANES][tile->a_offsets != NULL][width % FM_LANES != 0](tile, column, NULL);
    }
}

static void add_strip(const fm_tile *tile, int64_t column, int64_t end, fetcher *ahead) {
    static strip *const products[] = {EACH_WIDTH(LIST_ADDING)};
    bool fetches = ahead->step && end - column == TILE_COLUMNS;
    (fetches ? adding_fetching : products[(end - column) / FM_LANES - 1])(tile, column, ahead);
}

/* Its first stair also takes all the rows above the diagonal. */
static void add_upper_strip(const fm_tile *tile, int64_t column, int64_t end, fetcher *ahead) {
    enum { STEP = FM_LANES > THIN_TILE_ROWS ? FM_LANES : THIN_TILE_ROWS };
    for (int64_t top = 0; column < end && top < tile->rows; top = column += STEP) {
        fm_tile stair = *tile;
        stair.a += top, stair.c += top * tile->c_stride, stair.rows = fm_min(column + STEP, tile->rows) - top;
        add_strip(&stair, column, end, ahead);
    }
}

void FM_LOOP(add_product)(const fm_tile *tile) {
    fetcher ahead = plan_fetching(tile);
    for (int64_t column = 0; column < tile->columns; column += TILE_COLUMNS)
        (tile->upper ? add_upper_strip : add_strip)(tile, column, fm_min(column + TILE_COLUMNS, tile->columns), &ahead);
}

void FM_LOOP(squared_distances)(const fm_tile *tile) {
    for (int64_t column = 0; column < FM_PANEL; column += TILE_COLUMNS) squared_differences(tile, column, NULL);
}

void FM_LOOP(manhattan_distances)(const fm_tile *tile) {
    for (int64_t column = 0; column < FM_PANEL; column += TILE_COLUMNS) absolute_differences(tile, column, NULL);
}

/* Sums each vector's lanes, folding two vectors into one for as long as there are two. */
FM_INLINE void sum_each(fm_vector *vectors, int count, fm_real *sums) {
    int left = count;
    FM_UNROLL
    for (int lanes = FM_LANES; lanes > 1; lanes /= 2) {
        int half = left / 2;
        left -= half;
        FM_UNROLL
        for (int i = 0; i < left; i++)
            vectors[i] = fm_zip_low(vectors[i], vectors[i + half]) + fm_zip_high(vectors[i], vectors[i + half]);
    }
    FM_UNROLL
    for (int i = 0; i < count; i++) sums[i] = vectors[i % left][i / left * (FM_LANES * left / count)];
}

/* A row of floats must fill a vector. Its first is whole, and b's has zeros where the next one overlaps it. */
FM_INLINE fm_vector load_left(const void *row, int64_t k, int lanes, bool floats) {
    return floats ? fm_load_floats((const float *)row + k) : fm_load_part((const fm_real *)row + k, lanes);
}

FM_INLINE void dot_rows(const fm_tile *tile, int64_t row, int rows, bool floats) {
    const fm_real *const *a = tile->a + row;
    for (int64_t column = 0; column < tile->columns; column++) {
        const fm_real *b = tile->b + column * tile->b_stride;
        fm_vector partial[THIN_TILE_ROWS];
        int64_t k = tile->depth % FM_LANES;
        FM_UNROLL
        for (int i = 0; i < rows; i++)
            partial[i] = k ? load_left(a[i], 0, (int)k, floats) * fm_load_first(b, (int)k) : fm_splat(0);
        for (; k < tile->depth; k += FM_LANES) {
            FM_UNROLL
            for (int i = 0; i < rows; i++)
                partial[i] = fm_fma(load_left(a[i], k, FM_LANES, floats), fm_load(b + k), partial[i]);
        }
        fm_real sums[THIN_TILE_ROWS], *c = tile->c + row * tile->c_stride + column;
        sum_each(partial, rows, sums);
        for (int i = 0; i < rows && tile->bias; i++) sums[i] += tile->bias[column];
        if (tile->c_stride == 1)
            memcpy(c, sums, (size_t)rows * sizeof *c);
        else
            for (int i = 0; i < rows; i++) c[i * tile->c_stride] = sums[i];
    }
}

FM_INLINE void dot_all_rows(const fm_tile *tile, bool floats) {
    int64_t row = 0;
    for (; row + THIN_TILE_ROWS <= tile->rows; row += THIN_TILE_ROWS) dot_rows(tile, row, THIN_TILE_ROWS, floats);
    for (; row < tile->rows; row++) dot_rows(tile, row, 1, floats);
}

void FM_LOOP(multiply_transposed)(const fm_tile *tile) {
    if (sizeof(fm_real) > sizeof(float) && tile->a_floats)
        dot_all_rows(tile, true);
    else
        dot_all_rows(tile, false);
}
