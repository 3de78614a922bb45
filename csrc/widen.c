#include "widen.h"

#include <string.h>

/* Has no branch, so that the compiler can vectorise it. */
static inline float from_half(uint16_t half) {
    /* In a float32's place, the exponent lacks 127 - 15. */
    const int32_t size = half & 0x7FFF;
    const uint32_t normal = ((uint32_t)size << 13) + (size >= 0x7C00 ? 224u << 23 : 112u << 23);
    const uint32_t is_subnormal = size < 0x400 ? ~0u : 0;
    float value = (float)size * 0x1p-24f; /* if it is subnormal */
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    bits = (bits & is_subnormal) | (normal & ~is_subnormal) | (half & 0x8000u) << 16;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static inline float widened(nnc_element element, const char *address) {
    if (element == NNC_BOOL) return (float)(*address != 0);
    if (element == NNC_I8) return (int8_t)*address;
    uint16_t bits;
    memcpy(&bits, address, sizeof bits);
    return element == NNC_F16 ? from_half(bits)
                              : (float)(element == NNC_I16 ? (int16_t)bits : bits);
}

static inline void widen_adjacent(nnc_element element, const char *restrict from, size_t count,
                                  float *restrict to) {
    for (size_t j = 0; j < count; j++)
        to[j] = widened(element, from + j * nnc_element_size(element));
}

void nnc_widen(nnc_element element, const char *from, ptrdiff_t stride, size_t count, float *to) {
    if (stride != (ptrdiff_t)nnc_element_size(element)) {
        for (size_t j = 0; j < count; j++) to[j] = widened(element, from + (ptrdiff_t)j * stride);
        return;
    }
    switch (element) {
    case NNC_BOOL: widen_adjacent(NNC_BOOL, from, count, to); break;
    case NNC_I8: widen_adjacent(NNC_I8, from, count, to); break;
    case NNC_I16: widen_adjacent(NNC_I16, from, count, to); break;
    case NNC_U16: widen_adjacent(NNC_U16, from, count, to); break;
    default: widen_adjacent(NNC_F16, from, count, to);
    }
}
