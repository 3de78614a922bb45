/* Bringing the caller's rows into the cache before they are read. */

INLINE void ask_for_row(const nnc_rows *source, ptrdiff_t row) {
    const char *start = source->data + row * source->row_stride;
    const size_t bytes = smaller(source->columns * (size_t)source->column_stride, 8192);
    for (size_t byte = 0; byte < bytes; byte += 64) PREFETCH(start + byte, 0);
    PREFETCH(start + bytes - 1, 0);
}

/* The compiler vectorises the groups, each of which the next row may write over. */
static size_t list_lines(const nnc_rows *source, size_t bytes, nnc_selection selection,
                         const char **lines, size_t room) {
    enum { GROUP = 8 };
    const uintptr_t data = (uintptr_t)source->data;
    const ptrdiff_t stride = source->row_stride;
    const size_t most = (bytes + 126) / 64;
    size_t length = 0;
    for (size_t i = 0; i < selection.count && length + most + GROUP <= room; i++) {
        const uintptr_t row = data + (uintptr_t)(nnc_selected(selection, i) * stride);
        for (size_t j = 0; j < most; j += GROUP) {
            ROLLED
            for (size_t k = 0; k < GROUP; k++)
                lines[length + j + k] = (const char *)(row + 64 * (j + k));
        }
        length += (row % 64 + bytes + 63) / 64;
    }
    return length;
}

/* A processor may drop a prefetch, so these are loads. But a row that is shorter than a vector is
 * read as one, whose end may lie past the array's. */
static void touch_rows(const nnc_rows *inputs, const nnc_rows *targets, const int64_t *rows,
                       size_t count) {
    const size_t bytes = inputs->columns * nnc_element_size(inputs->element);
    for (size_t i = 0; i < count; i++) {
        const volatile char *row = inputs->data + rows[i] * inputs->row_stride;
        const volatile char *target = targets->data + rows[i] * targets->row_stride;
        (void)*row, (void)*target;
        if (bytes > NNC_TOUCHED_BYTES) continue;
        if (bytes > 64) (void)row[64];
        if (bytes < sizeof(vec))
            PREFETCH((const void *)((uintptr_t)row + sizeof(vec) - 1), 0);
        else
            (void)row[bytes - 1];
    }
}
