/* The rows at some positions of a shuffled epoch. nnc/random.py explains the permutation. */

enum { SHUFFLED_AT_ONCE = 16 };

/* Fixed loops over 32-bit digits, which the compiler vectorises. */
static void permute(const nnc_shuffle *shuffle, uint64_t values[SHUFFLED_AT_ONCE]) {
    const unsigned bits = shuffle->bits;
    const uint32_t low_mask = (UINT32_C(1) << bits) - 1, high_count = shuffle->high_count;
    uint32_t high[SHUFFLED_AT_ONCE], low[SHUFFLED_AT_ONCE];
    for (int i = 0; i < SHUFFLED_AT_ONCE; i++)
        high[i] = (uint32_t)(values[i] >> bits), low[i] = (uint32_t)values[i] & low_mask;
    UNROLL
    for (int turn = 0; turn < 4; turn += 2) {
        const uint32_t first_key = shuffle->keys[turn], second_key = shuffle->keys[turn + 1];
        for (int i = 0; i < SHUFFLED_AT_ONCE; i++) {
            high[i] += (uint32_t)((uint64_t)nnc_draw32(first_key, low[i]) * high_count >> 32);
            high[i] -= high[i] >= high_count ? high_count : 0;
            low[i] ^= nnc_draw32(second_key, high[i]) >> 1 >> (31 - bits);
        }
    }
    for (int i = 0; i < SHUFFLED_AT_ONCE; i++) values[i] = (uint64_t)high[i] << bits | low[i];
}

static void shuffled(const nnc_shuffle *shuffle, nnc_range positions, int64_t *rows) {
    for (size_t done = 0; done < positions.count; done += SHUFFLED_AT_ONCE) {
        uint64_t values[SHUFFLED_AT_ONCE];
        for (size_t i = 0; i < SHUFFLED_AT_ONCE; i++) values[i] = positions.first + done + i;
        permute(shuffle, values);
        for (size_t i = 0; i < smaller(positions.count - done, SHUFFLED_AT_ONCE); i++) {
            uint64_t row = values[i];
            while (row >= shuffle->count) {
                uint64_t again[SHUFFLED_AT_ONCE] = {row};
                permute(shuffle, again);
                row = again[0];
            }
            rows[done + i] = (int64_t)row;
        }
    }
}
