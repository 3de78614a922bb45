/* Bringing examples into the cache before a step needs them. */
#ifndef NNC_FETCH_H
#define NNC_FETCH_H

#include "examples.h"

static inline uint64_t nnc_input_bytes(const nnc_examples *examples) {
    return nnc_bytes_of_rows(&examples->source.rows, examples->count);
}

/* Whether their rows have likely left the core's own caches. */
static inline bool nnc_are_distant(const nnc_examples *examples) {
    return nnc_input_bytes(examples) >= 3 << 19;
}

static inline bool nnc_were_fetched(const nnc_order *order, nnc_range positions) {
    return order->wishes.next == order->wishes.end && order->wished.first == positions.first &&
           order->wished.count >= positions.count;
}

/* Brings all the order's rows into the cache, if they are short. */
void nnc_touch_order(const nnc_order *order, const nnc_kernels *kernels,
                     const nnc_examples *examples);

/* Wishes for the rows at some positions, if they exist; or loads them at once, if that is quicker.
 */
void nnc_wish_for(nnc_order *order, const nnc_kernels *kernels, const nnc_examples *examples,
                  const nnc_shuffle *shuffle, nnc_range positions);

#endif
