"""Turns what users pass into arrays that the engines read in place, and finds bad values.

An array of a readable type is never copied, and every scan goes a block at a time.
"""

import math
import sys
from collections.abc import Callable, Iterator
from operator import lt
from typing import Any

import numpy as np

from nnc.engine import Array, Rows, SparseRows
from nnc.errors import InputError, InputTypeError

BLOCK_VALUES = 2**17
# Up to this many values, Python's own functions are quicker than a call of NumPy's.
FEW_VALUES = 48

# Codes, not dtypes: on Windows and Apple's Arm, longdouble equals float64 and is still not it.
READABLE_CODES = frozenset("?bBhHiIlLqQefd")
_PYTHON_NUMBERS = frozenset((float, int))
# By item size, the greatest magnitude that does not round to infinity.
_LARGEST = {4: math.nextafter(2.0**128 - 2.0**103, 0), 8: sys.float_info.max}


def place(name: str, index: tuple[int, ...]) -> str:
    """Name a position in an array."""
    axes = ("row", "column") if len(index) <= 2 else ("index",) * len(index)
    where = ", ".join(f"{axis} {i}" for axis, i in zip(axes, index, strict=False))
    return f"{name} at {where}" if where else name


def numbers(name: str, value: Any, *, one_row: bool = False) -> Array:
    """Return `value` as a plain array of a readable type. With `one_row`, 1-D means a row."""
    if type(value) is np.ndarray and value.dtype.char in READABLE_CODES:
        return value
    if type(value) is list and _PYTHON_NUMBERS.issuperset(map(type, value)):
        array = np.array(value)
        if array.dtype.char in READABLE_CODES:  # as it is unless an integer is huge
            return array

    def at(index: Any) -> str:
        return place(name, (0, *index) if one_row and len(index) == 1 else tuple(index))

    masked = sys.modules.get("numpy.ma")  # no array has a mask before this is imported
    try:
        if masked and isinstance(value, (list, tuple)) and any(map(masked.isMaskedArray, value)):
            value = masked.stack(value)
        array = np.asarray(value)
    except ValueError as error:
        raise InputError(f"{name} is not a rectangular array of numbers: {error}") from None
    if array.dtype.kind not in "biufO" or (array.dtype.kind == "O" and array.ndim == 0):
        found = array.dtype if array.ndim else type(value).__name__
        raise InputTypeError(f"{name} must hold real numbers, not {found}")
    if masked and masked.isMaskedArray(value) and masked.getmask(value).any():
        first = np.unravel_index(value.mask.argmax(), value.shape)
        raise InputError(f"{at(first)} is masked; fill it or leave the row out")
    if array.dtype.char in READABLE_CODES:
        return array
    if array.dtype.kind == "O" and not all(map(_is_real, set(map(type, array.flat)))):
        index, item = next(pair for pair in np.ndenumerate(array) if not _is_real(type(pair[1])))
        raise InputTypeError(f"{at(index)} is {item!r:.60}, which is not a real number")
    try:
        with np.errstate(over="ignore"):
            return array.astype(np.float64)
    except OverflowError:
        index = next(i for i, item in np.ndenumerate(array) if abs(item) > sys.float_info.max)
        raise InputError(f"{at(index)} is too large for float64") from None


def _is_real(kind: type) -> bool:
    if issubclass(kind, np.generic):
        return np.dtype(kind).kind in "biuf"
    return hasattr(kind, "__float__") and not issubclass(kind, np.ndarray)


def _is_one_sound_row(matrix: Any) -> bool:
    """Check a short row in a fraction of the time that SciPy takes to begin."""
    if matrix.format != "csr" or len(matrix.indptr) != 2 or len(matrix.indices) > 256:
        return False
    places = [-1, *matrix.indices.tolist(), matrix.shape[-1]]
    return (
        matrix.indptr.tolist() == [0, len(matrix.data)] == [0, len(places) - 2]
        and matrix.shape[:-1] == (1,)
        and all(map(lt, places, places[1:], strict=False))
    )


def is_sparse(X: object) -> bool:
    """Return whether X is one of SciPy's sparse matrices, without importing SciPy."""
    sparse = sys.modules.get("scipy.sparse")
    return sparse is not None and bool(sparse.issparse(X))


def canonical_csr(matrix: Any) -> Any:
    """Return a SciPy sparse matrix as valid CSR with no duplicates. The caller's is left as it is.

    SciPy checks no index of a compressed matrix unless asked, and keeps what it once knew of their
    order after they are edited. A new matrix around the same arrays knows nothing.
    """
    if _is_one_sound_row(matrix):
        return matrix
    if matrix.format in ("csr", "csc", "bsr"):
        try:
            matrix = type(matrix)((matrix.data, matrix.indices, matrix.indptr), matrix.shape)
            matrix.check_format(full_check=True)
            if not matrix.nnz and matrix.indptr.any():  # which that check passes over
                raise ValueError("indptr must be a non-decreasing sequence")
        except ValueError as error:
            raise InputError(f"The sparse matrix is malformed: {error}") from None
    csr = matrix.tocsr()
    if not csr.has_canonical_format:
        csr = csr.copy()
        csr.sum_duplicates()
    return csr


