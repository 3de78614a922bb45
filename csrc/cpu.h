/* What the processor can do, and its floating-point mode. */
#ifndef NNC_CPU_H
#define NNC_CPU_H

#include "kernels/kernels.h"

/* The kernels that this CPU runs, best first. NULL past the last. */
const nnc_kernels *nnc_kernels_ranked(size_t rank, nnc_type type);

size_t nnc_l1_cache_bytes(void);

/* Sets this thread to round to nearest and flush subnormal numbers, on which arithmetic can be a
 * hundred times slower. Returns the mode that it had. */
uint64_t nnc_enter_float_mode(void);
void nnc_restore_float_mode(uint64_t mode);

#endif
