/* The caller's rows, of any type and layout, into padded rows of reals. */

/* Not for the types of widen.h. */
INLINE double element_at(const nnc_element element, const char *address) {
    union {
        float f32;
        double f64;
        int32_t i32;
        int64_t i64;
        uint32_t u32;
        uint64_t u64;
    } x;
    switch (element) {
    case NNC_F32: memcpy(&x.f32, address, 4); return x.f32;
    case NNC_F64: memcpy(&x.f64, address, 8); return x.f64;
    case NNC_I32: memcpy(&x.i32, address, 4); return x.i32;
    case NNC_I64: memcpy(&x.i64, address, 8); return (double)x.i64;
    case NNC_U8: return (uint8_t)*address;
    case NNC_U32: memcpy(&x.u32, address, 4); return x.u32;
    default: memcpy(&x.u64, address, 8); return (double)x.u64;
    }
}

static double any_element(const nnc_rows *source, const char *address) {
    char reversed[8] = {0};
    if (source->swapped) {
        const size_t size = nnc_element_size(source->element);
        for (size_t i = 0; i < size; i++) reversed[i] = address[size - 1 - i];
        address = reversed;
    }
    if (!nnc_needs_widening(source->element)) return element_at(source->element, address);
    float value;
    nnc_widen(source->element, address, 0, 1, &value);
    return value;
}

/* The compiler vectorises the first loop. */
INLINE void read_run_as(const nnc_element element, const char *restrict from, ptrdiff_t stride,
                        size_t count, real *restrict to) {
    const size_t size = nnc_element_size(element);
    if (stride == (ptrdiff_t)size) {
        for (size_t j = 0; j < count; j++) to[j] = (real)element_at(element, from + j * size);
    } else {
        for (size_t j = 0; j < count; j++)
            to[j] = (real)element_at(element, from + (ptrdiff_t)j * stride);
    }
}

/* Whether elements that lie `stride` bytes apart can be loaded as vectors, of reals or of
 * `doubles`. */
INLINE bool is_loadable(const bool doubles, const nnc_rows *source, uintptr_t address,
                        ptrdiff_t stride) {
    const nnc_element element = doubles ? NNC_F64 : BY_TYPE(NNC_F32, NNC_F64);
    const size_t size = nnc_element_size(element);
    return source->element == element && !source->swapped && stride == (ptrdiff_t)size &&
           address % size == 0;
}

INLINE bool has_loadable_rows(const bool doubles, const nnc_rows *source) {
    return !source->starts &&
           is_loadable(doubles, source, (uintptr_t)source->data | (uintptr_t)source->row_stride,
                       source->column_stride);
}

INLINE vec load_from(const bool doubles, const void *run, size_t first, size_t count) {
    return doubles ? vec_load_doubles((const double *)run + first, count)
                   : vec_load_first((const real *)run + first, count);
}

INLINE vec load_whole(const bool doubles, const void *run, size_t first) {
    return doubles ? load_from(true, run, first, LANES) : vec_load((const real *)run + first);
}

/* The last vector overlaps the one before. A masked load would wait for the line past the end. */
INLINE void copy_run(const bool doubles, const char *from, size_t count, real *to) {
    const size_t last = (count - 1) / LANES * LANES;
    if (!last) {
        vec_store(to, load_from(doubles, from, 0, count));
        return;
    }
    for (size_t j = 0; j < last; j += LANES) vec_store(to + j, load_whole(doubles, from, j));
    vec_store(to + last, vec_splat(0));
    vec_store(to + count - LANES, load_whole(doubles, from, count - LANES));
}

INLINE void widen_run(nnc_element element, const char *from, ptrdiff_t stride, size_t count,
                      real *to) {
#if NNC_DOUBLE
    float part[256];
    for (size_t first = 0, length; first < count; first += length) {
        length = smaller(count - first, COUNT(part));
        nnc_widen(element, from + (ptrdiff_t)first * stride, stride, length, part);
        for (size_t j = 0; j < length; j++) to[first + j] = part[j];
    }
#else
    nnc_widen(element, from, stride, count, to);
#endif
}

