#include "../prelude.h"

#if defined(NNC_ARM)
#define NNC_DOUBLE 1
#define ISA_NAME "neon"
#define KERNELS nnc_neon_f64
#include "../../simd/neon.h"
#include "../body.h"
#endif
