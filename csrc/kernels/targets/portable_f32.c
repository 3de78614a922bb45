#include "../prelude.h"

#define NNC_DOUBLE 0
#define ISA_NAME "portable"
#define KERNELS nnc_portable_f32
#include "../../simd/portable.h"
#include "../body.h"
