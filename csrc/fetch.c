#include "fetch.h"

/* The bytes of a row, if they lie together; else 0. */
static size_t run_of(const nnc_rows *rows) {
    if (!rows->data || rows->starts) return 0;
    const size_t size = nnc_element_size(rows->element);
    const bool together = rows->columns == 1 || rows->column_stride == (ptrdiff_t)size;
    return together ? rows->columns * size : 0;
}

/* Whether each row's page has likely left the TLB. */
static bool is_vast(const nnc_examples *examples) { return nnc_input_bytes(examples) >= 15 << 20; }

/* Lists a line for each value, if they lie so far apart, as in Fortran's order. In vast data, that
 * gains only while the columns are few. Returns the length of the list. */
static size_t list_values(const char **lines, const nnc_examples *examples,
                          nnc_selection selection) {
    const nnc_rows *rows = &examples->source.rows;
    const size_t columns = rows->columns;
    const ptrdiff_t stride = rows->column_stride;
    if (rows->starts || stride < 64 || (columns > 24 && is_vast(examples))) return 0;
    const size_t count = nnc_min(selection.count, NNC_MOST_WISHES / 2 / columns);
    for (size_t i = 0; i < count; i++) {
        const char *row = rows->data + nnc_selected(selection, i) * rows->row_stride;
        for (size_t j = 0; j < columns; j++) *lines++ = row + (ptrdiff_t)j * stride;
    }
    return count * columns;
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
           kernels->list_lines(rows, reach, selection, lines + length, NNC_MOST_WISHES - length);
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
    /* A prefetch that misses the TLB would hold up a product for as long as a load. Loads that come
     * together share that wait. */
    if (shuffle && bytes && is_vast(examples)) {
        kernels->touch_rows(&examples->source.rows, &examples->targets, selection.indices,
                            selection.count);
        if (bytes <= NNC_TOUCHED_BYTES) return;
    }
    size_t length = list_lines(kernels, list->lines, 0, &examples->source.rows, selection);
    /* A list with that much room left has every row. */
    order->wished =
        length && length + bytes / 64 + 16 < NNC_MOST_WISHES ? positions : (nnc_range){0, 0};
    if (shuffle) {
        if (!bytes) length = list_values(list->lines, examples, selection);
        length = list_lines(kernels, list->lines, length, &examples->targets, selection);
        length = list_lines(kernels, list->lines, length, &examples->weights, selection);
    }
    list->end = length * NNC_WISH_PARTS;
    /* The last block's terms are the best guess at this one's. */
    list->pace = nnc_min(list->end / (terms * 7 / 8 + 1) + 1, NNC_WISH_PARTS);
}
