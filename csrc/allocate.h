/* All of the library's memory is allocated here, aligned to cache lines. */
#ifndef NNC_ALLOCATE_H
#define NNC_ALLOCATE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { NNC_ALIGNMENT = 64 };

/* NULL if there is no room. */
void *nnc_allocate(size_t bytes, bool zeroed);
void nnc_release(void *memory);

/* For zeroed memory that will be read and then written; it changes no value. The read would borrow
 * a shared page of zeros, and replacing that interrupts every core that the process is running on.
 */
void nnc_touch_pages(void *memory, size_t bytes);

static inline size_t nnc_min(size_t a, size_t b) { return a < b ? a : b; }
static inline size_t nnc_max(size_t a, size_t b) { return a > b ? a : b; }
static inline size_t nnc_clamp(size_t x, size_t low, size_t high) {
    return nnc_max(low, nnc_min(x, high));
}
static inline size_t nnc_divide_up(size_t a, size_t b) { return (a + b - 1) / b; }
static inline size_t nnc_round_up(size_t a, size_t b) { return nnc_divide_up(a, b) * b; }

/* One allocation, carved into pieces. With a NULL base it only counts the bytes. */
typedef struct {
    char *base;
    size_t used;
} nnc_arena;

static inline void *nnc_carve(nnc_arena *arena, size_t bytes) {
    void *piece = arena->base ? arena->base + arena->used : NULL;
    arena->used += nnc_round_up(bytes, NNC_ALIGNMENT);
    return piece;
}

/* Memory that is kept between calls, and only grows. Start it zeroed. */
typedef struct {
    char *data;
    size_t size;
} nnc_buffer;

/* The contents are not kept. On failure the buffer is empty. */
bool nnc_reserve(nnc_buffer *buffer, size_t bytes);

#endif
