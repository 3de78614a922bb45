"""`check_gradients`: backpropagation against finite differences of the loss."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from nnc.engine import Array, Examples, NotFiniteError, Objective
from nnc.errors import InputError, NumericOverflowError
from nnc.losses import Loss
from nnc.reference.rows import read
from nnc.training import Learner
from nnc.verification.cases import cases_of, some_of
from nnc.verification.report import Report

_EPS = float(np.finfo(np.float64).eps)
# Steps, relative to the values' size. The first balances rounding against the third derivative, at
# about ∛eps. The others are for when that one crosses a kink.
_STEPS = (1e-5, 1e-6, 1e-7, 1e-8)
_TRUNCATION = math.sqrt(_EPS)
_NUDGE = 1e-4
_SINGLE_PROBES = 48
_DIRECTIONS = 4
_SAMPLE_ROWS = 256


def check_gradients(
    net: Any,
    X: Any,
    y: Any,
    *,
    loss: Loss | None = None,
    l2: float = 0.0,
    sample_weight: Any = None,
) -> Report:
    """Check backpropagation against finite differences, on a float64 copy on the same engine.

    A small array is probed value by value. A large one is probed at its ends, at random values, and
    along random directions that move all its values at once.
    """
    if y is None:
        raise InputError("check_gradients needs the targets y")
    cases = cases_of(net, X, y, loss, l2, sample_weight)
    backend, rows = cases[0][0].backend, cases[0][1].size
    report = Report(f"backpropagation ({backend}) against finite differences, {rows} rows")
    for learner, examples, objective in cases:
        assert objective is not None
        try:
            _Differences(learner, examples, objective).run(report)
        except NotFiniteError:
            raise NumericOverflowError("the loss overflows float64, so it has no slope") from None
    return report


class _Differences:
    """Probes one network's loss around a point."""

    def __init__(self, learner: Learner, examples: Examples, objective: Objective) -> None:
        self.architecture = learner.architecture._replace(dtype=np.dtype(np.float64))
        self.engine, self.examples, self.objective = learner.engine, examples, objective
        self.generator = np.random.default_rng(0)
        self.values = learner.parameters.values().astype(np.float64)
        # Zero biases put a row of zeros right on a ReLU's kink, where no derivative exists.
        for biases in self.architecture.split(self.values)[1]:
            biases += _NUDGE * self.generator.uniform(0.5, 1, len(biases)) * (1 + np.abs(biases))
        self.parameters = self.engine.Parameters(self.architecture, self.values)
        self.loss = self.parameters.loss(examples, objective)
        self.gradient = self.parameters.gradient(examples, objective, False)
        self.noise = self._rounding_of_loss()

    def run(self, report: Report) -> None:
        """Probe every array."""
        report.compare("loss", self.gradient.loss, self.loss, self.noise)
        for name, where, positions in self._arrays():
            size = math.sqrt(np.mean(self.values[positions] ** 2))
            size = max(size, 1.0) if name == "bias gradients" else size or 1.0
            largest = float(np.abs(self.gradient.values[positions]).max())
            for moved, direction in self._probes(positions):
                found = float(self.gradient.values[moved] @ direction)
                slope, tolerance = self._slope(moved, direction, size, found, largest)
                report.compare(name, found, slope, tolerance, where)

    def _arrays(self) -> Iterator[tuple[str, str, Array]]:
        """Yield each array's kind, place, and positions in the flat vector."""
        positions = np.arange(len(self.values))
        weights, biases = self.architecture.split(positions)
        for layer, (W, b) in enumerate(zip(weights, biases, strict=True), 1):
            yield "weight gradients", f"in layer {layer}", W.ravel()
            yield "bias gradients", f"in layer {layer}", b
        if len(rest := positions[biases[-1][-1] + 1 :]):
            yield "input stage", "", rest

    def _probes(self, positions: Array) -> Iterator[tuple[Array, Array]]:
        """Yield the positions to move together, and a unit direction."""
        count, singles = len(positions), positions
        if count > _SINGLE_PROBES:
            inner = self.generator.choice(count, _SINGLE_PROBES - 2, replace=False)
            singles = positions[[0, -1, *inner]]
            for _ in range(_DIRECTIONS):
                yield positions, self.generator.choice([-1, 1], count) / math.sqrt(count)
        for position in singles:
            yield np.array([position]), np.ones(1)

    def _slope(
        self, moved: Array, direction: Array, size: float, found: float, largest: float
    ) -> tuple[float, float]:
        """Return the central difference and its tolerance, at the first step that settles it."""
        for step in _STEPS:
            h = step * size
            ahead, behind = (self._loss_at(moved, sign * h * direction) for sign in (1, -1))
            slope = (ahead - behind) / (2 * h)
            tolerance = self.noise / h + _TRUNCATION * largest
            if abs(found - slope) <= tolerance:
                return slope, tolerance
        # Across a kink, the derivative lies between the slopes on the two sides.
        return slope, tolerance + abs(ahead - 2 * self.loss + behind) / (2 * h)

    def _loss_at(self, moved: Array, shift: Array) -> float:
        values = self.values.copy()
        values[moved] += shift
        return self.engine.Parameters(self.architecture, values).loss(self.examples, self.objective)

    def _rounding_of_loss(self) -> float:
        """Estimate the loss's rounding error: that of its own sum, and what z's error does."""
        sample = some_of(self.examples, 0, _SAMPLE_ROWS)
        deltas = self.parameters.gradient(sample, self.objective, True).deltas
        assert deltas is not None
        assert sample.indices is not None
        z = self.parameters.scores(read(sample.X, sample.indices, sample.scaling))
        size = abs(self.loss) + float(np.abs(deltas[-1] * z).sum(axis=1).mean())
        if self.architecture.activations[-1] != "linear":
            size += 1  # such outputs and their logarithms round by eps, however small the loss
        return 4 * _EPS * math.sqrt(max(self.examples.size, *self.architecture.sizes)) * size
