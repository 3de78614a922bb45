/* The caller's data, as it lies in memory. */
#ifndef NNC_ROWS_H
#define NNC_ROWS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef enum {
    NNC_F32, /* these two match nnc_type */
    NNC_F64,
    NNC_F16,
    NNC_BOOL,
    NNC_I8,
    NNC_I16,
    NNC_I32,
    NNC_I64,
    NNC_U8,
    NNC_U16,
    NNC_U32,
    NNC_U64
} nnc_element;

static inline size_t nnc_element_size(nnc_element element) {
    static const uint8_t sizes[] = {4, 8, 2, 1, 1, 2, 4, 8, 1, 2, 4, 8};
    return sizes[element];
}

typedef struct {
    const char *data; /* needs no alignment */
    nnc_element element;
    bool swapped; /* in the other byte order */
    size_t columns;
    ptrdiff_t row_stride, column_stride; /* in bytes */

    /* Unless these are NULL the rows are sparse: row r has the values from starts[r] up to
     * starts[r + 1], in the rising columns that `positions` gives. They are native float32 or
     * float64. */
    const int64_t *starts;
    const int32_t *positions;
    size_t longest, mean_length; /* of the rows, in stored values */
} nnc_rows;

static inline uint64_t nnc_bytes_of_rows(const nnc_rows *rows, size_t count) {
    return (uint64_t)count * rows->columns * nnc_element_size(rows->element);
}

static inline nnc_rows nnc_rows_at(const void *data, nnc_element element, size_t columns,
                                   size_t stride) {
    ptrdiff_t size = (ptrdiff_t)nnc_element_size(element);
    return (nnc_rows){.data = data,
                      .element = element,
                      .columns = columns,
                      .row_stride = (ptrdiff_t)stride * size,
                      .column_stride = size};
}

/* A block of rows: those from `first` on, or those that `indices` lists. It fits in two registers,
 * since a copy by way of the stack would wait for all earlier work to end. */
typedef struct {
    union {
        size_t first;
        const int64_t *indices;
    };
    uint32_t count;
    bool listed;
    bool fetched; /* the rows are in the cache already */
} nnc_selection;

static inline nnc_selection nnc_in_order(size_t first, size_t count) {
    return (nnc_selection){.first = first, .count = (uint32_t)count};
}

static inline nnc_selection nnc_listed(const int64_t *indices, size_t count) {
    return (nnc_selection){.indices = indices, .count = (uint32_t)count, .listed = true};
}

static inline ptrdiff_t nnc_selected(nnc_selection selection, size_t i) {
    return selection.listed ? (ptrdiff_t)selection.indices[i] : (ptrdiff_t)(selection.first + i);
}

#endif
