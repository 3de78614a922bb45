"""Chooses the rows that each member validates on."""

import numpy as np

from nnc.arrays import BLOCK_VALUES
from nnc.engine import Array, Examples
from nnc.errors import InputError
from nnc.tables.dataset import Dataset


def among(examples: Examples, indices: Array) -> Examples:
    """Return some of the examples, still read in place."""
    weights, mean = examples.weights, 1.0
    if weights is not None:
        runs = np.array_split(indices, 1 + len(indices) // BLOCK_VALUES)
        mean = sum(float(weights[run].sum(dtype=np.float64)) for run in runs) / len(indices)
    return examples._replace(indices=indices, mean_weight=mean)


class Holdout:
    """Deals rows out in turn, class by class: members get different rows, and each class its share.

    A class with a single row keeps it for training.
    """

    def __init__(self, data: Dataset, fraction: float, members: int, seed: int) -> None:
        rows = data.table.shape[0]
        self._keep = np.ones(rows, bool) if data.keep is None else data.keep
        order = np.arange(rows, dtype=np.min_scalar_type(rows))
        if data.keep is not None:
            order = order[data.keep]
        np.random.default_rng(seed).shuffle(order)
        if data.y.ndim == 1:
            classes = data.y[order].astype(np.min_scalar_type(len(data.target.labels)))
            counts = np.bincount(classes)
            order = order[np.argsort(classes, kind="stable")]
            # The first of each class is never dealt, so no class is held out whole.
            order = np.delete(order, (np.cumsum(counts) - counts)[counts > 0])
        size = min(round(fraction * data.size), len(order), data.size - 1)
        if size < 1:
            raise InputError(
                f"The validation set is too small: {fraction:g} of {data.size} sample(s). "
                "Raise validation_fraction, or set early_stopping=False."
            )
        first, turns = np.arange(size) * len(order) // size, len(order) // size
        self._held = [np.sort(order[first + member % turns]) for member in range(members)]

    def split(self, examples: Examples, member: int) -> tuple[Examples, Examples]:
        """Return a member's examples for training and for validation."""
        held = self._held[member].astype(np.int64)
        training = self._keep.copy()
        training[held] = False
        return among(examples, np.flatnonzero(training)), among(examples, held)
