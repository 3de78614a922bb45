#include "examples.h"

/* A tiny batch's positions are worked out with those of the next few. */
enum { LEAST_POSITIONS = 256 };

nnc_order nnc_carve_order(nnc_arena *arena, size_t rows) {
    const size_t room = nnc_round_up(nnc_max(rows, LEAST_POSITIONS), NNC_SHUFFLED_GROUP);
    nnc_order order = {.rows = nnc_carve(arena, room * sizeof *order.rows)};
    order.wishes.lines = nnc_carve(arena, NNC_MOST_WISHES * sizeof *order.wishes.lines);
    return order;
}

void nnc_work_out(nnc_order *order, const nnc_kernels *kernels, const nnc_examples *examples,
                  const nnc_shuffle *shuffle, nnc_range positions) {
    const size_t count =
        nnc_min(nnc_max(positions.count, LEAST_POSITIONS), examples->count - positions.first);
    order->positions = (nnc_range){positions.first, count}, order->epoch = shuffle->step;
    kernels->shuffled(shuffle, order->positions, order->rows);
    for (size_t i = 0; examples->indices && i < count; i++)
        order->rows[i] = examples->indices[order->rows[i]];
}
