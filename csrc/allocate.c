#include "allocate.h"

#include <stdatomic.h>
#include <stdlib.h>

#include "system.h"

/* aligned_alloc cannot give lazily zeroed pages, and MSVC lacks it. The byte before the memory says
 * how far it was moved. */
void *nnc_allocate(size_t bytes, bool zeroed) {
    if (bytes > SIZE_MAX / 2) return NULL;
    bytes += NNC_ALIGNMENT;
    unsigned char *raw = zeroed ? calloc(bytes, 1) : malloc(bytes);
    if (!raw) return NULL;
    nnc_prefer_huge_pages(raw, bytes);
    size_t shift = NNC_ALIGNMENT - (uintptr_t)raw % NNC_ALIGNMENT;
    raw[shift - 1] = (unsigned char)shift;
    return raw + shift;
}

/* Only an atomic operation writes a byte back unchanged without first reading it. */
void nnc_touch_pages(void *memory, size_t bytes) {
    for (size_t i = 0; i < bytes; i += 4096)
        atomic_fetch_or((volatile atomic_uchar *)memory + i, 0);
}

void nnc_release(void *memory) {
    unsigned char *aligned = memory;
    if (aligned) free(aligned - aligned[-1]);
}

bool nnc_reserve(nnc_buffer *buffer, size_t bytes) {
    if (bytes <= buffer->size) return true;
    nnc_release(buffer->data);
    buffer->data = nnc_allocate(bytes, false);
    buffer->size = buffer->data ? bytes : 0;
    return buffer->data != NULL;
}
