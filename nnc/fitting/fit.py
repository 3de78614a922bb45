"""The course of a fit: read, learn the encoding, train the members, and judge the result."""

import math
import warnings
from collections.abc import Callable
from copy import copy
from functools import partial
from itertools import zip_longest
from threading import Event
from typing import Any, Literal, NamedTuple

import numpy as np

from nnc import options
from nnc.backend import engine_of
from nnc.engine import Array, Examples, Objective
from nnc.errors import InputError
from nnc.fitting.baseline import Baseline, constant_scores, doubt_about
from nnc.fitting.holdout import Holdout
from nnc.fitting.member import Member, Observer
from nnc.fitting.threads import at_most, run_all
from nnc.losses import Loss, objective_for
from nnc.model import Model
from nnc.recipe import Problem, Recipe, checked_effort, default_recipe
from nnc.tables.columns import inputs_of
from nnc.tables.dataset import (
    Dataset,
    Encoding,
    encode_rows,
    encode_targets,
    join,
    learn_encoding,
    open_features,
)
from nnc.tables.detect import detect_columns
from nnc.tables.encoding import Encoder
from nnc.tables.errors import TableError
from nnc.tables.targets import Target, read_labels, read_values, require_counts


class Goal(NamedTuple):
    """What is to be learned, as opposed to how."""

    classify: bool
    loss: Loss | None = None  # by default, cross-entropy or the squared error

    def read(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        class_weight: Any = None,
        known: Target | None = None,
        classes: Any = None,
    ) -> Dataset:
        """Open a table and its targets, which must suit the `known` target if there is one."""
        table = open_features(X)
        answers = read_labels(y, known, classes) if self.classify else read_values(y, known)
        if self.loss == "poisson":
            require_counts(answers.y)
        return join(table, answers, sample_weight, class_weight)

    def output(self, target: Target) -> str:
        """Return the last layer's activation."""
        if not self.classify:
            return "exp" if self.loss == "poisson" else "linear"
        return "softmax" if target.task == "multiclass" and target.outputs > 1 else "sigmoid"

    def objective(self, target: Target) -> Objective:
        """Return the loss on scaled targets."""
        objective = objective_for(self.output(target), self.loss)
        if objective.loss == "huber":
            return objective._replace(parameter=objective.parameter / (target.scale[0] or 1.0))
        return objective


class Outcome(NamedTuple):
    """What a call of `Fitting.train` did. Each curve is a mean over the members."""

    loss: list[float]
    validation_loss: list[float]
    out_of_epochs: bool  # whether some member was cut off by its limit
    doubt: str = ""  # why the model may be of no use


def mean_curve(curves: list[list[float]]) -> list[float]:
    """Average curves of any lengths: each epoch over those that reach it."""
    reached = ([v for v in values if v is not None] for values in zip_longest(*curves))
    return [sum(values) / len(values) for values in reached]


