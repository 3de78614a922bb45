/* The threads that work on one call: their scratch, their shares of a matrix, and their attention
 * to Ctrl-C. Which thread computes an element never changes the order of its sum. */
#ifndef NNC_CREW_H
#define NNC_CREW_H

#include "layout.h"

/* Less work than this, in vector operations, is done before another thread would hear of it. */
enum { NNC_LEAST_SHARE = 24000 };

typedef struct {
    size_t threads;
    nnc_scratch first; /* each later thread's lies `spacing` bytes further on */
    size_t spacing;
} nnc_crew;

/* Carves scratch for products whose results have up to `rows` rows and whose sums `depth` terms. */
static inline nnc_crew nnc_carve_crew(nnc_arena *arena, const nnc_layout *layout, size_t threads,
                                      size_t rows, size_t depth) {
    nnc_scratch_sizes sizes = layout->kernels->scratch_sizes(rows, layout->widest, depth);
    nnc_crew crew = {.threads = threads,
                     .first = {.sums_bytes = sizes.sums, .cached_bytes = layout->cached_bytes}};
    size_t start = arena->used;
    crew.first.sums = nnc_carve(arena, sizes.sums);
    crew.first.panel = nnc_carve(arena, sizes.panel);
    crew.first.masks = nnc_carve(arena, sizes.masks);
    crew.spacing = arena->used - start;
    arena->used += (threads - 1) * crew.spacing;
    return crew;
}

/* A crew of that one thread. */
static inline nnc_crew nnc_member(const nnc_crew *crew, size_t thread) {
    nnc_crew member = {1, crew->first, 0};
    member.first.panel = (char *)member.first.panel + thread * crew->spacing;
    member.first.sums = (char *)member.first.sums + thread * crew->spacing;
    member.first.masks = (char *)member.first.masks + thread * crew->spacing;
    return member;
}

/* Part `index` of `parts` of a range, cut at multiples of `granule` from its start. It may be
 * empty. */
nnc_range nnc_share_of(nnc_range whole, size_t granule, size_t parts, size_t index);

/* The same for the block of a product, cut between panels where that is even enough. */
nnc_block nnc_block_share_of(const nnc_kernels *kernels, nnc_block whole, size_t parts,
                             size_t index);

/* Lets the caller stop a long call. `requested` runs on the calling thread, in its own float mode.
 */
typedef struct {
    bool (*requested)(void *context);
    void *context;
} nnc_interrupt;

/* One call's time in the library. */
typedef struct {
    const nnc_interrupt *interrupt; /* or NULL */
    uint64_t float_mode;
    size_t work;      /* since the clock was last read */
    double next_poll; /* 0 until then */
} nnc_watch;

/* Counts work done, and every few hundredths of a second asks whether to stop. */
bool nnc_should_stop(nnc_watch *watch, size_t work);

#endif
