/* The rarer small types, each of whose values is a float32. One copy serves all the kernels. */
#ifndef NNC_WIDEN_H
#define NNC_WIDEN_H

#include "rows.h"

static inline bool nnc_needs_widening(nnc_element element) {
    return element == NNC_BOOL || element == NNC_I8 || nnc_element_size(element) == 2;
}

/* Converts such elements, which lie `stride` bytes apart in the machine's byte order. */
void nnc_widen(nnc_element element, const char *from, ptrdiff_t stride, size_t count, float *to);

#endif
