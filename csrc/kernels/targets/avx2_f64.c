#include "../prelude.h"

#if defined(NNC_X86)
BEGIN_TARGET(AVX2_FEATURES)
#define NNC_DOUBLE 1
#define ISA_NAME "avx2"
#define KERNELS nnc_avx2_f64
#include "../../simd/avx2.h"
#include "../body.h"
END_TARGET
#endif