APART void convert_run(const nnc_rows *source, const char *from, ptrdiff_t stride, size_t count,
                       real *to) {
    const size_t last = (count - 1) / LANES * LANES;
    const nnc_element element = source->swapped ? NNC_U64 : source->element;
    vec_store(to + last, vec_splat(0));
    if (nnc_needs_widening(element)) {
        widen_run(element, from, stride, count, to);
        return;
    }
    switch (element) {
    case NNC_F32: read_run_as(NNC_F32, from, stride, count, to); break;
    case NNC_F64: read_run_as(NNC_F64, from, stride, count, to); break;
    case NNC_U8: read_run_as(NNC_U8, from, stride, count, to); break;
    case NNC_I32: read_run_as(NNC_I32, from, stride, count, to); break;
    case NNC_I64: read_run_as(NNC_I64, from, stride, count, to); break;
    default:
        for (size_t j = 0; j < count; j++)
            to[j] = (real)any_element(source, from + (ptrdiff_t)j * stride);
    }
}

/* Reads `count` elements that lie `stride` bytes apart, and pads them. */
INLINE void read_run(const nnc_rows *source, const char *from, ptrdiff_t stride, size_t count,
                     real *to) {
    if (is_loadable(false, source, (uintptr_t)from, stride))
        copy_run(false, from, count, to);
    else
        convert_run(source, from, stride, count, to);
}

static void read_sparse_rows(const nnc_rows *source, nnc_selection selection, nnc_matrix to) {
    for (size_t i = 0; i < selection.count; i++) {
        const int64_t *start = source->starts + nnc_selected(selection, i);
        real *row = at(to, i, 0);
        memset(row, 0, padded(source->columns) * sizeof(real));
        for (int64_t k = start[0]; k < start[1]; k++) {
            size_t column = (uint32_t)source->positions[k];
            if (column < source->columns)
                row[column] = (real)any_element(source, source->data + k * source->column_stride);
        }
    }
}

/* For consecutive rows of a column-major array: reads runs down a few columns, and transposes them.
 */
static void read_by_columns(const nnc_rows *source, nnc_selection selection, nnc_matrix to) {
    enum { RUN = 256 };
    real runs[LANES][RUN + LINE];
    for (size_t j = 0; j < source->columns; j += LANES) {
        size_t columns = smaller(source->columns - j, LANES);
        for (size_t i = 0; i < selection.count; i += RUN) {
            size_t rows = smaller(selection.count - i, RUN);
            const char *from = source->data + nnc_selected(selection, i) * source->row_stride;
            for (size_t k = 0; k < columns; k++)
                read_run(source, from + (ptrdiff_t)(j + k) * source->column_stride,
                         source->row_stride, rows, runs[k]);
            transpose(matrix_at(runs[0], RUN + LINE), columns, rows,
                      matrix_at(at(to, i, j), to.stride), true);
        }
    }
}

/* Short rows that follow each other are converted as one long run, and then put in their places. */
APART void read_as_one_run(const nnc_rows *source, nnc_selection selection, nnc_matrix to) {
    enum { RUN = 1024 };
    real run[RUN + LANES];
    const size_t columns = source->columns, most = RUN / columns;
    for (size_t first = 0; first < selection.count; first += most) {
        const size_t rows = smaller(selection.count - first, most);
        convert_run(source, source->data + nnc_selected(selection, first) * source->row_stride,
                    source->column_stride, rows * columns, run);
        for (size_t i = 0; i < rows; i++)
            copy_run(false, (const char *)(run + i * columns), columns, at(to, first + i, 0));
    }
}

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

