/* The rows at some positions of a shuffled epoch. nnc/random.py explains the permutation. */

/* One vector's rounds are a long chain of multiplications, so many go through them in step. */
enum { MOST_SHUFFLED = 256 };

/* For whole groups. The compiler vectorises the loops over a group's 32-bit digits. */
INLINE void permute(const size_t group, size_t count, const nnc_shuffle *shuffle,
                    uint32_t *restrict high, uint32_t *restrict low) {
    const unsigned bits = shuffle->bits;
    const uint32_t high_count = shuffle->high_count;
    for (int turn = 0; turn < 4; turn += 2) {
        const uint32_t first_key = shuffle->keys[turn], second_key = shuffle->keys[turn + 1];
        for (size_t first = 0; first < count; first += group) {
            uint32_t *h = high + first, *l = low + first;
            ROLLED
            for (size_t i = 0; i < group; i++) {
                h[i] += (uint32_t)((uint64_t)nnc_draw32(first_key, l[i]) * high_count >> 32);
                h[i] -= h[i] >= high_count ? high_count : 0;
                l[i] ^= nnc_draw32(second_key, h[i]) >> 1 >> (31 - bits);
            }
        }
    }
}

/* Permutes a value again until it is a row. */
APART uint64_t walked_back(const nnc_shuffle *shuffle, uint32_t high, uint32_t low) {
    uint64_t value;
    do {
        permute(1, 1, shuffle, &high, &low);
        value = (uint64_t)high << shuffle->bits | low;
    } while (value >= shuffle->count);
    return value;
}

INLINE void shuffle_some(const nnc_shuffle *shuffle, nnc_range positions, int64_t *restrict rows) {
    const unsigned bits = shuffle->bits;
    const uint32_t low_mask = (UINT32_C(1) << bits) - 1;
    const uint64_t count = shuffle->count;
    uint32_t high[MOST_SHUFFLED], low[MOST_SHUFFLED];
    for (size_t first = 0; first < positions.count; first += NNC_SHUFFLED_GROUP) {
        const uint64_t start = positions.first + first;
        const uint32_t start_high = (uint32_t)(start >> bits),
                       start_low = (uint32_t)start & low_mask;
        ROLLED
        for (uint32_t i = 0; i < NNC_SHUFFLED_GROUP; i++)
            high[first + i] = start_high + ((start_low + i) >> bits),
                         low[first + i] = (start_low + i) & low_mask;
    }
    permute(NNC_SHUFFLED_GROUP, positions.count, shuffle, high, low);
    for (size_t first = 0; first < positions.count; first += NNC_SHUFFLED_GROUP) {
        ROLLED
        for (size_t i = 0; i < NNC_SHUFFLED_GROUP; i++)
            rows[first + i] = (int64_t)((uint64_t)high[first + i] << bits | low[first + i]);
    }
    if ((uint64_t)shuffle->high_count << bits == count) return;
    for (size_t i = 0; i < positions.count; i++) {
        if ((uint64_t)rows[i] >= count) rows[i] = (int64_t)walked_back(shuffle, high[i], low[i]);
    }
}

static void shuffled(const nnc_shuffle *shuffle, nnc_range positions, int64_t *rows) {
    for (size_t done = 0; done < positions.count; done += MOST_SHUFFLED)
        shuffle_some(
            shuffle,
            (nnc_range){positions.first + done, smaller(positions.count - done, MOST_SHUFFLED)},
            rows + done);
}
