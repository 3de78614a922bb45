"""Checks targets and row weights, and joins them with their rows."""

import sys
from typing import Any

import numpy as np

from nnc.arrays import FEW_VALUES, as_rows, find, find_outside, numbers, place, require_finite
from nnc.engine import Architecture, Array, Examples
from nnc.errors import InputError


def as_examples(
    architecture: Architecture,
    loss: str,
    X: Any,
    y: Any,
    sample_weight: Any = None,
    *,
    prefix: str = "",
) -> tuple[Examples, bool]:
    """Return the examples, and whether X was one 1-D row. Only X's values are left unchecked."""
    rows, single = as_rows(X, architecture.columns, prefix + "X")
    count = rows.shape[0]
    if not count:
        raise InputError(f"{prefix}X has no rows")
    name = "output_gradient" if loss == "given" else prefix + "y"
    targets = _targets(name, numbers(name, y, one_row=single), count, single, architecture, loss)
    if sample_weight is None:
        return Examples(rows, targets), single
    weights, mean, indices = row_weights(sample_weight, count, prefix + "sample_weight")
    return Examples(rows, targets, weights, mean, indices), single


def _targets(
    name: str, y: Array, count: int, single: bool, architecture: Architecture, loss: str
) -> Array:
    outputs, shape = architecture.sizes[-1], y.shape
    if shape != (count, outputs):
        if single and shape == (outputs,):
            y = y[None]
        elif shape not in ((count,), (count, 1)) and not (count == 1 and shape == ()):
            raise _wrong_shape(name, shape, count, outputs)
        elif outputs == 1:
            y = y.reshape(count, 1)
        elif loss == "given":
            raise _wrong_shape(name, shape, count, outputs)
        else:
            return _class_indices(name, y.reshape(count), outputs)
    require_finite(name, y, architecture.dtype)
    if loss == "cross_entropy" and (index := find_outside(y, 0, 1)):
        raise InputError(
            f"{place(name, index)} is {y[index]}, but cross-entropy takes targets from 0 to 1"
        )
    if loss == "poisson" and (index := find_outside(y, 0, np.inf)):
        raise InputError(f"{place(name, index)} is {y[index]}, but a Poisson count is at least 0")
    return y


def _wrong_shape(name: str, shape: tuple[int, ...], count: int, outputs: int) -> InputError:
    if len(shape) in (1, 2) and shape[0] != count and count > 1:
        return InputError(f"X has {count} rows, but {name} has {shape[0]}")
    return InputError(
        f"{name} has shape {shape}, but X has {count} rows and the network has {outputs} outputs"
    )


def _class_indices(name: str, y: Array, classes: int) -> Array:
    index = find_outside(y, 0, classes - 1)
    if index is None and y.dtype.kind == "f":
        if y.size <= FEW_VALUES and all(map(float.is_integer, y.tolist())):
            return y
        index = find(y, lambda block: block != np.floor(block), lambda block: True)
    if index is not None:
        raise InputError(
            f"{place(name, index)} is {y[index]}, but with {classes} outputs a single column must "
            f"hold class indices, whole numbers from 0 to {classes - 1}"
        )
    return y


def row_weights(
    sample_weight: Any, count: int, name: str = "sample_weight"
) -> tuple[Array, float, Array | None]:
    """Return the weights, the mean of those above zero, and their rows unless that is all rows."""
    weights = numbers(name, sample_weight)
    if weights.shape not in ((count,), (count, 1)) and not (count == 1 and weights.ndim == 0):
        raise InputError(f"{name} has shape {weights.shape}, but there are {count} rows")
    weights = weights.reshape(count)
    if index := find_outside(weights, 0, sys.float_info.max / count):
        raise InputError(
            f"{place(name, index)} is {weights[index]}, "
            "but weights must not be negative, and must have a finite sum"
        )
    kept = int(np.count_nonzero(weights))
    total = float(weights.sum(dtype=np.float64))
    if total <= sys.float_info.min * kept:
        raise InputError(f"{name} is zero for every row")
    indices = None if kept == count else weights.nonzero()[0].astype(np.int64, copy=False)
    return weights, total / kept, indices
