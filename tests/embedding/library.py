"""The C library as an application sees it, through ctypes."""

import ctypes
import os
from ctypes import POINTER, byref, c_char_p, c_double, c_int, c_size_t, c_ssize_t, c_void_p

import numpy as np

OK, INVALID_ARGUMENT, TOO_LARGE, OUT_OF_MEMORY, NOT_FINITE = range(5)
CANNOT_READ, BAD_FILE, NEWER_FILE, BAD_TEXT = range(6, 10)

_SIGNATURES = {
    "model_load": (c_int, c_char_p, POINTER(c_void_p)),
    "model_load_memory": (c_int, c_void_p, c_size_t, POINTER(c_void_p)),
    "model_free": (None, c_void_p),
    "model_inputs": (c_size_t, c_void_p),
    "model_outputs": (c_size_t, c_void_p),
    "model_type": (c_int, c_void_p),
    "model_task": (c_int, c_void_p),
    "column_name": (c_char_p, c_void_p, c_size_t),
    "column_kind": (c_int, c_void_p, c_size_t),
    "find_column": (c_ssize_t, c_void_p, c_char_p),
    "category_name": (c_char_p, c_void_p, c_size_t, c_size_t),
    "find_category": (c_ssize_t, c_void_p, c_size_t, c_char_p),
    "label_name": (c_char_p, c_void_p, c_size_t),
    "find_label": (c_ssize_t, c_void_p, c_char_p),
    "encode": (c_int, c_void_p, c_size_t, c_char_p, POINTER(c_double)),
    "scratch_size": (c_size_t, c_void_p),
    "predict": (c_int, c_void_p, c_void_p, c_size_t, c_void_p, c_void_p),
    "jacobian": (c_int, c_void_p, c_void_p, c_size_t, c_void_p, c_void_p, c_void_p),
    "trainer_create": (c_int, c_void_p, c_void_p, c_void_p, POINTER(c_void_p)),
    "trainer_free": (None, c_void_p),
    "step": (c_int, c_void_p, c_void_p, c_void_p, c_size_t, c_double, POINTER(c_double)),
}


class StatusError(Exception):
    """A function did not return NNC_OK. The status is `args[0]`."""


def check(status):
    if status != OK:
        raise StatusError(status)


class Library:
    def __init__(self, path):
        self.c = ctypes.CDLL(str(path), use_errno=True)
        for name, (result, *arguments) in _SIGNATURES.items():
            function = getattr(self.c, f"nnc_{name}")
            function.restype, function.argtypes = result, arguments

    def load(self, path):
        handle = c_void_p()
        check(self.c.nnc_model_load(os.fsencode(path), byref(handle)))
        return Loaded(self.c, handle)

    def load_memory(self, content, misalignment=0):
        handle, buffer = c_void_p(), np.frombuffer(bytes(misalignment) + content, np.uint8).copy()
        address = buffer.ctypes.data + misalignment
        status = self.c.nnc_model_load_memory(address, len(content), byref(handle))
        assert (handle.value is None) == (status != OK)
        check(status)
        buffer[:] = 0xFF
        return Loaded(self.c, handle)

    def status_of(self, content):
        try:
            self.load_memory(content)
        except StatusError as error:
            return error.args[0]
        return OK


class Loaded:
    """An nnc_model. `model.name(...)` calls `nnc_name(model, ...)`."""

    def __init__(self, c, handle):
        self.c, self.handle = c, handle
        self.dtype = [np.float32, np.float64][self.model_type()]

    def __del__(self):
        self.model_free()

    def __getattr__(self, name):
        return lambda *arguments: getattr(self.c, f"nnc_{name}")(self.handle, *arguments)

    def read(self, column, text):
        value = c_double()
        check(self.encode(column, None if text is None else text.encode(), byref(value)))
        return value.value

    def run(self, X, jacobian=False):
        X = np.ascontiguousarray(X, self.dtype)
        assert X.shape[1] == self.model_inputs()
        outputs = np.empty((len(X), self.model_outputs()), self.dtype)
        slopes = np.empty((*outputs.shape, X.shape[1]), self.dtype)
        scratch = np.empty(self.scratch_size() + 1, np.uint8)[1:]
        start = X.ctypes.data, len(X), outputs.ctypes.data
        if jacobian:
            check(self.jacobian(*start, slopes.ctypes.data, scratch.ctypes.data))
            return outputs, slopes
        check(self.predict(*start, scratch.ctypes.data))
        return outputs
