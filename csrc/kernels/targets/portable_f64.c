#include "../prelude.h"

#define NNC_DOUBLE 1
#define ISA_NAME "portable"
#define KERNELS nnc_portable_f64
#include "../../simd/portable.h"
#include "../body.h"
