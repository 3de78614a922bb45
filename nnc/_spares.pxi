# Making and freeing an array is a third of a small network's call on one row. So a result that the
# caller has let go of is filled again, as `zip` does with its tuples.

cdef extern from *:
    ctypedef struct PyArrayObject_fields:
        void *weakreflist
    Py_ssize_t Py_REFCNT(PyObject *)


cdef inline bint is_spare(PyObject *result, int ndim, size_t width, int type_number) noexcept:
    """Say whether no one else can reach it, and its last owner left it as it was made."""
    # A view or a buffer holds a reference. The GIL keeps the count true.
    return (
        Py_REFCNT(result) == 1
        and not (<PyArrayObject_fields *>result).weakreflist
        and cnp.PyArray_CHKFLAGS(<cnp.ndarray>result, cnp.NPY_ARRAY_OWNDATA)
        and holds_result(<cnp.ndarray>result, ndim, 1, width, type_number)
    )


@cython.final
@cython.no_gc
cdef class Spares:
    """The last two results of one row: in `y = predict(x)`, the later is still in use."""

    cdef object earlier, later

    cdef inline object take(self, int ndim, size_t width, int type_number):
        if is_spare(<PyObject *>self.later, ndim, width, type_number):
            return self.later
        if is_spare(<PyObject *>self.earlier, ndim, width, type_number):
            return self.earlier
        result = empty(ndim, 0, 1, width, type_number)
        self.earlier, self.later = self.later, result
        return result
