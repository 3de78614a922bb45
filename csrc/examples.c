#include "examples.h"

/* A tiny batch's positions are worked out with those of the next few. */
enum { LEAST_POSITIONS = 256, MOST_WISHES = 8192 };

nnc_order nnc_carve_order(nnc_arena *arena, size_t rows) {
    const size_t room = nnc_round_up(nnc_max(rows, LEAST_POSITIONS), NNC_SHUFFLED_GROUP);
    nnc_order order = {.rows = nnc_carve(arena, room * sizeof *order.rows)};
    order.wishes.lines = nnc_carve(arena, MOST_WISHES * sizeof *order.wishes.lines);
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

/* The bytes of a row, if they lie together; else 0. */
static size_t run_of(const nnc_rows *rows) {
    if (!rows->data || rows->starts) return 0;
    const size_t size = nnc_element_size(rows->element);
    const bool together = rows->columns == 1 || rows->column_stride == (ptrdiff_t)size;
    return together ? rows->columns * size : 0;
}

/* Returns the new length of the list. */
static size_t list_lines(const nnc_kernels *kernels, const char **lines, size_t length,
                         const nnc_rows *rows, nnc_selection selection) {
    const size_t bytes = run_of(rows);
    if (!bytes) return length;
    /* The load of a row that is shorter than a vector waits for all that vector's lines. */
    const size_t reach = rows->columns > 1
                             ? nnc_max(bytes, kernels->lanes * nnc_element_size(rows->element))
                             : bytes;
    return length +
           kernels->list_lines(rows, reach, selection, lines + length, MOST_WISHES - length);
}

void nnc_touch_order(const nnc_order *order, const nnc_kernels *kernels,
                     const nnc_examples *examples) {
    const size_t bytes = run_of(&examples->source.rows);
    if (bytes && bytes <= NNC_TOUCHED_BYTES)
        kernels->touch_rows(&examples->source.rows, &examples->targets, order->rows,
                            order->positions.count);
}

void nnc_wish_for(nnc_order *order, const nnc_kernels *kernels, const nnc_examples *examples,
                  const nnc_shuffle *shuffle, nnc_range positions) {
    nnc_wish_list *list = &order->wishes;
    const size_t terms = list->terms;
    list->next = list->end = list->terms = order->wished.count = 0;
    if (positions.first + positions.count > examples->count) return;
    const nnc_selection selection = nnc_select(order, kernels, examples, shuffle, positions);
    const size_t bytes = run_of(&examples->source.rows);
    /* In so much data, each row's page has left the TLB, and a prefetch from it would hold up a
     * product for as long as a load. Loads that come together share that wait. */
    if (shuffle && (uint64_t)examples->count * bytes >= 15 << 20) {
        kernels->touch_rows(&examples->source.rows, &examples->targets, selection.indices,
                            selection.count);
        if (bytes <= NNC_TOUCHED_BYTES) return;
    }
    size_t length = list_lines(kernels, list->lines, 0, &examples->source.rows, selection);
    /* A list with that much room left has every row. */
    order->wished =
        length && length + bytes / 64 + 16 < MOST_WISHES ? positions : (nnc_range){0, 0};
    if (shuffle) {
        length = list_lines(kernels, list->lines, length, &examples->targets, selection);
        length = list_lines(kernels, list->lines, length, &examples->weights, selection);
    }
    list->end = length * NNC_WISH_PARTS;
    /* The last block's terms are the best guess at this one's. */
    list->pace = nnc_min(list->end / (terms * 7 / 8 + 1) + 1, NNC_WISH_PARTS);
}
