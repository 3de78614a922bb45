#include "../prelude.h"

#if defined(NNC_ARM)
#define NNC_DOUBLE 0
#define ISA_NAME "neon"
#define KERNELS nnc_neon_f32
#include "../../simd/neon.h"
#include "../body.h"
#endif
