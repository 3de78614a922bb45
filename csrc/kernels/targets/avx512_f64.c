#include "../prelude.h"

#if defined(NNC_X86)
BEGIN_TARGET(AVX512_FEATURES)
#define NNC_DOUBLE 1
#define ISA_NAME "avx512"
#define KERNELS nnc_avx512_f64
#include "../../simd/avx512.h"
#include "../body.h"
END_TARGET
#endif
