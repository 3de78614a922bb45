# Python's arguments as the C library's structures, and its statuses as exceptions.

cdef inline int check(nnc_status status) except -1:
    return 0 if status == NNC_OK else fail(status)


cdef int fail(nnc_status status) except -1:
    if status == NNC_INTERRUPTED:
        return -1  # a signal handler's exception is already set
    message = nnc_status_message(status).decode()
    if status == NNC_NOT_FINITE:
        raise NotFiniteError(message)
    raise (MemoryError if status == NNC_OUT_OF_MEMORY else ValueError)(message)


cdef extern from "Python.h":
    int run_signal_handlers "PyErr_CheckSignals" ()


cdef c_bool signalled(void *_context) noexcept nogil:
    with gil:
        return run_signal_handlers() != 0


cdef nnc_interrupt on_signal = nnc_interrupt(signalled, NULL)


cdef inline void *address(array) noexcept:
    return cnp.PyArray_DATA(<cnp.ndarray>array)


cdef inline int element_of(cnp.ndarray array) noexcept:
    """Return the array's nnc_element, or -1."""
    cdef int number = cnp.PyArray_TYPE(array)
    if number == cnp.NPY_FLOAT:
        return NNC_F32
    if number == cnp.NPY_DOUBLE:
        return NNC_F64
    if number == cnp.NPY_FLOAT16:
        return NNC_F16
    if number == cnp.NPY_BOOL:
        return NNC_BOOL
    if not cnp.PyTypeNum_ISINTEGER(number):
        return -1
    cdef int size = cnp.PyArray_ITEMSIZE(array)
    cdef int narrowest = NNC_I8 if cnp.PyTypeNum_ISSIGNED(number) else NNC_U8
    return narrowest + (size > 1) + (size > 2) + (size > 4)


cdef inline Py_ssize_t describe_array(array, bint is_column, nnc_rows *rows) except -1:
    if not cnp.PyArray_CheckExact(array):
        raise UnreadableError
    return describe_ndarray(<cnp.ndarray>array, is_column, rows)


cdef inline Py_ssize_t describe_ndarray(cnp.ndarray a, bint is_column, nnc_rows *rows) except -1:
    """Return the number of rows. A 1-D array is one row, unless it is a column."""
    cdef int element = element_of(a), ndim = cnp.PyArray_NDIM(a)
    if element < 0 or not 1 <= ndim <= 2:
        raise UnreadableError
    rows.data, rows.element = <const char *>cnp.PyArray_DATA(a), <nnc_element>element
    rows.swapped = cnp.PyArray_ISBYTESWAPPED(a)
    rows.starts, rows.positions = NULL, NULL
    rows.columns = 1 if ndim == 1 and is_column else cnp.PyArray_DIM(a, ndim - 1)
    rows.column_stride = cnp.PyArray_STRIDE(a, ndim - 1)
    if ndim == 1 and not is_column:
        rows.row_stride = 0
        return 1
    rows.row_stride = cnp.PyArray_STRIDE(a, 0)
    return cnp.PyArray_DIM(a, 0)


cdef Py_ssize_t describe_sparse(X, nnc_rows *rows) except -1:
    if type(X) is not SparseRows:
        raise UnreadableError
    cdef Py_ssize_t count
    describe_array(X.data, False, rows)
    rows.starts = <const int64_t *>address(X.indptr)
    rows.positions = <const int32_t *>address(X.indices)
    count, rows.columns = X.shape
    rows.longest, rows.mean_length = X.longest, len(X.data) // max(count, 1)
    return count


cdef inline Py_ssize_t describe_rows(X, size_t columns, nnc_rows *rows) except -1:
    """Return the number of rows."""
    cdef Py_ssize_t count = (
        describe_array(X, False, rows) if cnp.PyArray_CheckExact(X) else describe_sparse(X, rows))
    if rows.columns != columns:
        raise UnreadableError
    return count


cdef inline bint is_one_row(X) noexcept:
    return cnp.PyArray_CheckExact(X) and cnp.PyArray_NDIM(<cnp.ndarray>X) == 1


cdef inline object empty(int ndim, size_t a, size_t b, size_t c, int type_number):
    """Return a new array whose shape is the last `ndim` of (a, b, c)."""
    cdef cnp.npy_intp[3] shape = [a, b, c]
    return cnp.PyArray_SimpleNew(ndim, &shape[3 - ndim], type_number)


