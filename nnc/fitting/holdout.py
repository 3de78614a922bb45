"""Chooses the rows that each member validates on."""

from __future__ import annotations

import numpy as np

from nnc.engine import Array, Examples
from nnc.errors import InputError
from nnc.tables.dataset import Dataset


def among(examples: Examples, indices: Array) -> Examples:
    """Return some of the examples, still read in place."""
    weights = examples.weights
    mean = 1.0 if weights is None else float(weights[indices].mean(dtype=np.float64))
    return examples._replace(indices=indices, mean_weight=mean)


class Holdout:
    """Deals rows out in turn, class by class: members get different rows, and each class its share.

    A class with a single row keeps it for training.
    """

    def __init__(self, data: Dataset, fraction: float, seed: int) -> None:
        rows = data.table.shape[0]
        self._keep = np.ones(rows, bool) if data.keep is None else data.keep
        order = np.flatnonzero(self._keep).astype(np.min_scalar_type(rows))
        np.random.default_rng(seed).shuffle(order)
        if data.y.ndim == 1:
            classes = data.y[order].astype(np.min_scalar_type(len(data.target.labels)))
            counts = np.bincount(classes)
            order = order[np.argsort(classes, kind="stable")]
            # The first of each class is never dealt, so no class is held out whole.
            order = np.delete(order, (np.cumsum(counts) - counts)[counts > 0])
        self._order = order
        self.size = min(round(fraction * data.size), len(order), data.size - 1)
        if self.size < 1:
            raise InputError(
                f"The validation set is too small: {fraction:g} of {data.size} sample(s). "
                "Raise validation_fraction, or set early_stopping=False."
            )

    def split(self, examples: Examples, member: int) -> tuple[Examples, Examples]:
        """Return a member's examples for training and for validation."""
        count = len(self._order)
        dealt = np.arange(self.size) * count // self.size + member % (count // self.size)
        held = np.sort(self._order[dealt]).astype(np.int64)
        training = self._keep.copy()
        training[held] = False
        return among(examples, np.flatnonzero(training)), among(examples, held)
