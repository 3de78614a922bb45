/* A run of the caller's elements, of any type, into reals. */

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
