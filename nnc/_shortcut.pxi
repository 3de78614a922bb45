# `Network.predict` without a Python frame, which is a fifth of a small network's call on one row.
# Only an array that the engine takes as it is goes this way. All else goes to Python.

from cpython.exc cimport PyErr_Clear, PyErr_ExceptionMatches
from cpython.object cimport Py_TYPE, PyObject, PyTypeObject
from cpython.tuple cimport PyTuple_GetItem, PyTuple_Size
from libc.string cimport strcmp

cdef extern from "structmember.h":
    enum:
        METH_FASTCALL, METH_KEYWORDS, Py_tp_members
    ctypedef void *PyCFunction
    ctypedef struct PyMethodDef:
        const char *ml_name
        PyCFunction ml_meth
        int ml_flags
        const char *ml_doc
    ctypedef struct PyMemberDef:
        const char *name
        Py_ssize_t offset
    object PyDescr_NewMethod(PyTypeObject *owner, PyMethodDef *method)
    void *PyType_GetSlot(PyTypeObject *owner, int slot)

# Cython's `try` costs as much as the frame. Cast to these, a function that raises gives NULL.
ctypedef PyObject *(*engine_call)(PyObject *, PyObject *, PyObject *) noexcept
ctypedef PyObject *(*method_call)(PyObject *, PyObject **, Py_ssize_t, PyObject *) noexcept

cdef object python_predict, Learner, OUT = "out"
cdef Py_ssize_t learner_offset, parameters_offset
cdef bytes predict_doc
cdef PyMethodDef predict_method


cdef Py_ssize_t offset_of(owner, const char *slot) noexcept:
    cdef PyMemberDef *member = <PyMemberDef *>PyType_GetSlot(<PyTypeObject *>owner, Py_tp_members)
    while strcmp(member.name, slot):
        member += 1
    return member.offset


cdef inline PyObject *slot_at(PyObject *instance, Py_ssize_t offset, void *exact_type) noexcept:
    cdef PyObject *value = (<PyObject **>(<char *>instance + offset))[0]
    return value if value and Py_TYPE(<object>value) == <PyTypeObject *>exact_type else NULL


cdef object by_engine(PyObject *given, X, out):
    cdef Parameters parameters = <Parameters>given  # another thread may replace the network's
    return parameters.outputs(X) if out is None else parameters.fill(X, out)


cdef object after_refusal(network, X, out):
    return network._predict_refused(X, out)


cdef object by_python(network, PyObject **arguments, Py_ssize_t count, PyObject *keywords):
    names = <tuple>keywords if keywords else ()
    values = [<object>arguments[i] for i in range(count + len(names))]
    return python_predict(network, *values[:count], **dict(zip(names, values[count:])))


cdef PyObject *given_out(PyObject **arguments, Py_ssize_t count, PyObject *keywords) noexcept:
    """Return `out` or None from a call of the usual forms; else NULL."""
    if not keywords:
        return <PyObject *>None if count == 1 else arguments[1] if count == 2 else NULL
    if count == 1 and PyTuple_Size(<object>keywords) == 1:
        return arguments[1] if PyTuple_GetItem(<object>keywords, 0) == <PyObject *>OUT else NULL
    return NULL


cdef PyObject *predict(
    PyObject *network, PyObject **arguments, Py_ssize_t count, PyObject *keywords
) noexcept:
    cdef PyObject *out = given_out(arguments, count, keywords)
    cdef PyObject *learner = slot_at(network, learner_offset, <void *>Learner)
    cdef PyObject *parameters = (
        slot_at(learner, parameters_offset, <void *>Parameters) if learner else NULL)
    cdef PyObject *result
    if not (out and parameters and cnp.PyArray_CheckExact(<object>arguments[0])):
        if out and type(<object>arguments[0]) is list:
            return (<engine_call>after_refusal)(network, arguments[0], out)
        return (<method_call>by_python)(network, arguments, count, keywords)
    result = (<engine_call>by_engine)(parameters, arguments[0], out)
    if result or not (
        PyErr_ExceptionMatches(UnreadableError) or PyErr_ExceptionMatches(NotFiniteError)
    ):
        return result
    PyErr_Clear()
    return (<engine_call>after_refusal)(network, arguments[0], out)


def shorten_predict(network_class, learner_class):
    """Replace `network_class.predict` by a method in C that behaves the same."""
    global python_predict, Learner, learner_offset, parameters_offset, predict_doc
    python_predict, Learner = network_class.predict, learner_class
    learner_offset = offset_of(network_class, "_learner")
    parameters_offset = offset_of(learner_class, "parameters")
    predict_doc = f"predict($self, /, X, out=None)\n--\n\n{python_predict.__doc__}".encode()
    predict_method.ml_name, predict_method.ml_doc = "predict", predict_doc
    predict_method.ml_meth = <PyCFunction>predict
    predict_method.ml_flags = METH_FASTCALL | METH_KEYWORDS
    network_class.predict = PyDescr_NewMethod(<PyTypeObject *>network_class, &predict_method)
