"""Reads rows a block at a time, so that no data set is ever copied, or made dense, whole."""

from collections.abc import Callable, Iterator
from functools import wraps

import numpy as np

from nnc.engine import Array, NotFiniteError, Rows, Scaling, SparseRows, UnreadableError

BLOCK_VALUES = 2**18
SCALED_LIMIT = 1e9


def quietly[**P, R](function: Callable[P, R]) -> Callable[P, R]:
    """Silence NumPy's warnings in `function`, which reports with `require_finite` instead."""

    @wraps(function)
    def quiet(*args: P.args, **kwargs: P.kwargs) -> R:
        with np.errstate(all="ignore"):
            return function(*args, **kwargs)

    return quiet


def require_finite(values: Array | float) -> None:
    """Raise `NotFiniteError` if any value is NaN or infinite."""
    if not np.isfinite(values).all():
        raise NotFiniteError


def blocks(count: int, values_per_row: int) -> Iterator[Array]:
    """Yield the numbers below `count`, in runs short enough to work on at once."""
    length = max(1, BLOCK_VALUES // values_per_row)
    for start in range(0, count, length):
        yield np.arange(start, min(start + length, count))


def readable(X: object, columns: int) -> tuple[Rows, tuple[int, ...]]:
    """Return `X` as 2-D rows, and its shape without the last axis; or raise `UnreadableError`."""
    if isinstance(X, SparseRows) and X.shape[1] == columns:
        return X, X.shape[:1]
    if (
        type(X) is np.ndarray
        and X.dtype.kind in "biuf"
        and X.dtype.char != "g"
        and X.ndim in (1, 2)
        and X.shape[-1] == columns
    ):
        return np.atleast_2d(X), X.shape[:-1]
    raise UnreadableError


def read(X: Rows, rows: Array, scaling: Scaling | None = None) -> Array:
    """Return some rows as a dense array, scaled if a scaling is given."""
    if isinstance(X, SparseRows):
        x = np.zeros((len(rows), X.shape[1]), X.data.dtype)
        for dense, start, stop in zip(x, X.indptr[rows], X.indptr[rows + 1], strict=True):
            dense[X.indices[start:stop]] = X.data[start:stop]
    else:
        x = X[rows]
    return x if scaling is None else scale(scaling, x)[0]


@quietly
def scale(scaling: Scaling, x: Array) -> tuple[Array, Array]:
    """Return the scaled values in float64, and their derivatives by x."""
    if np.isinf(x).any():
        raise NotFiniteError
    unbounded = (x.astype(np.float64) - scaling.centre) * (1 / scaling.scale)
    u = np.where(scaling.soft_clip > 0, np.clip(unbounded, -SCALED_LIMIT, SCALED_LIMIT), unbounded)
    root = np.where(scaling.soft_clip > 0, np.sqrt(1 + (u / scaling.soft_clip) ** 2), 1)
    return u / root, np.where(u == unbounded, 1 / scaling.scale / root**3, 0)


@quietly
def scale_rows(scaling: Scaling, X: Rows, out: Array) -> None:
    """Write the scaled rows to `out`."""
    for rows in blocks(*X.shape):
        out[rows] = read(X, rows, scaling)
