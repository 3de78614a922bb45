"""How to fit a table: every setting, and the choice of them from the table's size and columns."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from nnc.optimizers import Adam, Optimizer
from nnc.tables.columns import Column
from nnc.tables.targets import Target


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
    activation: str = "relu"
    dropout: float = 0.0
    dtype: str = "float32"
    members: int = 1
    robust: bool = False  # scale by median and quartiles, not by mean and standard deviation
    soft_clip: float = 0.0

    optimizer: Optimizer = field(
        default_factory=Adam
    )  # with a constant rate, which `schedule` shapes
    schedule: Literal["constant", "cosine", "invscaling", "adaptive"] = "constant"
    power: float = 0.5  # of "invscaling"
    alpha: float = 0.0  # scikit-learn's: `l2` times the weight of a batch's rows
    epochs: int = 200
    batch_size: int = 200
    shuffle: bool = True

    validation_fraction: float = 0.0  # each member holds out other rows, and keeps its best epoch
    patience: int | None = None  # stop after so many epochs without a gain above `tolerance`
    tolerance: float = 1e-4
    outlasts_plateau: bool = True  # patience counts only once validation has beaten a constant


def _batch_size(problem: Problem, most: int) -> int:
    """Return a batch small enough to give even a small table some steps in each epoch."""
    return min(most, max(16, problem.rows // 16))


def default_recipe(problem: Problem) -> Recipe:
    """Return the settings for a user who names none."""
    holds_out = problem.rows >= 100 and not problem.streaming
    return Recipe(
        hidden=(128, 128),
        members=2,
        robust=True,
        soft_clip=3.0,
        optimizer=Adam(1e-3 if problem.streaming else 4e-3, beta2=0.99, weight_decay=0.02),
        schedule="constant" if problem.streaming else "cosine",
        epochs=min(100, max(4, 2_000_000 // problem.rows)),
        batch_size=_batch_size(problem, 256),
        validation_fraction=min(0.1, 20_000 / problem.rows) if holds_out else 0.0,
    )


def plain_recipe(problem: Problem) -> Recipe:
    """Return the settings for one plain network on standardised inputs."""
    return Recipe(hidden=(100,), alpha=1e-4, batch_size=_batch_size(problem, 200))
