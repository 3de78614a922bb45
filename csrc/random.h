/* Counter-based random numbers. nnc/random.py explains them, and draws the same. */
#ifndef NNC_RANDOM_H
#define NNC_RANDOM_H

#include <stdint.h>

enum { NNC_SHUFFLE_STREAM = 1, NNC_DROPOUT_STREAM = 2 };

static inline uint64_t nnc_draw(uint64_t key, uint64_t counter) {
    uint64_t x = key + (counter + 1) * UINT64_C(0x9E3779B97F4A7C15);
    x = (x ^ x >> 30) * UINT64_C(0xBF58476D1CE4E5B9);
    x = (x ^ x >> 27) * UINT64_C(0x94D049BB133111EB);
    return x ^ x >> 31;
}

static inline uint64_t nnc_stream(uint64_t seed, int purpose, uint64_t step) {
    return nnc_draw(nnc_draw(seed, (uint64_t)purpose), step);
}

static inline uint32_t nnc_draw32(uint32_t key, uint32_t counter) {
    uint32_t x = key + counter * UINT32_C(0x9E3779B9);
    x = (x ^ x >> 16) * UINT32_C(0x85EBCA6B);
    return (x ^ x >> 13) * UINT32_C(0xC2B2AE35);
}

typedef struct {
    uint64_t count, step;
    uint32_t keys[4], high_count;
    unsigned bits;
} nnc_shuffle;

static inline nnc_shuffle nnc_shuffle_for(uint64_t seed, uint64_t step, uint64_t count) {
    nnc_shuffle shuffle = {.count = count, .step = step};
    while (count >> (2 * shuffle.bits + 1)) shuffle.bits++;
    shuffle.high_count = (uint32_t)((count + (UINT64_C(1) << shuffle.bits) - 1) >> shuffle.bits);
    uint64_t key = nnc_stream(seed, NNC_SHUFFLE_STREAM, step);
    for (unsigned i = 0; i < 4; i++) shuffle.keys[i] = (uint32_t)nnc_draw(key, i);
    return shuffle;
}

#endif
