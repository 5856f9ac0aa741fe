#include <stdlib.h>
#include <string.h>

#include "runtime/runtime.h"

#if __has_include(<sanitizer/asan_interface.h>)
#    include <sanitizer/asan_interface.h>
#else
#    define ASAN_POISON_MEMORY_REGION(start, bytes) ((void)0)
#    define ASAN_UNPOISON_MEMORY_REGION(start, bytes) ((void)0)
#endif

enum { HUGE_CHUNK = 4 << 20 };

size_t fm_smallest_chunk = 96 << 10; /* small enough for malloc to recycle without a system call */

typedef struct fm_chunk {
    struct fm_chunk *next;
    char *start;
    size_t capacity;
} fm_chunk;

typedef struct fm_brood {
    struct fm_brood *next;
    int count;
    fm_arena arenas[];
} fm_brood;

static char *aligned(char *start) { return start + (-(uintptr_t)start % FM_ALIGNMENT); }

static fm_chunk *new_chunk(size_t bytes) {
    size_t capacity = bytes < fm_smallest_chunk ? fm_smallest_chunk : bytes;
    fm_chunk *chunk = malloc(sizeof *chunk + FM_ALIGNMENT + capacity);
    if (!chunk) return NULL;
    *chunk = (fm_chunk){.start = aligned((char *)(chunk + 1)), .capacity = capacity};
    if (capacity >= HUGE_CHUNK) fm_prefer_huge_pages(chunk->start, capacity);
    ASAN_POISON_MEMORY_REGION(chunk->start, capacity);
    return chunk;
}

fm_arena fm_arena_within(fm_loan loan) {
    fm_arena arena = {.borrows = loan.start};
    if (!arena.borrows || loan.bytes < 2 * FM_ALIGNMENT) return arena;
    char *header = aligned(loan.start);
    arena.first = (fm_chunk *)header;
    *arena.first = (fm_chunk){.start = header + FM_ALIGNMENT, .capacity = loan.bytes - 2 * FM_ALIGNMENT};
    return arena;
}

fm_loan fm_arena_rest(const fm_arena *arena) {
    const fm_chunk *chunk = arena->first;
    if (!arena->borrows || !chunk) return (fm_loan){0};
    return (fm_loan){chunk->start + arena->top.used, chunk->capacity - arena->top.used};
}

/* Moves the top to a spare chunk that holds `bytes`. If none does, a new one replaces the first spare, so that growing
 * requests leave no trail of small chunks. */
static bool advance(fm_arena *arena, size_t bytes) {
    fm_chunk **spares = arena->top.chunk ? &arena->top.chunk->next : &arena->first;
    fm_chunk **link = spares;
    while (*link && (*link)->capacity < bytes) link = &(*link)->next;
    fm_chunk *chunk = *link;
    if (chunk) {
        *link = chunk->next;
    } else if (arena->borrows) {
        return false;
    } else {
        fm_chunk *outgrown = *spares;
        if (outgrown) *spares = outgrown->next;
        free(outgrown);
        if (!(chunk = new_chunk(bytes))) return false;
    }
    chunk->next = *spares;
    *spares = chunk;
    arena->top = (fm_arena_mark){chunk, 0};
    return true;
}

void *fm_arena_take(fm_arena *arena, int64_t count, size_t size) {
    size_t bytes;
    bool possible = count >= 0 && !__builtin_mul_overflow((size_t)count, size, &bytes) && bytes < PTRDIFF_MAX / 2;
    size_t padded = possible ? (size_t)fm_round_up((int64_t)bytes, FM_ALIGNMENT) : 0;
    bool fits = arena->top.chunk && padded <= arena->top.chunk->capacity - arena->top.used;
    if (!possible || !(fits || advance(arena, padded))) {
        arena->failed = true;
        return NULL;
    }
    char *start = arena->top.chunk->start + arena->top.used;
    arena->top.used += padded;
    ASAN_UNPOISON_MEMORY_REGION(start, bytes);
    return start;
}

void *fm_arena_take_zeroed(fm_arena *arena, int64_t count, size_t size) {
    void *start = fm_arena_take(arena, count, size);
    return start ? memset(start, 0, (size_t)count * size) : NULL;
}

fm_arena *fm_arena_spawn(fm_arena *parent, int count) {
    size_t bytes = sizeof(fm_brood) + (size_t)count * sizeof(fm_arena);
    fm_brood *brood = calloc(1, bytes);
    if (!brood) {
        parent->failed = true;
        return NULL;
    }
    brood->next = parent->children;
    brood->count = count;
    parent->children = brood;
    return brood->arenas;
}

void fm_arena_free(fm_arena *arena) {
    for (fm_brood *brood = arena->children, *next; brood; brood = next) {
        for (int i = 0; i < brood->count; i++) fm_arena_free(&brood->arenas[i]);
        next = brood->next;
        free(brood);
    }
    for (fm_chunk *chunk = arena->first, *next; chunk && !arena->borrows; chunk = next) {
        next = chunk->next;
        free(chunk);
    }
    *arena = (fm_arena){0};
}
