/* What the kernel body includes from outside. It comes before the pragma that names a target, which
 * must not reach the system's headers. */
#include <float.h>
#include <math.h>
#include <string.h>

#include "../widen.h"
#include "kernels.h"

#if defined(NNC_X86)
#include <immintrin.h>
#elif defined(NNC_ARM)
#include <arm_neon.h>
#endif
#if defined(_MSC_VER)
#include <intrin.h>
#endif

/* MSVC needs no pragma: it accepts every intrinsic anywhere. */
#define PRAGMA(text) _Pragma(#text)
#if defined(__clang__)
#define BEGIN_TARGET(features)                                                                     \
    PRAGMA(clang attribute push(__attribute__((target(features))), apply_to = function))
#define END_TARGET PRAGMA(clang attribute pop)
#elif defined(__GNUC__)
#define BEGIN_TARGET(features) PRAGMA(GCC target(features))
#define END_TARGET
#else
#define BEGIN_TARGET(features)
#define END_TARGET
#endif

/* Haswell does not list PREFETCHW, and runs it as a no-op. */
#define AVX2_FEATURES "avx2,fma,bmi,bmi2,popcnt,prfchw"
#define AVX512_FEATURES "avx512f,avx512dq,avx512bw,avx512vl,avx2,fma,bmi,bmi2,popcnt,prfchw"