class Fitting:
    """A model in training, which can be pickled and taken further with more rows.

    `Fitting(...)` and `extended` learn the encoding, and change nothing if the data is bad.
    `train` then trains on the same data.
    """

    def __init__(
        self,
        goal: Goal,
        data: Dataset,
        choose: Callable[[Problem], Recipe],
        seed: int,
        streaming: bool = False,
    ) -> None:
        columns = detect_columns(data.table, data.keep)
        if not streaming and all(column.kind == "ignored" for column in columns):
            raise TableError(
                "X has nothing to learn from: each column is empty, or is text that differs in "
                "every row. If it came from a file, check the separator."
            )
        self.goal, self.seed, self.streaming = goal, seed, streaming
        self.recipe = recipe = choose(Problem(data.size, columns, data.target, streaming))
        if recipe.embeds:
            columns = tuple(c._replace(embedded=True) if c.is_continuous else c for c in columns)
        self._scaling = goal.objective(data.target).loss, recipe.robust, recipe.soft_clip
        self.encoding: Encoding = learn_encoding(data, columns, *self._scaling)
        self.members: list[Member] = []

    def extended(
        self, data: Dataset, choose: Callable[[Problem], Recipe], streaming: bool
    ) -> Fitting:
        """Return the fitting that takes these members on, with an encoding that suits more rows."""
        columns = detect_columns(data.table, data.keep, self.encoding.columns)
        later = copy(self)
        later.streaming = streaming
        later.recipe = choose(Problem(data.size, columns, data.target, streaming))
        # New targets in a whole new fit have a scale of their own.
        earlier = self.encoding if streaming else self.encoding._replace(target_spread=None)
        later.encoding = learn_encoding(data, columns, *self._scaling, earlier)
        return later

    def model(self) -> Model:
        """Return the model as it stands, without members that an interrupt left untrained."""
        learners = [member.learner for member in self.members]
        learners = [learner for learner in learners if learner.steps] or learners
        values = [learner.parameters.values() for learner in learners]
        return Model(self.encoding.columns, self.encoding.target, learners[0].architecture, values)

    def outcome(self) -> Outcome:
        """Return the record of the latest training, even if that was cut short."""
        histories = [member.history for member in self.members]
        return Outcome(
            mean_curve([history.loss for history in histories]),
            mean_curve([history.validation_loss for history in histories]),
            any(history.stopped_by in ("epochs", "evaluations") for history in histories),
        )

    def train(
        self,
        data: Dataset,
        validation: Dataset | None = None,
        *,
        threads: int | None = None,
        observe: Callable[[int], Observer] | None = None,
        on_start: Callable[[], None] | None = None,
    ) -> Outcome:
        """Train every member. `observe(index)` gives what to call after each of its epochs.

        `on_start` is called once all the data has been read without fault.
        """
        recipe, engine, target = self.recipe, engine_of(), self.encoding.target
        objective, output = self.goal.objective(target), self.goal.output(target)
        # Whatever needs memory for each row comes before the table's copy does.
        y = encode_targets(data, target, engine)
        scores = np.zeros(target.outputs)
        if not self.streaming:
            scores = constant_scores(data, y, objective, output)
        holdout, count = None, len(self.members) or recipe.members
        if validation is None and recipe.validation_fraction:
            holdout = Holdout(data, recipe.validation_fraction, count, self.seed)
        encoder = Encoder(self.encoding.columns)
        with at_most(threads, engine):
            examples = _examples(data, y, encoder)
            held = validation and _examples(
                validation, encode_targets(validation, target, engine), encoder
            )
            self._prepare_members(scores, output)
            if on_start is not None:
                on_start()

            job = partial(self._train_member, examples, held, holdout, scores, observe)
            comparisons = [*filter(None, run_all(job, count, engine.threads()))]
        doubt = doubt_about(comparisons, bool(holdout or held)) if comparisons else ""
        return self.outcome()._replace(doubt=doubt)

    def _train_member(
        self,
        examples: Examples,
        validation: Examples | None,
        holdout: Holdout | None,
        scores: Array,
        observe: Callable[[int], Observer] | None,
        index: int,
        cancel: Event,
    ) -> tuple[float, float, float] | None:
        """Train one member, and compare it with the constant `scores` where that makes sense."""
        member, target = self.members[index], self.encoding.target
        objective, baseline = self.goal.objective(target), None
        if holdout is not None:
            examples, validation = holdout.split(examples, index)
        if not self.streaming:
            member.forget_plateau()
            if any(target.scale):
                baseline = Baseline(member.learner, scores, objective, examples, validation)
        waits = self.recipe.outlasts_plateau and validation is not None
        bar = baseline.bar if baseline and waits else math.inf
        observer = observe and observe(index)
        member.train(examples, validation, objective, self.recipe, bar, observer, cancel)
        return baseline.compare() if baseline and not cancel.is_set() else None

    def _prepare_members(self, scores: Array, output: str) -> None:
        columns = self.encoding.columns
        if not self.members:
            seeds = np.random.SeedSequence(self.seed).generate_state(self.recipe.members, np.uint64)
            self.members = [Member(columns, scores, output, self.recipe, int(s)) for s in seeds]
        inputs = inputs_of(columns)
        for member in self.members:
            member.take_inputs(inputs)


def _examples(data: Dataset, y: Array, encoder: Encoder) -> Examples:
    return encode_rows(data.table, encoder, engine_of())._replace(
        y=y,
        weights=data.weights,
        mean_weight=data.mean_weight,
        indices=None if data.keep is None else np.flatnonzero(data.keep),
    )


def fit_model(
    X: Any,
    y: Any,
    task: Literal["classification", "regression"],
    *,
    loss: Loss | None = None,
    sample_weight: Any = None,
    effort: float = 1.0,
    recipe: Recipe | Callable[[Problem], Recipe] | None = None,
    seed: int | None = None,
) -> Model:
    """Fit a model to a table, as the estimators do by default, but without scikit-learn.

    `effort` multiplies the default recipe's time. A `recipe` of your own takes its place.
    """
    if recipe is None:
        recipe = partial(default_recipe, effort=checked_effort("effort", effort))
    elif effort != 1:
        raise InputError("effort shapes the default recipe; give either it or a recipe.")
    classify = options.choice("task", task, ("classification", "regression")) == "classification"
    goal = Goal(classify, loss)
    data = goal.read(X, y, sample_weight)
    seed = int(np.random.default_rng().integers(2**63)) if seed is None else seed
    choose = recipe if callable(recipe) else lambda problem: recipe
    fitting = Fitting(goal, data, choose, options.whole("seed", seed, 0))
    if doubt := fitting.train(data).doubt:
        warnings.warn(doubt, stacklevel=2)
    return fitting.model()