APART void read_any_rows(const nnc_rows *source, nnc_selection selection, nnc_matrix to) {
    const size_t size = nnc_element_size(source->element);
    if (source->starts) {
        read_sparse_rows(source, selection, to);
    } else if (!selection.listed && selection.count >= 4 && source->columns > 1 &&
               source->row_stride == (ptrdiff_t)size) {
        read_by_columns(source, selection, to);
    } else if (!selection.listed && selection.count >= 4 && source->columns <= LINE &&
               source->row_stride == (ptrdiff_t)source->columns * source->column_stride) {
        read_as_one_run(source, selection, to);
    } else {
        /* The hardware cannot guess a shuffled row, so a few thousand bytes are always on their
         * way. */
        const size_t bytes = source->columns * size, ahead = smaller(4096 / (bytes + 64) + 1, 32);
        const bool asks = selection.listed && !selection.fetched &&
                          source->column_stride == (ptrdiff_t)size && bytes > 32;
        for (size_t i = 0, asked = 0; i < selection.count; i++) {
            for (; asks && asked < smaller(i + ahead + 1, selection.count); asked++)
                ask_for_row(source, nnc_selected(selection, asked));
            read_run(source, source->data + nnc_selected(selection, i) * source->row_stride,
                     source->column_stride, source->columns, at(to, i, 0));
        }
    }
}

INLINE void read_short_rows(const bool doubles, const nnc_rows *source, nnc_selection selection,
                            nnc_matrix to) {
    const char *data = source->data;
    const ptrdiff_t stride = source->row_stride;
    const size_t columns = source->columns;
    real *row = to.data;
    for (size_t i = 0; i < selection.count; i++, row += to.stride) {
        const char *from = data + nnc_selected(selection, i) * stride;
        if (columns <= LANES)
            vec_store(row, load_from(doubles, from, 0, columns));
        else
            copy_run(doubles, from, columns, row);
    }
}

/* Short rows need no asking: the processor has dozens of their loads under way at once. */
static void read_rows(const nnc_rows *source, nnc_selection selection, nnc_matrix to) {
    const bool is_short = source->columns <= 2 * LINE;
    if (is_short && has_loadable_rows(false, source))
        read_short_rows(false, source, selection, to);
    else if (!NNC_DOUBLE && is_short && has_loadable_rows(true, source))
        read_short_rows(true, source, selection, to);
    else
        read_any_rows(source, selection, to);
}

INLINE void read_column_as(const nnc_element element, const nnc_rows *source,
                           nnc_selection selection, double factor, real *to) {
    const char *data = source->data;
    const ptrdiff_t stride = source->row_stride;
    for (size_t i = 0; i < selection.count; i++)
        to[i] = (real)(factor * element_at(element, data + nnc_selected(selection, i) * stride));
}

static void read_column(const nnc_rows *source, nnc_selection selection, double factor, void *to) {
    switch (source->swapped ? NNC_U64 : source->element) {
    case NNC_F32: read_column_as(NNC_F32, source, selection, factor, to); break;
    case NNC_F64: read_column_as(NNC_F64, source, selection, factor, to); break;
    case NNC_I64: read_column_as(NNC_I64, source, selection, factor, to); break;
    default:
        for (size_t i = 0; i < selection.count; i++) {
            const char *address = source->data + nnc_selected(selection, i) * source->row_stride;
            ((real *)to)[i] = (real)(factor * any_element(source, address));
        }
    }
}

#if NNC_DOUBLE
#include "scale.h"

static bool scale(const nnc_scaling *scaling, nnc_matrix values, size_t rows, size_t width,
                  double *slopes) {
    vec infinities = vec_splat(0);
    for (size_t j = 0; j < width; j += LANES) {
        const size_t count = smaller(width - j, LANES);
        const vec centre = vec_load_first(scaling->centre + j, count);
        const vec factor = vec_load_first(scaling->inverse_scale + j, count);
        const vec softness = softness_of(vec_load_first(scaling->soft_clip + j, count));
        const bool clips = vec_nonzero_bits(softness) != 0;
        for (size_t i = 0; i < rows; i++) {
            vec x = vec_load(at(values, i, j)), slope;
            infinities = vec_add(infinities, infinite_in(x));
            vec_store(at(values, i, j), scaled(x, centre, factor, clips, softness, &slope));
            if (slopes) vec_store(slopes + i * values.stride + j, slope);
        }
    }
    return vec_nonzero_bits(infinities) == 0;
}
#endif