cdef inline bint holds_result(
    cnp.ndarray a, int ndim, size_t rows, size_t width, int type_number
) noexcept:
    return (
        cnp.PyArray_TYPE(a) == type_number
        and cnp.PyArray_ISCARRAY(a)
        and cnp.PyArray_NDIM(a) == ndim
        and <size_t>cnp.PyArray_DIM(a, ndim - 1) == width
        and (ndim == 1 or <size_t>cnp.PyArray_DIM(a, 0) == rows)
    )


cdef int require_result(out, X, int ndim, size_t rows, size_t width, int type_number) except -1:
    if not cnp.PyArray_CheckExact(out):
        raise UnreadableError
    cdef cnp.ndarray a = <cnp.ndarray>out
    if not holds_result(a, ndim, rows, width, type_number):
        raise UnreadableError
    if overlaps(a, <cnp.ndarray>(X.data if type(X) is SparseRows else X)):
        raise UnreadableError
    return 0


cdef bint overlaps(cnp.ndarray contiguous, cnp.ndarray other) noexcept:
    cdef char *low = <char *>cnp.PyArray_DATA(other)
    cdef char *high = low + cnp.PyArray_ITEMSIZE(other)
    cdef char *start = <char *>cnp.PyArray_DATA(contiguous)
    cdef Py_ssize_t reach
    cdef int axis
    for axis in range(cnp.PyArray_NDIM(other)):
        if cnp.PyArray_DIM(other, axis) == 0:
            return False
        reach = (cnp.PyArray_DIM(other, axis) - 1) * cnp.PyArray_STRIDE(other, axis)
        low += min(reach, 0)
        high += max(reach, 0)
    return start < high and low < start + cnp.PyArray_NBYTES(contiguous)


cdef object vector(values, size_t length, dtype):
    """Return the values as a contiguous array, which C may trust to have that length."""
    array = np.require(values, dtype, ["C", "A"])
    if array.shape != (length,):
        raise ValueError(f"expected {length} values, not an array of shape {array.shape}")
    return array


@cython.final
cdef class Scaler:
    """Keeps the arrays of an nnc_scaling alive."""

    cdef nnc_scaling c
    cdef tuple arrays

    def __cinit__(self, scaling, size_t columns):
        centre, scale, soft_clip = [vector(field, columns, np.float64) for field in scaling]
        centred = np.flatnonzero(centre).astype(np.int64, copy=False)
        self.arrays = (centre.copy(), 1 / scale, soft_clip.copy(), centred)
        self.c.centred, self.c.centred_count = <int64_t *>address(centred), len(centred)
        self.c.centre = <double *>address(self.arrays[0])
        self.c.inverse_scale = <double *>address(self.arrays[1])
        self.c.soft_clip = <double *>address(self.arrays[2])


cdef object describe_examples(examples, Layout layout, nnc_examples *c):
    """Return what must be kept alive while `c` is in use."""
    X, y, weights, mean_weight, indices, scaling = examples
    cdef Py_ssize_t rows = describe_rows(X, layout.columns, &c.source.rows)
    cdef bint fits = describe_array(y, True, &c.targets) == rows
    c.classes = cnp.PyArray_NDIM(<cnp.ndarray>y) == 1
    fits &= c.classes or c.targets.columns == layout.outputs
    c.weights.data, c.mean_weight = NULL, mean_weight
    if weights is not None:
        fits &= describe_array(weights, True, &c.weights) == rows
    c.indices, c.count = NULL, rows
    if indices is not None:
        c.indices, c.count = <int64_t *>address(indices), len(indices)
    if not fits or c.count == 0:
        raise ValueError("the rows, targets and weights do not match, or there are none")
    c.source.scaling = NULL
    if scaling is None:
        return None
    cdef Scaler scaler = Scaler(scaling, layout.columns)
    c.source.scaling = &scaler.c
    return scaler


cdef nnc_objective describe_objective(objective) except *:
    loss, parameter, l2 = objective
    return nnc_objective(<nnc_loss><int>LOSSES.index(loss), parameter, l2)


cdef nnc_optimizer describe_rule(rule) except *:
    adam, beta1, beta2, epsilon, nesterov, weight_decay, clip_norm = rule
    cdef nnc_method method = NNC_ADAM if adam else NNC_NESTEROV if nesterov else NNC_SGD
    return nnc_optimizer(method, beta1, beta2, epsilon, weight_decay, clip_norm)
