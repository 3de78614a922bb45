"""One network of a model in training."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from threading import Event

import numpy as np

from nnc import random
from nnc.architecture import describe, initial_values
from nnc.averaging import Average
from nnc.engine import WAVE_GAIN, WAVES, Architecture, Array, Examples, Input, Objective, Parameters
from nnc.history import History
from nnc.optimizers import LBFGS, SGD, Adam
from nnc.recipe import Recipe
from nnc.schedules import CosineDecay
from nnc.tables.columns import Column, inputs_of
from nnc.training import Learner

# Called after each epoch with the member's parameters, its validation examples and its history.
type Observer = Callable[[Parameters, Examples | None, History], None]

_SMALLEST_ADAPTIVE_RATE = 1e-6
# Slow, faint waves, so that a network begins smooth and grows the detail that the data asks for.
_FIRST_FREQUENCIES = 0.05, 1.0  # in turns for each unit of a scaled column
_FIRST_MIXTURES = 0.1


def _with_inputs(architecture: Architecture, inputs: tuple[Input, ...]) -> Architecture:
    *hidden, output = architecture.activations
    sizes = (sum(column.width for column in inputs), *architecture.sizes[1:])
    return describe(sizes, hidden, output, architecture.dtype, inputs)


def _first_values(architecture: Architecture, seed: int) -> Array:
    """Return Glorot's weights whatever the activation, with biases from the same range.

    A table has few columns. He's weights then start far from any good fit, and with zero biases
    every unit bends at the origin.
    """
    linear = ("linear",) * len(architecture.activations)
    values = initial_values(architecture._replace(activations=linear), seed)
    for layer, (weights, biases) in enumerate(zip(*architecture.split(values), strict=True)):
        key = random.stream(seed, random.Purpose.WEIGHTS, layer)
        draws = random.uniform(key, weights.size + np.arange(len(biases)))
        biases[:] = (2 * draws - 1) * math.sqrt(6 / sum(weights.shape))
    embeddings = architecture.embeddings(values)
    key = random.stream(seed, random.Purpose.WEIGHTS, len(linear))
    draws = random.uniform(key, np.arange(embeddings.size)).reshape(embeddings.shape)
    # One frequency from each of equal steps on a logarithmic scale, and any phase.
    slowest, fastest = _FIRST_FREQUENCIES
    places = (np.arange(WAVES) + draws[:, 0]) / WAVES
    embeddings[:, 0] = slowest * (fastest / slowest) ** places / WAVE_GAIN
    embeddings[:, 1], embeddings[:, 2:] = draws[:, 1], (2 * draws[:, 2:] - 1) * _FIRST_MIXTURES
    return values


def _widen(values: Array, narrow: Architecture, wide: Architecture, widths: Sequence[int]) -> Array:
    """Carry a flat vector over to more inputs. Each column had `widths`, and grew at its end."""
    starts = np.cumsum([0, *(column.width for column in wide.inputs or ())])[:-1]
    kept = np.repeat(starts - (np.cumsum(widths) - widths), widths) + np.arange(sum(widths))
    widened = np.zeros(wide.parameter_count, wide.dtype)
    old, new = narrow.split(values)[0][0], wide.split(widened)[0][0]
    new[:, kept] = old
    widened[new.size :] = values[old.size :]
    return widened


class Member:
    """A learner, and what its schedule must remember from one call to the next."""

    def __init__(
        self, columns: Sequence[Column], scores: Array, output: str, recipe: Recipe, seed: int
    ) -> None:
        """Start from random weights, with `scores` as the last biases."""
        inputs = inputs_of(columns)
        sizes = (sum(column.width for column in inputs), *recipe.hidden, len(scores))
        architecture = describe(sizes, recipe.activation, output, recipe.dtype, inputs)
        # An ignored column takes no random numbers, so that it changes nothing.
        used = [column.kind != "ignored" for column in columns]
        used = used if any(used) else [True] * len(used)
        narrow = _with_inputs(
            architecture, tuple(i for i, u in zip(inputs, used, strict=True) if u)
        )
        widths = [column.width * u for column, u in zip(inputs, used, strict=True)]
        values = _widen(_first_values(narrow, seed), narrow, architecture, widths)
        architecture.split(values)[1][-1][:] = scores
        self.learner = Learner(architecture, values, seed=seed, dropout=recipe.dropout)
        self.history = History()  # of the latest call
        self.rows_seen = 0
        self.forget_plateau()

    def forget_plateau(self) -> None:
        """Count epochs without a gain from nothing, at the recipe's own rate."""
        self._lowest, self._stale_epochs, self._slowdown = math.inf, 0, 1.0

    def take_inputs(self, inputs: tuple[Input, ...]) -> None:
        """Make room for new categories and flags. They start without effect."""
        narrow = self.learner.architecture
        if inputs == narrow.inputs:
            return
        wide, widths = _with_inputs(narrow, inputs), [i.width for i in narrow.inputs or ()]
        state = self.learner.state()
        state.update(sizes=wide.sizes, inputs=inputs)
        for name in ("values", "first_moment", "second_moment"):
            if state[name] is not None:
                state[name] = _widen(state[name], narrow, wide, widths)
        self.learner = Learner.from_state(state)

    def train(
        self,
        examples: Examples,
        validation: Examples | None,
        objective: Objective,
        recipe: Recipe,
        bar: float,
        observer: Observer | None,
        cancel: Event,
    ) -> None:
        """Train by the recipe. With validation examples, end on the best epoch.

        Patience begins to count once the loss has been below `bar`.
        """
        optimizer = recipe.optimizer
        batch = (
            examples.size if isinstance(optimizer, LBFGS) else min(recipe.batch_size, examples.size)
        )

        average = None
        if recipe.averaging:
            average = Average(self.learner.engine, self.learner.architecture, recipe.averaging)

        def after_epoch(history: History) -> bool:
            self.history = history
            self.rows_seen += examples.size
            if observer is not None:
                observer(
                    (average and average.latest) or self.learner.parameters, validation, history
                )
            if self._gives_up(history, recipe, bar):
                return True
            if recipe.schedule in ("adaptive", "invscaling"):
                self.learner.optimizer = self._optimizer(recipe)
            return False

        self.history = self.learner.fit(
            examples,
            objective._replace(l2=recipe.alpha / (batch * examples.mean_weight)),
            epochs=recipe.epochs,
            batch_size=batch,
            optimizer=self._optimizer(recipe),
            shuffle=recipe.shuffle,
            validation=validation,
            # This patience never runs out, but makes the learner keep its best epoch.
            patience=None if validation is None else recipe.epochs + 1,
            callback=after_epoch,
            cancel=cancel,
            average=average,
        )

    def _optimizer(self, recipe: Recipe) -> SGD | Adam | LBFGS:
        optimizer = recipe.optimizer
        if isinstance(optimizer, LBFGS) or not isinstance(rate := optimizer.learning_rate, float):
            return optimizer
        if recipe.schedule == "cosine":
            return replace(optimizer, learning_rate=CosineDecay(rate, warmup=0.05))
        if recipe.schedule == "invscaling":
            rate /= (self.rows_seen + 1) ** recipe.power
        return replace(optimizer, learning_rate=rate / self._slowdown)

    def _gives_up(self, history: History, recipe: Recipe, bar: float) -> bool:
        """Stop on a plateau; or, if adaptive, divide the rate by 5 until it is too small."""
        loss = (history.validation_loss or history.loss)[-1]
        stale = self._lowest < bar and loss >= self._lowest - recipe.tolerance
        self._stale_epochs = self._stale_epochs + 1 if stale else 0
        self._lowest = min(self._lowest, loss)
        if recipe.patience is None or self._stale_epochs < recipe.patience:
            return False
        rate = getattr(self.learner.optimizer, "learning_rate", 0.0)
        if recipe.schedule != "adaptive" or rate <= _SMALLEST_ADAPTIVE_RATE:
            return True
        self._stale_epochs, self._slowdown = 0, self._slowdown * 5
        return False
