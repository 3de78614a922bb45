/* The rows at some positions of a shuffled epoch. nnc/random.py explains the permutation. */

/* One vector's rounds are a long chain of multiplications, so several go through them in step. */
enum { FEW_SHUFFLED = 16, MANY_SHUFFLED = 128 };

/* Fixed loops over 32-bit digits, which the compiler vectorises. */
INLINE void permute(const int count, const nnc_shuffle *shuffle, uint64_t *values) {
    const unsigned bits = shuffle->bits;
    const uint32_t low_mask = (UINT32_C(1) << bits) - 1, high_count = shuffle->high_count;
    uint32_t high[MANY_SHUFFLED], low[MANY_SHUFFLED];
    for (int i = 0; i < count; i++)
        high[i] = (uint32_t)(values[i] >> bits), low[i] = (uint32_t)values[i] & low_mask;
    UNROLL
    for (int turn = 0; turn < 4; turn += 2) {
        const uint32_t first_key = shuffle->keys[turn], second_key = shuffle->keys[turn + 1];
        ROLLED
        for (int i = 0; i < count; i++) {
            high[i] += (uint32_t)((uint64_t)nnc_draw32(first_key, low[i]) * high_count >> 32);
            high[i] -= high[i] >= high_count ? high_count : 0;
            low[i] ^= nnc_draw32(second_key, high[i]) >> 1 >> (31 - bits);
        }
    }
    for (int i = 0; i < count; i++) values[i] = (uint64_t)high[i] << bits | low[i];
}

/* Permutes a value again until it is a row. */
APART uint64_t walked_back(const nnc_shuffle *shuffle, uint64_t value) {
    do permute(1, shuffle, &value);
    while (value >= shuffle->count);
    return value;
}

INLINE void shuffle_some(const int count, const nnc_shuffle *shuffle, nnc_range positions,
                         int64_t *rows) {
    uint64_t values[MANY_SHUFFLED], largest = 0;
    for (int i = 0; i < count; i++) values[i] = positions.first + (uint64_t)i;
    permute(count, shuffle, values);
    for (int i = 0; i < count; i++) largest = values[i] > largest ? values[i] : largest;
    for (size_t i = 0; largest >= shuffle->count && i < positions.count; i++) {
        if (values[i] >= shuffle->count) values[i] = walked_back(shuffle, values[i]);
    }
    for (size_t i = 0; i < positions.count; i++) rows[i] = (int64_t)values[i];
}

static void shuffled(const nnc_shuffle *shuffle, nnc_range positions, int64_t *rows) {
    for (size_t done = 0, count; done < positions.count; done += count) {
        const size_t left = positions.count - done;
        count = smaller(left, left > 2 * FEW_SHUFFLED ? MANY_SHUFFLED : FEW_SHUFFLED);
        const nnc_range some = {positions.first + done, count};
        if (count > FEW_SHUFFLED)
            shuffle_some(MANY_SHUFFLED, shuffle, some, rows + done);
        else
            shuffle_some(FEW_SHUFFLED, shuffle, some, rows + done);
    }
}
