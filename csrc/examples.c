#include "examples.h"

/* A tiny batch's positions are worked out with those of the next few. */
enum { LEAST_POSITIONS = 64, MOST_WISHES = 8192 };

nnc_order nnc_carve_order(nnc_arena *arena, size_t rows) {
    nnc_order order = {.rows =
                           nnc_carve(arena, nnc_max(rows, LEAST_POSITIONS) * sizeof *order.rows)};
    order.wishes.next = order.wishes.end = order.lines =
        nnc_carve(arena, MOST_WISHES * sizeof *order.lines);
    return order;
}

nnc_selection nnc_select(nnc_order *order, const nnc_kernels *kernels, const nnc_examples *examples,
                         const nnc_shuffle *shuffle, nnc_range positions) {
    if (!shuffle) return (nnc_selection){examples->indices, positions.first, positions.count};
    if (order->epoch != shuffle->step || positions.first < order->positions.first ||
        positions.first + positions.count > order->positions.first + order->positions.count) {
        size_t count =
            nnc_min(nnc_max(positions.count, LEAST_POSITIONS), examples->count - positions.first);
        order->positions = (nnc_range){positions.first, count}, order->epoch = shuffle->step;
        kernels->shuffled(shuffle, order->positions, order->rows);
        for (size_t i = 0; examples->indices && i < count; i++)
            order->rows[i] = examples->indices[order->rows[i]];
    }
    return (nnc_selection){order->rows, positions.first - order->positions.first, positions.count};
}

void nnc_wish_for(nnc_order *order, const nnc_kernels *kernels, const nnc_examples *examples,
                  const nnc_shuffle *shuffle, nnc_range positions) {
    const nnc_rows *x = &examples->source.rows;
    const size_t size = nnc_element_size(x->element), bytes = x->columns * size;
    order->wishes.next = order->wishes.end = order->lines;
    if (bytes < 128 || (uint64_t)examples->count * bytes < NNC_NEAR_BYTES || x->starts ||
        x->column_stride != (ptrdiff_t)size || positions.first + positions.count > examples->count)
        return;
    const nnc_selection selection = nnc_select(order, kernels, examples, shuffle, positions);
    const size_t lines = nnc_divide_up(bytes, 64) + 1;
    const char **line = order->lines;
    for (size_t i = 0; i < nnc_min(selection.count, MOST_WISHES / lines); i++, line += lines) {
        const char *row = x->data + nnc_selected(selection, i) * x->row_stride;
        for (size_t j = 0; j + 1 < lines; j++) line[j] = row + 64 * j;
        line[lines - 1] = row + bytes - 1;
    }
    order->wishes.end = line;
}
