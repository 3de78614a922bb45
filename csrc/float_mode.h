/* A thread's floating-point mode. */
#ifndef NNC_FLOAT_MODE_H
#define NNC_FLOAT_MODE_H

#include "kernels/kernels.h"

/* nnc_enter_float_mode sets this thread to round to nearest and flush subnormal numbers, on which
 * arithmetic can be a hundred times slower. It returns the mode that the thread had. */

#if defined(NNC_X86)
#include <xmmintrin.h>

void nnc_set_float_mode(const unsigned *mode, bool is_ours);

static inline uint64_t nnc_enter_float_mode(void) {
    const unsigned no_traps = 0x1F80, flush_results = 0x8000, flush_operands = 0x40;
    unsigned mode = _mm_getcsr();
    /* Leaving the exception flags as they are keeps the write cheap. */
    nnc_set_float_mode(&(unsigned){no_traps | flush_results | flush_operands | (mode & 0x3F)},
                       true);
    return mode;
}

static inline void nnc_restore_float_mode(uint64_t mode) {
    nnc_set_float_mode(&(unsigned){(unsigned)mode}, false);
}

#elif defined(NNC_ARM) && defined(__GNUC__)
static inline void nnc_restore_float_mode(uint64_t mode) {
    __asm__ volatile("msr fpcr, %0" : : "r"(mode) : "memory");
}

static inline uint64_t nnc_enter_float_mode(void) {
    const uint64_t flush = 1u << 24;
    uint64_t mode;
    __asm__ volatile("mrs %0, fpcr" : "=r"(mode));
    nnc_restore_float_mode(flush);
    return mode;
}

#else
static inline uint64_t nnc_enter_float_mode(void) { return 0; }
static inline void nnc_restore_float_mode(uint64_t mode) { (void)mode; }
#endif

#endif
