#include "float_mode.h"

#if defined(NNC_X86) && defined(__GNUC__)
/* Zen guesses the mode from the address of the instruction that sets it, in a table of 32. Two that
 * share an entry are wrong each time, which is a third of a small network's whole call. Two within
 * the same 32 bytes never share one. The remarks keep the compiler from merging these. */
__attribute__((aligned(32), noinline)) void nnc_set_float_mode(const unsigned *mode, bool is_ours) {
    if (is_ours)
        __asm__ volatile("ldmxcsr %0 # ours" : : "m"(*mode) : "memory");
    else
        __asm__ volatile("ldmxcsr %0 # theirs" : : "m"(*mode) : "memory");
}
#elif defined(NNC_X86)
void nnc_set_float_mode(const unsigned *mode, bool is_ours) {
    (void)is_ours;
    _mm_setcsr(*mode);
}
#endif
