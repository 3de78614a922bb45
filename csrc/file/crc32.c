/* CRC-32 at the speed of memory, with no table and no special instruction.
 *
 * Its polynomial divides y^300 + y^155 + y^117 + y^89 + 1 for y = x, and so, squaring six times,
 * for y = x^64. A 64-bit word can therefore be cleared by XORing it into the words that lie 145,
 * 183, 211 and 300 further on. That leaves only the last 300 words to divide bit by bit. */
#include "crc32.h"

#include <string.h>

enum { REACH = 300, BLOCK = 1024, WORD = sizeof(uint64_t) };

static uint32_t divide(uint32_t remainder, const unsigned char *bytes, size_t size) {
    for (size_t i = 0; i < size; i++) {
        remainder ^= bytes[i];
        for (int bit = 0; bit < 8; bit++)
            remainder = remainder >> 1 ^ (0xEDB88320u & (0 - (remainder & 1)));
    }
    return remainder;
}

/* Word i of `bytes`, with what the REACH words before it pass on. Those start at cleared[i]. */
static inline uint64_t gathered(const unsigned char *bytes, const uint64_t *cleared, size_t i) {
    uint64_t word;
    memcpy(&word, bytes + i * WORD, WORD);
    return word ^ cleared[i] ^ cleared[i + 89] ^ cleared[i + 117] ^ cleared[i + 155];
}

uint32_t nnc_crc32(uint32_t crc, const void *data, size_t size) {
    const unsigned char *bytes = data;
    uint32_t remainder = ~crc;
    if (size / WORD >= BLOCK + REACH) {
        uint64_t cleared[REACH + BLOCK] = {0};
        /* From here the remainder so far reaches the first word, and no other. */
        for (int i = 0; i < 4; i++) ((unsigned char *)cleared)[i] = remainder >> 8 * i & 0xFF;
        for (; size / WORD >= BLOCK + REACH; size -= BLOCK * WORD, bytes += BLOCK * WORD) {
            for (size_t i = 0; i < BLOCK; i++) cleared[REACH + i] = gathered(bytes, cleared, i);
            memcpy(cleared, cleared + BLOCK, REACH * WORD);
        }
        memset(cleared + REACH, 0, REACH * WORD);
        for (size_t i = 0; i < REACH; i++) cleared[i] = gathered(bytes, cleared, i);
        remainder = divide(0, (const unsigned char *)cleared, REACH * WORD);
        size -= REACH * WORD, bytes += REACH * WORD;
    }
    return ~divide(remainder, bytes, size);
}
