"""The input stage: typed columns in, the first dense layer's values out. See `engine.Input`."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from nnc.engine import MIXTURES, WAVE_GAIN, Array, Input


def _starts(inputs: Sequence[Input]) -> Array:
    """Return where each column's values begin, and last where they end."""
    return np.cumsum([0, *(column.width for column in inputs)])


class Waves(NamedTuple):
    """One embedded column at some rows."""

    column: int
    place: slice  # of its embedding in a[0]
    x: Array  # (rows, 1)
    frequencies: Array  # (WAVES,)
    mixtures: Array  # (MIXTURES, WAVES)
    turns: Array  # (rows, WAVES)

    @property
    def heights(self) -> Array:
        """Each wave's cosine. Whole turns go first, as multiplying them by 2π would round."""
        return np.asarray(np.cos(2 * np.pi * (self.turns - np.rint(self.turns))))

    @property
    def slopes(self) -> Array:
        """The derivatives of the heights by the turns."""
        return np.asarray(-2 * np.pi * np.sin(2 * np.pi * (self.turns - np.rint(self.turns))))


def waves_of(inputs: Sequence[Input], embeddings: Array, x: Array) -> Iterator[Waves]:
    """Yield the waves of each embedded column."""
    starts, embedded = _starts(inputs), [j for j, column in enumerate(inputs) if column.embedded]
    for j, learned in zip(embedded, embeddings, strict=True):
        frequencies, phases, mixtures = learned[0], learned[1], learned[2:]
        values = np.where(np.isnan(x[:, j]), 0, x[:, j]).astype(learned.dtype)[:, None]
        place = slice(starts[j] + 1, starts[j] + 1 + MIXTURES)
        turns = WAVE_GAIN * values * frequencies + phases
        yield Waves(j, place, values, frequencies, mixtures, turns)


def forward(inputs: Sequence[Input], embeddings: Array, x: Array) -> Array:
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
                a[:, start + column.width - 1] = missing
    for waves in waves_of(inputs, embeddings, x):
        a[:, waves.place] = waves.heights @ waves.mixtures.T
    return a


def pull_back(inputs: Sequence[Input], embeddings: Array, x: Array, epsilon: Array) -> Array:
    """Turn derivatives by a[0] (rows, outputs, sizes[0]) into derivatives by the columns."""
    by_columns = epsilon[:, :, _starts(inputs)[:-1]]
    for waves in waves_of(inputs, embeddings, x):
        by_turns = epsilon[:, :, waves.place] @ waves.mixtures * waves.slopes[:, None, :]
        by_columns[:, :, waves.column] += WAVE_GAIN * by_turns @ waves.frequencies
    numbers = np.array([not column.categories for column in inputs])
    varies = numbers & ~np.isnan(x)
    return np.where(varies[:, None, :], by_columns, 0)


def gradient(inputs: Sequence[Input], embeddings: Array, x: Array, epsilon: Array) -> Array:
    """Turn derivatives by a[0] (rows, sizes[0]) into those by the embeddings, summed over rows."""
    sums = np.zeros_like(embeddings)
    for waves, learned in zip(waves_of(inputs, embeddings, x), sums, strict=True):
        by_turns = epsilon[:, waves.place] @ waves.mixtures * waves.slopes
        learned[0] = WAVE_GAIN * (waves.x * by_turns).sum(axis=0)
        learned[1] = by_turns.sum(axis=0)
        learned[2:] = epsilon[:, waves.place].T @ waves.heights
    return sums
