"""How to fit a table: every setting, and the choice of them from the table's size and columns."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

from nnc import options
from nnc.engine import MIXTURES
from nnc.optimizers import Adam, Optimizer
from nnc.tables.columns import Column
from nnc.tables.targets import Target

_UNITS = 128  # the kernels that skip zeros are at their best from this width
_MOST_EMBEDDED = 200  # more columns are pixels or words, where waves cost much and add little


class Problem(NamedTuple):
    """All that a recipe is chosen from."""

    rows: int
    columns: Sequence[Column]  # their kinds and categories; they are not yet measured
    target: Target
    streaming: bool = False  # whether these rows are one batch of many, to be seen once


@dataclass(frozen=True)
class Recipe:
    """The settings of a fit. Those down to `soft_clip` are fixed once a model has been started."""

    hidden: tuple[int, ...]
    activation: str | tuple[str, ...] = "relu"
    dropout: float = 0.0
    dtype: str = "float32"
    members: int = 1
    embeds: bool = False  # learn waves of each continuous column
    robust: bool = False  # scale by median and quartiles, not by mean and standard deviation
    soft_clip: float = 0.0

    # Its rate is a constant, which `schedule` shapes.
    optimizer: Optimizer = field(default_factory=Adam)
    schedule: Literal["constant", "cosine", "invscaling", "adaptive"] = "constant"
    power: float = 0.5  # of "invscaling"
    alpha: float = 0.0  # scikit-learn's: `l2` times the weight of a batch's rows
    epochs: int = 200
    batch_size: int = 200
    shuffle: bool = True
    averaging: float = 0.0  # the share of the epochs so far over which the weights are averaged

    validation_fraction: float = 0.0  # each member holds out other rows, and keeps its best epoch
    patience: int | None = None  # stop after so many epochs without a gain above `tolerance`
    tolerance: float = 1e-4
    outlasts_plateau: bool = True  # patience counts only once validation has beaten a constant


def checked_effort(name: str, value: object) -> float:
    """Return a factor on the default recipe's time."""
    return options.real(name, value, positive=True, below=1000)


def _passes(problem: Problem, embeds: bool) -> float:
    """Return the epochs of all members together. Larger and wider tables get fewer."""
    # A wave costs about as much as two more inputs; a one-hot input's zeros cost next to nothing.
    continuous = sum(column.is_continuous for column in problem.columns)
    inputs = len(problem.columns) + (MIXTURES + 2) * continuous * embeds
    cost = (_UNITS + inputs + problem.target.outputs) / (_UNITS + 60)
    passes = min(280 * (12_000 / problem.rows) ** 0.3, 40e6 / problem.rows)
    return float(passes / max(cost, 1) ** 0.75)


def _decay(rows: int, batch_size: int) -> float:
    """A small table needs more. In a long epoch, as much would forget rows before they return."""
    return float(0.1 * min(4, max(1, 8000 / rows) ** 0.5) * min(1, 200 * batch_size / rows))


def default_recipe(problem: Problem, effort: float = 1.0) -> Recipe:
    """Return the settings for a user who names none. docs/accuracy.md gives the reasons."""
    batch_size = min(256 if problem.rows < 200_000 else 512, max(16, problem.rows // 512 * 16))
    adam = Adam(beta2=0.95, weight_decay=_decay(problem.rows, batch_size))
    shared = Recipe((_UNITS, _UNITS), robust=True, soft_clip=3.0, batch_size=batch_size)
    if problem.streaming:
        return replace(shared, members=2, optimizer=adam)
    embeds = sum(column.is_continuous for column in problem.columns) <= _MOST_EMBEDDED
    passes = effort * _passes(problem, embeds)
    members = max(1, round((4 if problem.rows < 500_000 else 2) * math.sqrt(effort)))
    return replace(
        shared,
        # A smooth first layer gives a surrogate good derivatives.
        activation=("gelu", "relu") if problem.target.task == "regression" else "relu",
        members=members,
        embeds=embeds,
        optimizer=replace(adam, learning_rate=0.014 if embeds else 0.004),
        schedule="cosine",
        epochs=max(2, round(min(passes / members, 160 * math.sqrt(effort)))),
        averaging=0.2,
        validation_fraction=min(0.1, 20_000 / problem.rows) if problem.rows >= 100 else 0.0,
    )


def plain_recipe(problem: Problem) -> Recipe:
    """Return the settings for one plain network on standardised inputs."""
    # Even a small table gets some steps in each epoch.
    return Recipe(hidden=(100,), alpha=1e-4, batch_size=min(200, max(16, problem.rows // 16)))
