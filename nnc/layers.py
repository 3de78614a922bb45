"""Weights as users hold them, a matrix and a vector for each layer, to and from a flat vector."""

from collections.abc import Iterable, Sequence
from itertools import chain
from typing import Any

import numpy as np

from nnc.arrays import numbers, require_finite
from nnc.engine import Architecture, Array
from nnc.errors import InputError, InputTypeError


def per_layer(name: str, arrays: Any) -> list[Array]:
    """Return a list of readable arrays."""
    if isinstance(arrays, str) or not isinstance(arrays, Iterable):
        raise InputTypeError(f"{name} must be a list with an array for each layer")
    return [numbers(f"{name}[{i}]", array) for i, array in enumerate(arrays)]


def sizes_of(weights: Sequence[Array]) -> list[int]:
    """Return the layer sizes that some weight matrices imply."""
    if not weights:
        raise InputError("a network needs at least one layer of weights")
    for i, W in enumerate(weights):
        if W.ndim != 2:
            raise InputError(f"weights[{i}] must have shape (fan_out, fan_in), not {W.shape}")
        if i and W.shape[1] != len(weights[i - 1]):
            raise InputError(
                f"layer {i} has {len(weights[i - 1])} units, but the weights that leave it take "
                f"{W.shape[1]} inputs; each matrix has one row for each unit that it feeds"
            )
    return [weights[0].shape[1], *map(len, weights)]


def type_of(arrays: Iterable[Array]) -> str:
    """Return float32 if no array holds more than that, else float64."""
    narrow = all(array.dtype.kind == "f" and array.itemsize <= 4 for array in arrays)
    return "float32" if narrow else "float64"


def split_theta(thetas: Any) -> tuple[list[Array], list[Array]]:
    """Return the weights and biases in matrices `[b | W]`. A lone matrix is one layer."""
    if isinstance(thetas, np.ndarray) and thetas.ndim < 3 and thetas.dtype != object:
        thetas = [thetas]
    matrices = per_layer("thetas", thetas)
    for i, theta in enumerate(matrices):
        if theta.ndim not in (1, 2) or theta.shape[-1] < 2:
            raise InputError(
                f"thetas[{i}] must have shape (fan_out, fan_in + 1), not {theta.shape}"
            )
    matrices = [np.atleast_2d(theta) for theta in matrices]
    return [theta[:, 1:] for theta in matrices], [theta[:, 0] for theta in matrices]


def flatten(architecture: Architecture, weights: Any, biases: Any) -> Array:
    """Return the flat vector of finite arrays that fit the architecture."""
    sizes, dtype = architecture.sizes, architecture.dtype
    W, b = per_layer("weights", weights), per_layer("biases", biases)
    _require_shapes("weights", W, list(zip(sizes[1:], sizes, strict=False)))
    _require_shapes("biases", b, list(zip(sizes[1:], strict=True)))
    in_order = list(chain.from_iterable(zip(W, b, strict=True)))
    with np.errstate(over="ignore"):
        values = np.concatenate(in_order, axis=None, dtype=dtype)
    try:
        require_finite("values", values, dtype)
    except InputError:  # one pass is quicker, but only the array can say where
        for i, array in enumerate(in_order):
            require_finite(f"{'biases' if i % 2 else 'weights'}[{i // 2}]", array, dtype)
        raise
    return values


def _require_shapes(name: str, arrays: list[Array], shapes: Sequence[tuple[int, ...]]) -> None:
    if len(arrays) != len(shapes):
        raise InputError(f"got {name} for {len(arrays)} layers, but there are {len(shapes)}")
    for i, array in enumerate(arrays):
        if array.shape != shapes[i]:
            raise InputError(f"{name}[{i}] must have shape {shapes[i]}, not {array.shape}")


def read_only(array: Array) -> Array:
    """Lock an array, so that an edit which the network would never see raises."""
    array.flags.writeable = False
    return array
