#include "cpu.h"

#include <stdatomic.h>

#if defined(NNC_X86)
#include <immintrin.h>
#if defined(_MSC_VER)
#include <intrin.h>
#else
#include <cpuid.h>
#endif

typedef struct {
    uint32_t eax, ebx, ecx, edx;
} registers;

static registers query(uint32_t leaf, uint32_t subleaf) {
#if defined(_MSC_VER)
    int r[4];
    __cpuidex(r, (int)leaf, (int)subleaf);
    return (registers){(uint32_t)r[0], (uint32_t)r[1], (uint32_t)r[2], (uint32_t)r[3]};
#else
    registers r;
    __cpuid_count(leaf, subleaf, r.eax, r.ebx, r.ecx, r.edx);
    return r;
#endif
}

/* Intel answers a leaf past the last with another leaf's data, so ask for the last first. */
static registers cpuid(uint32_t leaf, uint32_t subleaf) {
    return leaf <= query(leaf & 0x80000000u, 0).eax ? query(leaf, subleaf) : (registers){0};
}

static uint32_t registers_that_the_system_saves(void) {
#if defined(_MSC_VER)
    return (uint32_t)_xgetbv(0);
#else
    uint32_t low, high;
    __asm__ volatile("xgetbv" : "=a"(low), "=d"(high) : "c"(0));
    return low;
#endif
}

static bool has(uint32_t bits, uint32_t wanted) { return (bits & wanted) == wanted; }

/* How many of AVX-512 and AVX2, in that order, cannot be used. */
static size_t unusable(void) {
    const uint32_t fma = 1u << 12, popcnt = 1u << 23, osxsave = 1u << 27, avx = 1u << 28;
    const uint32_t bmi1 = 1u << 3, avx2 = 1u << 5, bmi2 = 1u << 8;
    const uint32_t avx512_f_dq_bw_vl = 1u << 16 | 1u << 17 | 1u << 30 | 1u << 31;
    const uint32_t ymm_state = 0x06, zmm_state = 0xE6;
    if (!has(cpuid(1, 0).ecx, fma | popcnt | osxsave | avx)) return 2;
    const uint32_t saved = registers_that_the_system_saves(), extended = cpuid(7, 0).ebx;
    if (!has(saved, ymm_state) || !has(extended, bmi1 | avx2 | bmi2)) return 2;
#if defined(__APPLE__)
    /* macOS shows the AVX-512 state only to a thread that has used it, so the choice, and with it
     * the bits, would depend on what ran before. */
    const bool is_steady = false;
#else
    const bool is_steady = true;
#endif
    return is_steady && has(saved, zmm_state) && has(extended, avx512_f_dq_bw_vl) ? 0 : 1;
}

static size_t probe_l1_cache(void) {
    /* Intel describes its caches in leaf 4, the data cache first. AMD leaves that empty. */
    registers cache = cpuid(4, 0);
    if ((cache.eax & 0xFF) != 0x21) return (size_t)(cpuid(0x80000005u, 0).ecx >> 24) * 1024;
    size_t ways = (cache.ebx >> 22) + 1, line = (cache.ebx & 0xFFF) + 1;
    return ways * ((cache.ebx >> 12 & 0x3FF) + 1) * line * (cache.ecx + 1);
}

#else
static size_t unusable(void) { return 0; }
static size_t probe_l1_cache(void) { return 0; }

#endif

/* CPUID traps in a virtual machine, so each answer is kept, plus one. Threads that race agree. */
static size_t remembered(atomic_size_t *memory, size_t (*ask)(void)) {
    size_t answer = atomic_load_explicit(memory, memory_order_relaxed);
    if (!answer) atomic_store_explicit(memory, answer = ask() + 1, memory_order_relaxed);
    return answer - 1;
}

const nnc_kernels *nnc_kernels_ranked(size_t rank, nnc_type type) {
    static const nnc_kernels *const all[][2] = {
#if defined(NNC_X86)
        {&nnc_avx512_f32, &nnc_avx512_f64},
        {&nnc_avx2_f32, &nnc_avx2_f64},
#elif defined(NNC_ARM)
        {&nnc_neon_f32, &nnc_neon_f64},
#endif
        {&nnc_portable_f32, &nnc_portable_f64},
    };
    static atomic_size_t memory;
    rank += remembered(&memory, unusable);
    return rank < sizeof all / sizeof *all ? all[rank][type] : NULL;
}

size_t nnc_l1_cache_bytes(void) {
    static atomic_size_t memory;
    size_t bytes = remembered(&memory, probe_l1_cache);
    return bytes ? bytes : 32 * 1024;
}
