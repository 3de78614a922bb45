/* How every exported C file begins. */
#include <float.h>
#include <math.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>
#if defined(_MSC_VER)
#include <intrin.h>
#endif

#if FLT_EVAL_METHOD == 2
#error "The x87 unit does not round each result: add -msse2 -mfpmath=sse"
#endif

/* Given a small model's arrays, GCC warns of branches that only other kinds of column take. */
#if defined(__GNUC__) && !defined(__clang__)
#pragma GCC diagnostic ignored "-Warray-bounds"
#endif
