// What Python cannot do for itself: reach the CPU's peaks, and set the floating-point mode.
#include <stdint.h>
#include <stdlib.h>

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

// The same where every multiply-add loads an operand from the L1 cache, and a tile's width share a
// factor, as in a product that skips zeros.
double load_and_multiply_add(int64_t steps) {
    enum { WIDTH = VECTOR_BYTES == 32 ? 12 : 8, ROWS = CHAINS / WIDTH > 1 ? 2 : 1, TERMS = 32 };
    vector terms[TERMS][WIDTH], chains[ROWS][WIDTH] = {0};
    REAL factors[TERMS];
    for (int k = 0; k < TERMS; k++) factors[k] = half;
    for (int i = 0; i < TERMS * WIDTH; i++) terms[i / WIDTH][i % WIDTH] = (vector){0} + half;
    for (int64_t step = 0; step < steps; step++) {
#pragma GCC unroll 2
        for (int row = 0; row < ROWS; row++) {
            const int64_t k = (step * ROWS + row) & (TERMS - 1);
            const vector *term = terms[k], factor = factors[k] - (vector){0};
#pragma GCC unroll 12
            for (int c = 0; c < WIDTH; c++) chains[row][c] += factor * term[c];
        }
    }
    for (int c = 0; c < ROWS * WIDTH; c++) sink = chains[c / WIDTH][c % WIDTH];
    return 2.0 * ROWS * WIDTH * (VECTOR_BYTES / sizeof(REAL)) * (double)steps;
}

// Reads a buffer again and again, as two streams, and returns the bytes.
double read_over(int64_t bytes, int64_t size) {
    enum { WIDTH = 8 };
    const int64_t count = size / (int64_t)sizeof(vector[WIDTH]) + 1;
    vector *buffer = aligned_alloc(VECTOR_BYTES, count * sizeof(vector[WIDTH])), sums[WIDTH] = {0};
    if (!buffer) return 0;
    for (int64_t i = 0; i < count * WIDTH; i++) buffer[i] = (vector){0} + half;
    const vector *halves[2] = {buffer, buffer + count * WIDTH / 2};
    int64_t done = 0;
    for (; done < bytes; done += count * sizeof(vector[WIDTH])) {
        for (int64_t i = 0; i < count; i++) {
#pragma GCC unroll 8
            for (int c = 0; c < WIDTH; c++) sums[c] += halves[c / 4][4 * i + c % 4];
        }
    }
    for (int c = 0; c < WIDTH; c++) sink = sums[c];
    free(buffer);
    return (double)done;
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
