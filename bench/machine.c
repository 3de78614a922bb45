// What Python cannot do for itself: reach the FMA peak, and set the floating-point mode.
#include <stdint.h>

#if defined(__AVX512F__)
#define VECTOR_BYTES 64
#elif defined(__AVX2__)
#define VECTOR_BYTES 32
#else
#define VECTOR_BYTES 16
#endif

// Enough chains to cover the latency of every FMA unit, and few enough to stay in registers.
#if defined(__AVX512F__) || defined(__aarch64__)
#define CHAINS 24
#else
#define CHAINS 14
#endif

typedef REAL vector __attribute__((vector_size(VECTOR_BYTES)));

static volatile REAL half = 0.5;
static volatile vector sink;

// Runs independent chains of multiply-adds, and returns the number of floating-point operations.
double multiply_add(int64_t steps) {
    vector factor = (vector){0} + half, chains[CHAINS];
    for (int c = 0; c < CHAINS; c++) chains[c] = factor + (REAL)(c + 1);
    for (int64_t step = 0; step < steps; step++) {
#pragma GCC unroll 24
        for (int c = 0; c < CHAINS; c++) chains[c] = chains[c] * factor + factor;
    }
    for (int c = 0; c < CHAINS; c++) sink = chains[c];
    return 2.0 * CHAINS * (VECTOR_BYTES / sizeof(REAL)) * (double)steps;
}

// Applies to the calling thread, and to threads that it starts afterwards.
void flush_subnormals(int on) {
#if defined(__aarch64__)
    uint64_t mode, flush = 1u << 24;
    __asm__ volatile("mrs %0, fpcr" : "=r"(mode));
    __asm__ volatile("msr fpcr, %0" : : "r"(on ? mode | flush : mode & ~flush));
#else
    unsigned mode = __builtin_ia32_stmxcsr(), flush = 0x8040;
    __builtin_ia32_ldmxcsr(on ? mode | flush : mode & ~flush);
#endif
}
