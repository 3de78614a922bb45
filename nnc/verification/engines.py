"""`verify`: the native engine against the reference engine's formulas in float64.

Each layer is checked on the values that the native engine itself gave it. So rounding does not pile
up into a tolerance that would hide a fault, and a z that rounds to the other side of a ReLU's kink
raises no false alarm.
"""

from typing import Any

import numpy as np

from nnc import random, reference
from nnc.backend import engine_of
from nnc.engine import (
    Array,
    Batches,
    Cursor,
    Examples,
    NotFiniteError,
    Objective,
    Rule,
)
from nnc.losses import Loss
from nnc.reference import input_stage
from nnc.reference.activations import activate, pull_back
from nnc.reference.losses import loss_and_delta
from nnc.reference.network import Layers
from nnc.reference.rows import read
from nnc.training import Learner
from nnc.verification import embeddings
from nnc.verification.cases import cases_of, some_of
from nnc.verification.report import Report

_BLOCK_ROWS = 256
_BLOCK_VALUES = 2**20
_JACOBIAN_ROWS = 4
# An activation is within 4 ulp, the reference's too, and is then multiplied or added.
_FUNCTION_ULPS = 10
_RELATIVELY_EXACT = ("linear", "relu", "sigmoid", "tanh", "exp", "softmax")
# With β₁ = ½ the first moment after one step is exactly half the gradient.
_ADAM = Rule(adam=True, beta1=0.5, beta2=0.5, epsilon=1e-8, weight_decay=0.5)
_RATE = 2.0**-6


