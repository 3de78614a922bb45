"""SGD and Adam, and the loop over shuffled batches."""

import math
import time
from functools import partial
from typing import Self

import numpy as np

from nnc import random
from nnc.engine import Architecture, Array, Batches, Cursor, Examples, Moments, Objective, Rule
from nnc.reference.network import Masks, Parameters
from nnc.reference.rows import quietly, require_finite


def sgd(
    w: Array, g: Array, old: Moments, decay: Array, rule: Rule, rate: float
) -> tuple[Array, Moments]:
    """Return the values w and the moments after one step down the gradient g."""
    g = g + decay * w
    velocity = old.first
    if rule.beta1:
        velocity = rule.beta1 * velocity + g
        g = g + rule.beta1 * velocity if rule.nesterov else velocity
    return w - rate * g, Moments(old.updates + 1, velocity, old.second)


def adam(
    w: Array, g: Array, old: Moments, decay: Array, rule: Rule, rate: float
) -> tuple[Array, Moments]:
    """Likewise, with each value's step divided by the running size of its gradient."""
    t = old.updates + 1
    m = rule.beta1 * old.first + (1 - rule.beta1) * g
    v = rule.beta2 * old.second + (1 - rule.beta2) * g * g
    require_finite(v)
    # The averages start at zero, which makes them too small by these factors.
    mean = m / (1 - rule.beta1**t)
    size = np.sqrt(v) / math.sqrt(1 - rule.beta2**t)
    epsilon = max(rule.epsilon, float(np.finfo(w.dtype).tiny))  # it must not round to zero
    return w * (1 - rate * decay) - rate * mean / (size + epsilon), Moments(t, m, v)


def clip(g: Array, limit: float) -> Array:
    """Return the gradient, shortened to `limit` if it is longer."""
    length = math.sqrt(np.square(g, dtype=np.float64).sum())
    return g * (limit / length) if length > limit else g


def flush(values: Array) -> Array:
    """Turn subnormal numbers, on which processors are slow, into zeros."""
    return np.where(np.abs(values) < np.finfo(values.dtype).tiny, 0, values)


def dropout_masks(architecture: Architecture, batches: Batches, step: int, at: Array) -> Masks:
    """Return the factors for the rows at some positions of a batch. Each has a mean of 1."""
    p = batches.dropout
    return {
        layer: random.kept(batches.seed, step, layer, at, units, p) / (1 - p)
        for layer, units in enumerate(architecture.sizes[1:-1], 1)
    }


def batch_at(batches: Batches, cursor: Cursor, count: int) -> range | Array:
    """Return which of `count` examples make up the batch at the cursor."""
    start = cursor.batch * batches.size
    stop = min(start + batches.size, count)
    if not batches.shuffle:
        return range(start, stop)
    return random.shuffled(batches.seed, cursor.step - cursor.batch, count, np.arange(start, stop))


class Trainer:
    """See `engine.Trainer`. Moments are replaced, never edited, so Ctrl-C cannot tear them."""

    def __init__(self, like: Parameters, moments: Moments | None = None) -> None:
        self._like = like
        zeros = np.zeros_like(like.values())
        updates, first, second = moments or (0, zeros, zeros)
        self._moments = Moments(updates, first.astype(zeros.dtype), second.astype(zeros.dtype))
        self._is_weight = zeros
        for weights in like.architecture.split(self._is_weight)[0]:
            weights[:] = 1

    def moments(self) -> Moments:
        updates, first, second = self._moments
        return Moments(updates, first.copy(), second.copy())

    def copy(self) -> Self:
        return type(self)(self._like, self._moments)

    def run(
        self,
        start: Parameters,
        examples: Examples,
        objective: Objective,
        rule: Rule,
        batches: Batches,
        cursor: Cursor,
        rates: Array,
        seconds: float,
    ) -> tuple[Parameters, Cursor, list[float]]:
        deadline = time.monotonic() + seconds
        parameters, moments, epoch_losses = start, self._moments, []
        for rate in rates:
            parameters, moments, cursor = self._step(
                parameters, moments, examples, objective, rule, batches, cursor, float(rate)
            )
            if cursor.batch * batches.size >= examples.size:
                epoch_losses.append(cursor.loss)
                cursor = Cursor(cursor.step)
            if time.monotonic() >= deadline:
                break
        self._moments = moments
        return parameters, cursor, epoch_losses

    def apply(self, start: Parameters, gradient: Array, rule: Rule, rate: float) -> Parameters:
        parameters, self._moments = self._update(start, self._moments, gradient, rule, rate)
        return parameters

    @quietly
    def _step(
        self,
        parameters: Parameters,
        moments: Moments,
        examples: Examples,
        objective: Objective,
        rule: Rule,
        batches: Batches,
        cursor: Cursor,
        rate: float,
    ) -> tuple[Parameters, Moments, Cursor]:
        batch = batch_at(batches, cursor, examples.size)
        masks_at = partial(dropout_masks, parameters.architecture, batches, cursor.step)
        loss, gradient = parameters.batch_gradient(
            examples, objective, batch, masks_at if batches.dropout else None
        )
        so_far = cursor.loss if cursor.batch else parameters.penalty(objective.l2)
        so_far += loss * (len(batch) / examples.size)
        parameters, moments = self._update(parameters, moments, gradient, rule, rate)
        return parameters, moments, Cursor(cursor.step + 1, cursor.batch + 1, so_far)

    @quietly
    def _update(
        self, start: Parameters, moments: Moments, gradient: Array, rule: Rule, rate: float
    ) -> tuple[Parameters, Moments]:
        gradient = gradient.astype(start.architecture.dtype, copy=False)
        if rule.clip_norm:
            gradient = clip(gradient, rule.clip_norm)
        decay = rule.weight_decay * self._is_weight
        values, (updates, first, second) = (adam if rule.adam else sgd)(
            start.values(), gradient, moments, decay, rule, rate
        )
        require_finite(values)
        moments = Moments(updates, flush(first), flush(second))
        return Parameters(start.architecture, flush(values)), moments
