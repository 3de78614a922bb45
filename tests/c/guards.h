/* Included before each source file of the sanitized build. The library carves one allocation into
 * pieces, and the sanitizer sees a write from one into the next only if a poisoned gap parts them.
 */
#ifndef NNC_GUARDS_H
#define NNC_GUARDS_H

#define _GNU_SOURCE /* this file comes before those that would ask for it */
#include <sanitizer/asan_interface.h>

#define nnc_carve carve_without_a_gap
#include "allocate.h"
#undef nnc_carve

static inline void *nnc_carve(nnc_arena *arena, size_t bytes) {
    const size_t start = arena->used;
    char *piece = carve_without_a_gap(arena, bytes + 4 * NNC_ALIGNMENT);
    if (piece) {
        ASAN_UNPOISON_MEMORY_REGION(piece, bytes);
        ASAN_POISON_MEMORY_REGION(piece + bytes, arena->used - start - bytes);
    }
    return piece;
}

#endif