def verify(
    model: Any,
    X: Any,
    y: Any = None,
    *,
    loss: Loss | None = None,
    l2: float = 0.0,
    sample_weight: Any = None,
) -> Report:
    """Check the native engine against the reference engine, on this model and these rows.

    It covers the forward pass, the Jacobian, backpropagation and a training step. Without `y`,
    random derivatives of the outputs are propagated back. The model is not changed.
    """
    cases = cases_of(model, X, y, loss, l2, sample_weight)
    dtype, rows = cases[0][0].architecture.dtype, cases[0][1].size
    report = Report(f"native ({engine_of('native').isa()}) against reference, {dtype}, {rows} rows")
    for learner, examples, objective in cases:
        comparison = _Comparison(learner, report)
        length = min(_BLOCK_ROWS, 1 + _BLOCK_VALUES // sum(learner.architecture.sizes))
        for start in range(0, examples.size, length):
            try:
                comparison.run(some_of(examples, start, length), objective, thorough=start == 0)
            except NotFiniteError:
                where = f"in rows {start} to {min(start + length, examples.size) - 1}"
                report.compare("finite values", np.nan, 0.0, 0.0, where)
    return report


class _Comparison:
    """Runs one network on both engines, a block of rows at a time."""

    def __init__(self, learner: Learner, report: Report) -> None:
        self.architecture, values = learner.architecture, learner.parameters.values()
        self.engine, self.report = engine_of("native"), report
        self.native = self.engine.Parameters(self.architecture, values)
        wide = self.architecture._replace(dtype=np.dtype(np.float64))
        self.exact = reference.Parameters(wide, values)
        limits = np.finfo(self.architecture.dtype)
        self.eps, self.tiny = float(limits.eps), float(limits.tiny)
        # Rounding each of n additions moves a sum by at most n·(eps / 2)·Σ|terms|. In float64 the
        # reference rounds as much again.
        self.per_term = self.eps if self.architecture.dtype == np.float64 else self.eps / 2
        # SiLU's slope multiplies the rounding of 1 − sigmoid(z) by z, until that rounds to 0.
        self.slope_ulps = _FUNCTION_ULPS + round(-np.log(self.eps))

    def run(self, block: Examples, objective: Objective | None, thorough: bool) -> None:
        """Check a block; if `thorough`, with the costly Jacobian and training step too."""
        with np.errstate(all="ignore"):
            x = self._inputs(block)
            z, a = self._forward(x)
            if objective is None:
                key = random.stream(0, random.Purpose.WEIGHTS, 0)
                draws = random.uniform(key, np.arange(z[self.exact.last].size))
                block, objective = Examples(x, draws.reshape(len(x), -1) - 0.5), Objective("given")
            expected, tolerance = self._backward(block, objective, x, z, a)
            if thorough:
                few = slice(_JACOBIAN_ROWS)
                self._jacobian(x[few], {i: z[i][few] for i in z})
                self._step(block, objective, expected, tolerance)

    def _compare(self, name: str, found: Any, expected: Any, tolerance: Any, at: int = 0) -> None:
        where = f"in layer {at}" if at else ""
        self.report.compare(name, found, expected, tolerance + 2 * self.tiny, where)

    def _sum_tolerance(self, terms: Array | int, magnitude: Array) -> Array:
        """Bound the error of a sum. Any term or factor may also be flushed to zero."""
        bound: Array = (terms + 4) * (self.per_term * magnitude + self.tiny)
        return bound

    def _inputs(self, block: Examples) -> Array:
        """Return the rows as the first layer sees them."""
        assert block.indices is not None
        raw = read(block.X, block.indices)
        if block.scaling is None:
            return raw.astype(self.architecture.dtype)
        found, expected = np.empty(raw.shape, self.architecture.dtype), np.empty(raw.shape)
        self.engine.scale_rows(block.scaling, raw, found)
        reference.scale_rows(block.scaling, raw, expected)
        both_missing = np.isnan(found) & np.isnan(expected)
        scaled, expected = np.where(both_missing, 0, found), np.where(both_missing, 0, expected)
        self._compare("scaled inputs", scaled, expected, 4 * self.eps * np.abs(expected))
        return found

    def _forward(self, x: Array) -> tuple[Layers, Layers]:
        """Check each layer, and the outputs end to end. Return the native z and a in float64."""
        exact = self.exact
        exact_z, exact_a = exact.forward(x)
        z, a = (
            {i: values.astype(np.float64) for i, values in enumerate(found, 1)}
            for found in self.native.trace(x)
        )
        a[0] = self.native.inputs(x).astype(np.float64)
        # How far the native a may lie from the exact network's.
        drift = embeddings.value_tolerance(exact, x, self.eps)
        if self.architecture.inputs is not None:
            self._compare("input stage", a[0], exact_a[0], drift)
        for i, g in exact.g.items():
            W, b, before = exact.W[i - 1], exact.b[i - 1], a[i - 1]
            terms = np.count_nonzero(before, axis=1, keepdims=True)
            magnitude = (np.abs(before) + self.tiny / self.eps * 2) @ np.abs(W.T) + np.abs(b)
            z_tolerance = self._sum_tolerance(terms, magnitude)
            self._compare("weighted sums", z[i], exact.weighted_sums(i, before), z_tolerance, i)
            expected = activate(g, z[i])
            a_tolerance = self._activation_tolerance(g, z[i], expected)
            self._compare("activations", a[i], expected, a_tolerance, i)
            # The errors of different units are independent, so they add as squares.
            z_drift = z_tolerance + np.sqrt(drift**2 @ W.T**2)
            drift = a_tolerance + _spread(g, exact_z[i], z_drift)
        outputs = exact_a[exact.last]
        self._compare("outputs", self.native.predict(x), outputs, drift)
        self._compare("outputs", self.native.predict(x[0]), outputs[0], drift[0])
        return z, a

    def _activation_tolerance(self, name: str, z: Array, a: Array) -> Array:
        # Softmax also rounds z − max z, and a sum over its units.
        extra = z.max(axis=1, keepdims=True) - z + z.shape[1] if name == "softmax" else 0
        tolerance: Array = (_FUNCTION_ULPS + extra) * self.eps * _error_scale(name, a)
        return tolerance

    def _backward(
        self, block: Examples, objective: Objective, x: Array, z: Layers, a: Layers
    ) -> tuple[Array, Array]:
        """Check the loss and its derivatives. Return the expected gradient and its tolerance."""
        exact, last = self.exact, self.exact.last
        found = self.native.gradient(block, objective, True)
        assert found.deltas is not None
        delta = {i: values.astype(np.float64) for i, values in enumerate(found.deltas, 1)}
        _, _, ys, shares = zip(*exact.read(block, range(block.size)), strict=True)
        y, share = np.concatenate(ys).astype(self.architecture.dtype), np.concatenate(shares)

        losses, expected = loss_and_delta(objective, exact.g[last], z[last], y)
        loss_size, delta_size = _loss_magnitudes(objective, exact.g[last], z[last], a[last], y)
        ulps = (self.slope_ulps + y.shape[1]) * self.eps
        penalty = exact.penalty(objective.l2)
        tolerance = self._sum_tolerance(len(y), share @ np.abs(losses)) + ulps * share @ loss_size
        tolerance += self.per_term * np.sqrt(self.architecture.parameter_count) * 4 * penalty
        for loss in (found.loss, self.native.loss(block, objective)):
            self._compare("loss", loss, share @ losses + penalty, tolerance)
        self._compare("deltas", delta[last], expected, ulps * delta_size, last)

        # The gradient may come from deltas that were weighted first, and so rounded otherwise.
        drift = {last: 2 * ulps * delta_size}
        for i in range(last - 1, -1, -1):
            W = exact.W[i]
            epsilon, magnitude = delta[i + 1] @ W, np.abs(delta[i + 1]) @ np.abs(W)
            tolerance = self._sum_tolerance(len(W) + 2 * self.slope_ulps, magnitude)
            if i:
                expected = pull_back(exact.g[i], z[i], epsilon)
                self._compare("deltas", delta[i], expected, tolerance, i)
                carried = pull_back(exact.g[i], z[i], np.sqrt(drift[i + 1] ** 2 @ W**2))
                drift[i] = 2 * tolerance + np.abs(carried)
            else:
                self._compare("input gradients", found.inputs, epsilon, tolerance)
                drift[0] = 2 * tolerance + np.sqrt(drift[1] ** 2 @ W**2)

        gradient, tolerance = np.zeros((2, self.architecture.parameter_count))
        (dW, db), (dW_size, db_size), (found_dW, found_db) = map(
            self.architecture.split, (gradient, tolerance, found.values)
        )
        for i in range(last):
            weighted, decay = share[:, None] * delta[i + 1], objective.l2 * exact.W[i]
            dW[i][:], db[i][:] = weighted.T @ a[i] + decay, weighted.sum(axis=0)
            sizes = np.abs(weighted) + self.tiny / self.eps * 2
            dW_size[i][:] = self._sum_tolerance(len(y), sizes.T @ np.abs(a[i]) + np.abs(decay))
            db_size[i][:] = self._sum_tolerance(len(y), sizes.sum(axis=0))
            dW_size[i] += (share[:, None] * drift[i + 1]).T @ np.abs(a[i])
            db_size[i] += share @ drift[i + 1]
            self._compare("weight gradients", found_dW[i], dW[i], dW_size[i], i + 1)
            self._compare("bias gradients", found_db[i], db[i], db_size[i], i + 1)
        if len(exact.embeddings):
            wanted, bound, native = map(
                self.architecture.embeddings, (gradient, tolerance, found.values)
            )
            weighted, error = share[:, None] * epsilon, share[:, None] * drift[0] + self.tiny
            stage = self.architecture.inputs or ()
            wanted[:] = input_stage.gradient(stage, exact.embeddings, x, weighted)
            bound[:] = embeddings.gradient_tolerance(exact, x, self.eps, np.abs(weighted), error)
            self._compare("embedding gradients", native, wanted, bound)
        return gradient, tolerance

    def _jacobian(self, x: Array, z: Layers) -> None:
        exact = self.exact
        expected = exact.jacobian_at(x, z)
        # The paths from an input to an output, added as squares, with each slope at its largest.
        squares = exact.W[-1] ** 2
        for W in reversed(exact.W[:-1]):
            squares = squares @ W**2
        size = np.sqrt(squares.max()) * np.ones_like(expected)
        if exact.g[exact.last] == "exp":
            size *= np.exp(z[exact.last])[:, :, None]
        terms = sum(self.architecture.sizes[1:]) + 2 * self.slope_ulps * exact.last
        slopes, errors = embeddings.steepness(exact, x)
        tolerance = self._sum_tolerance(terms, size * (1 + slopes) + np.abs(expected))
        tolerance += self.eps * size * errors
        self._compare("jacobian", self.native.jacobian(x)[1], expected, tolerance)

    def _step(self, block: Examples, objective: Objective, wanted: Array, tolerance: Array) -> None:
        """Check the gradient that a step of Adam used, and then the update that it made."""
        trainer, whole = self.engine.Trainer(self.native, None), Batches(block.size, False, 0)
        after, _, _ = trainer.run(
            self.native, block, objective, _ADAM, whole, Cursor(0), np.array([_RATE]), 0.0
        )
        gradient = 2 * trainer.moments().first.astype(np.float64)
        self._compare("training gradient", gradient, wanted, tolerance)
        expected = reference.Trainer(self.exact).apply(self.exact, gradient, _ADAM, _RATE).values()
        tolerance = self.eps * (4 * np.abs(expected) + 2 * _FUNCTION_ULPS * _RATE)
        self._compare("training update", after.values(), expected, tolerance)


def _error_scale(name: str, a: Array) -> Array:
    """Return what an activation's error is in proportion to."""
    return np.asarray(np.abs(a) if name in _RELATIVELY_EXACT else np.maximum(np.abs(a), 1))


def _spread(name: str, z: Array, drift: Array) -> Array:
    """Return how far an activation moves when z moves by up to `drift`."""
    a = activate(name, z)
    if name == "softmax":
        return np.asarray(np.fmin(1, a * np.expm1(2 * drift.max(axis=1, keepdims=True))))
    up, down = activate(name, z + drift), activate(name, z - drift)
    return np.asarray(np.maximum(np.abs(up - a), np.abs(down - a)))


def _loss_magnitudes(
    objective: Objective, output: str, z: Array, a: Array, y: Array
) -> tuple[Array, Array]:
    """Return the size of the terms that may cancel in each row's loss, and in its δ."""
    a_size = _error_scale(output, a)
    size = a_size + np.abs(y)
    if objective.loss in ("cross_entropy", "poisson"):
        if output == "softmax":
            size = size + a * y.sum(axis=1, keepdims=True)
        return (size * (1 + np.abs(z))).sum(axis=1), size
    if objective.loss == "given":
        loss_size, size = (np.abs(y) * a_size).sum(axis=1), np.abs(y)
    elif objective.loss == "squared":
        loss_size = (size * (np.abs(a - y) + np.finfo(y.dtype).eps * size)).sum(axis=1)
    else:
        loss_size, size = size.sum(axis=1) * max(1, objective.parameter), 1 + size
    if output == "softmax":
        size = np.broadcast_to(size.max(axis=1, keepdims=True), size.shape)
    return loss_size, (size * a if output == "exp" else size)
