/* Aligned memory that is taken piece by piece and given back all at once. An arena belongs to one thread at a time. */
#ifndef FM_ARENA_H
#define FM_ARENA_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { FM_ALIGNMENT = 64 };

typedef struct {
    struct fm_chunk *chunk;
    size_t used;
} fm_arena_mark;

/* Memory that a caller lends, at any alignment. */
typedef struct {
    char *start;
    size_t bytes;
} fm_loan;

/* Starts as {0}, or from fm_arena_within. */
typedef struct {
    struct fm_chunk *first;
    struct fm_brood *children;
    fm_arena_mark top;          /* assign an earlier value to give back all that was taken since; the pages are kept */
    bool failed;                /* stays set, so a run of allocations needs one check */
    bool borrows;               /* its one chunk */
    char padding[FM_ALIGNMENT]; /* keeps neighbouring threads' arenas off each other's cache lines */
} fm_arena;

/* Smaller requests share an allocation. Tests make it 0, so that each can fail. */
extern size_t fm_smallest_chunk;

/* An arena that stays inside the loan; or if that starts at NULL, an ordinary one. */
fm_arena fm_arena_within(fm_loan loan);

/* What such an arena has not yet taken. */
fm_loan fm_arena_rest(const fm_arena *arena);

/* Returns NULL, and sets `failed`, when memory runs out. */
void *fm_arena_take(fm_arena *arena, int64_t count, size_t size);
void *fm_arena_take_zeroed(fm_arena *arena, int64_t count, size_t size);
void fm_arena_free(fm_arena *arena);

/* An arena for each of `count` workers, which is freed with its parent. They outlive any return to a mark. */
fm_arena *fm_arena_spawn(fm_arena *parent, int count);

#define FM_TAKE(arena, type, count) ((type *)fm_arena_take(arena, count, sizeof(type)))
#define FM_TAKE_ZEROED(arena, type, count) ((type *)fm_arena_take_zeroed(arena, count, sizeof(type)))

#endif
