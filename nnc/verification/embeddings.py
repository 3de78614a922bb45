"""How far rounding may move the input stage's embeddings and their derivatives."""

from collections.abc import Iterator

import numpy as np

from nnc.engine import WAVE_GAIN, WAVES, Array
from nnc.reference.input_stage import Waves, waves_of
from nnc.reference.network import Parameters


def _with_ulps(exact: Parameters, x: Array) -> Iterator[tuple[Waves, Array]]:
    """Yield each column's waves, with the error of a height in epsilons: (rows, WAVES).

    The turns round as a product and a sum, and a height moves by up to 2π times as much. Then come
    the cosine's own error, and that of the sum over the waves.
    """
    for waves in waves_of(exact.architecture.inputs or (), exact.embeddings, x):
        turns = np.abs(waves.turns) + np.abs(WAVE_GAIN * waves.x * waves.frequencies)
        yield waves, 2 * np.pi * turns + 8 + WAVES


def value_tolerance(exact: Parameters, x: Array, eps: float) -> Array:
    """Bound the error of a[0]. All but the embeddings are exact."""
    tolerance = np.zeros((len(x), exact.architecture.sizes[0]))
    for waves, ulps in _with_ulps(exact, x):
        tolerance[:, waves.place] = eps * ulps @ np.abs(waves.mixtures.T)
    return tolerance


def gradient_tolerance(exact: Parameters, x: Array, eps: float, size: Array, drift: Array) -> Array:
    """Bound the error of the gradient, from the size and the error of the derivatives by a[0]."""
    tolerance = np.zeros_like(exact.embeddings)
    for (waves, ulps), learned in zip(_with_ulps(exact, x), tolerance, strict=True):
        relative = eps * (ulps + len(x))[:, None, :]
        terms = size[:, waves.place, None] * relative + drift[:, waves.place, None]
        by_turns = 2 * np.pi * (terms * np.abs(waves.mixtures)).sum(axis=1)
        learned[0] = WAVE_GAIN * (np.abs(waves.x) * by_turns).sum(axis=0)
        learned[1], learned[2:] = by_turns.sum(axis=0), terms.sum(axis=0)
    return tolerance


def steepness(exact: Parameters, x: Array) -> tuple[Array, Array]:
    """Return how steep each column's embedding can be, and its slope's error in epsilons."""
    slopes, errors = np.zeros((2, len(x), 1, exact.architecture.columns))
    for waves, ulps in _with_ulps(exact, x):
        each = 2 * np.pi * WAVE_GAIN * np.abs(waves.frequencies * waves.mixtures).sum(axis=0)
        slopes[:, 0, waves.column], errors[:, 0, waves.column] = each.sum(), ulps @ each
    return slopes, errors
