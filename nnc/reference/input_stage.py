"""The input stage: typed columns in, the first dense layer's values out. See `engine.Input`."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from nnc.engine import Array, Input


def _starts(inputs: Sequence[Input]) -> Array:
    """Return where each column's values begin, and last where they end."""
    return np.cumsum([0, *(column.width for column in inputs)])


def forward(inputs: Sequence[Input], x: Array) -> Array:
    """Turn x (rows, columns) into a[0] (rows, sizes[0])."""
    starts = _starts(inputs)
    a = np.zeros((len(x), starts[-1]), x.dtype)
    for column, start, values in zip(inputs, starts, x.T, strict=False):
        if column.categories:
            a[:, start : start + column.width] = values[:, None] == np.arange(column.categories)
        else:
            missing = np.isnan(values)
            a[:, start] = np.where(missing, 0, values)
            if column.flags_missing:
                a[:, start + 1] = missing
    return a


def pull_back(inputs: Sequence[Input], x: Array, epsilon: Array) -> Array:
    """Turn derivatives by a[0] (rows, outputs, sizes[0]) into derivatives by the columns."""
    numbers = np.array([not column.categories for column in inputs])
    varies = numbers & ~np.isnan(x)
    return np.where(varies[:, None, :], epsilon[:, :, _starts(inputs)[:-1]], 0)
