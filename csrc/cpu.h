/* What the processor can do. */
#ifndef NNC_CPU_H
#define NNC_CPU_H

#include "kernels/kernels.h"

/* The kernels that this CPU runs, best first. NULL past the last. */
const nnc_kernels *nnc_kernels_ranked(size_t rank, nnc_type type);

size_t nnc_l1_cache_bytes(void);

#endif