def sparse_rows(matrix: Any) -> SparseRows:
    """Return a SciPy sparse matrix as the engines read it."""
    csr = canonical_csr(matrix)
    data = numbers("X", csr.data)
    return SparseRows(
        np.ascontiguousarray(data, np.float32 if data.dtype == np.float32 else np.float64),
        np.ascontiguousarray(csr.indices, np.int32),
        np.ascontiguousarray(csr.indptr, np.int64),
        (int(csr.shape[0]), int(csr.shape[1])),
        len(data) if csr.shape[0] < 2 else int(np.diff(csr.indptr).max()),
    )


def as_rows(X: Any, width: int, name: str = "X") -> tuple[Rows, bool]:
    """Return `X` as 2-D rows of the given width, and whether it was a single 1-D row."""
    if type(X) is not np.ndarray or X.dtype.char not in READABLE_CODES:
        if type(X) is not list and is_sparse(X):
            _require_width(name, X.shape, width)
            return sparse_rows(X.reshape(1, -1) if X.ndim == 1 else X), X.ndim == 1
        X = numbers(name, X, one_row=True)
    shape = X.shape
    if len(shape) == 2 and shape[1] == width:
        return X, False
    if shape == (0,):
        return X.reshape(0, width), False
    if shape != (width,):
        _require_width(name, shape, width)
    return X[None], True


def _require_width(name: str, shape: tuple[int, ...], width: int) -> None:
    if len(shape) not in (1, 2):
        raise InputError(f"{name} must have shape (rows, {width}) or ({width},), not {shape}")
    if shape[-1] != width:
        hint = "; a 1-D array is one row, so make a column with reshape(-1, 1)"
        raise InputError(
            f"{name} has {shape[-1]} columns, but the network takes {width}"
            + (hint if len(shape) == width == 1 else "")
        )


def row_blocks(X: Rows, values_per_row: int) -> Iterator[tuple[slice, Rows]]:
    """Yield runs of rows, as views, with where they lie."""
    length = max(1, BLOCK_VALUES // values_per_row)
    for start in range(0, X.shape[0], length):
        rows = slice(start, start + length)
        if isinstance(X, SparseRows):
            indptr = X.indptr[start : start + length + 1]
            stored, shape = slice(indptr[0], indptr[-1]), (len(indptr) - 1, X.shape[1])
            parts = X.data[stored], X.indices[stored], indptr - indptr[0]
            yield rows, SparseRows(*parts, shape, X.longest)
        else:
            yield rows, X[rows]


def find(array: Array, is_bad: Callable[[Array], Array], suspect: Callable[[Array], bool]) -> Any:
    """Return the index of the first bad value, or None. Only suspect blocks are searched."""
    if 0 < array.size <= BLOCK_VALUES and not suspect(array):
        return None
    length = max(1, BLOCK_VALUES * len(array) // max(1, array.size))
    for start in range(0, len(array), length):
        block = array[start : start + length]
        if suspect(block) and (bad := is_bad(block)).any():
            row, *rest = np.unravel_index(bad.argmax(), bad.shape)
            return (start + int(row), *map(int, rest))
    return None


def _lies_within(block: Array, least: float, most: float) -> bool:
    flat = block.ravel("K")  # `min` and `max` take longer to call; these too find a NaN
    return least <= float(flat.item(flat.argmin())) and float(flat.item(flat.argmax())) <= most


def find_outside(array: Array, least: float, most: float) -> Any:
    """Return the index of the first value that is NaN or outside a closed range, or None."""
    if array.size <= FEW_VALUES:
        for value in array.ravel().tolist():
            if not least <= value <= most:
                break
        else:
            return None
    return find(
        array,
        lambda block: ~((block >= np.float64(least)) & (block <= np.float64(most))),
        lambda block: not _lies_within(block, least, most),
    )


def require_finite(name: str, array: Rows, dtype: np.dtype[Any]) -> None:
    """Raise `InputError` at the first value that is not finite once it has the network's type."""
    values = array.data if isinstance(array, SparseRows) else array
    largest = _LARGEST[dtype.itemsize]
    if values.size <= FEW_VALUES and math.hypot(*values.ravel().tolist()) <= largest:
        return
    if values.dtype.kind != "f":
        return
    index = find(
        values,
        lambda block: ~(np.abs(block, dtype=np.float64) <= largest),
        lambda block: not _lies_within(block, -largest, largest),
    )
    if index is None:
        return
    value = float(values[index])
    if isinstance(array, SparseRows):
        index = int(np.searchsorted(array.indptr, index[0], "right")) - 1, array.indices[index]
    problem = f"{value:g}, too large for {dtype}" if math.isfinite(value) else f"{value}"
    message = f"{place(name, index)} is {problem.replace('nan', 'NaN')}; it must be finite"
    raise InputError(message) from None  # whatever sent us looking is no part of the story
