"""What the classifier and the regressor share."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import ConvergenceWarning, DataConversionWarning
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from nnc.architecture import SKLEARN_ACTIVATIONS
from nnc.backend import engine_of
from nnc.engine import Array
from nnc.errors import InputError
from nnc.estimators import parameters
from nnc.estimators.scores import Reporter
from nnc.estimators.weights import folded_layers
from nnc.fitting.fit import Fitting, Goal, Outcome, mean_curve
from nnc.fitting.threads import at_most
from nnc.model import Model
from nnc.tables.dataset import Dataset
from nnc.tables.sources import open_table

if TYPE_CHECKING:
    from nnc.storage import FilePath

_OUTPUT_NAMES = {ours: theirs for theirs, ours in SKLEARN_ACTIVATIONS.items()}


def has_stochastic_solver(estimator: BaseMLP) -> bool:
    """Say whether `partial_fit` is available."""
    if estimator.solver == "lbfgs":
        raise AttributeError("partial_fit needs a stochastic solver, and lbfgs is not one.")
    return True


class BaseMLP(BaseEstimator):  # type: ignore[misc]
    """Fits a `Model`, and mirrors it in the attributes that scikit-learn's MLP has."""

    solver: str
    random_state: Any
    verbose: bool | int
    n_jobs: int | None
    model_: Model
    _fitting: Fitting

    def _remember(self, arguments: dict[str, Any]) -> None:
        """Keep a constructor's locals. A subclass's signature may name more, or fewer."""
        for name, value in arguments.items():
            if name != "self":
                setattr(self, name, value)

    def _goal(self) -> Goal:
        raise NotImplementedError

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        X_val: Any = None,
        y_val: Any = None,
        sample_weight_val: Any = None,
    ) -> Self:
        """Fit to a table as it stands: with gaps, categories, dates and columns of any scale.

        With `X_val` and `y_val`, no row of X is held out, and the best epoch on them is kept.
        """
        has_validation = not (X_val is None and y_val is None and sample_weight_val is None)
        if has_validation and (X_val is None or y_val is None):
            raise InputError("A validation set needs both X_val and y_val.")
        validation = (X_val, y_val, sample_weight_val) if has_validation else None
        return self._fit(X, y, sample_weight, validation=validation)

    def _fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any,
        *,
        validation: tuple[Any, Any, Any] | None = None,
        streaming: bool = False,
        classes: Any = None,
    ) -> Self:
        given, goal = parameters.checked(vars(self)), self._goal()
        threads = parameters.thread_count(self.n_jobs)
        if validation and given.get("early_stopping") is False:
            raise InputError("X_val is for choosing when to stop, but early_stopping is False.")
        structure = given.get("hidden_layer_sizes"), given.get("activation"), goal.loss
        goes_on = hasattr(self, "model_") and (streaming or given.get("warm_start", False))
        if goes_on and structure != self._structure:
            raise InputError(
                "hidden_layer_sizes, activation and loss cannot change while training goes on. "
                "Call fit with warm_start=False to start afresh."
            )

        if goal.classify and getattr(y, "shape", ())[1:] == (1,):
            warnings.warn(
                "A column-vector y was passed when a 1d array was expected; it is read as one.",
                DataConversionWarning,
                stacklevel=3,
            )
        read = partial(goal.read, class_weight=getattr(self, "class_weight", None))
        known = self.model_.target if goes_on else None
        data = read(X, y, sample_weight, known=known, classes=classes)
        held = read(*validation, known=data.target) if validation else None
        choose = partial(parameters.recipe_for, given)
        if goes_on:
            fitting = self._fitting.extended(data, choose, streaming)
        else:
            seed = int(check_random_state(self.random_state).randint(2**63 - 1, dtype=np.int64))
            fitting = Fitting(goal, data, choose, seed, streaming)

        scoring = bool(held or given.get("early_stopping"))
        reporter = Reporter(goal.classify, data.target.outputs, scoring, bool(self.verbose))
        outcome = self._train(fitting, data, held, threads, reporter, goes_on)
        self._warn_about(outcome, fitting, given)
        return self

    def _train(
        self,
        fitting: Fitting,
        data: Dataset,
        held: Dataset | None,
        threads: int | None,
        reporter: Reporter,
        goes_on: bool,
    ) -> Outcome:
        """Train. Bad data changes nothing; after Ctrl-C or a divergence the model is usable."""
        started: list[bool] = []
        try:
            return fitting.train(
                data, held, threads=threads, observe=reporter, on_start=lambda: started.append(True)
            )
        finally:
            if started:
                self._publish(fitting, mean_curve([*reporter.scores.values()]), goes_on)

    def _publish(self, fitting: Fitting, scores: list[float], goes_on: bool) -> None:
        model, outcome = fitting.model(), fitting.outcome()
        given = parameters.checked(vars(self))
        self._structure = (
            given.get("hidden_layer_sizes"),
            given.get("activation"),
            fitting.goal.loss,
        )
        self._fitting, self.model_ = fitting, model

        names = [column.name for column in model.columns]
        self.n_features_in_ = len(names)
        if all(isinstance(name, str) for name in names):
            self.feature_names_in_ = np.array(names, object)
        elif hasattr(self, "feature_names_in_"):
            del self.feature_names_in_
        if fitting.goal.classify:
            self.classes_ = model.classes
        sizes, output = model.architecture.sizes, model.architecture.activations[-1]
        self.n_layers_, self.n_outputs_ = len(sizes), sizes[-1]
        self.out_activation_ = _OUTPUT_NAMES.get(output, output)

        def continued(name: str, values: list[float]) -> list[float]:
            curve = (getattr(self, name) if goes_on else None) or []
            curve += values
            return curve

        self.n_iter_ = len(outcome.loss)
        self.t_ = max(member.rows_seen for member in fitting.members)
        self.loss_curve_ = continued("loss_curve_", outcome.loss)
        self.loss_ = self.loss_curve_[-1] if self.loss_curve_ else np.nan
        best: float | None = self.best_loss_ if goes_on and fitting.streaming else None
        self.best_loss_: float = min([*outcome.loss, np.inf if best is None else best])
        self.validation_loss_curve_ = (
            continued("validation_loss_curve_", outcome.validation_loss) or None
        )
        self.validation_scores_ = continued("validation_scores_", scores) or None
        self.best_validation_score_ = max(scores, default=None)

    def _warn_about(self, outcome: Outcome, fitting: Fitting, given: dict[str, Any]) -> None:
        recipe = fitting.recipe
        # A rate that anneals is meant to use all its epochs.
        could_stop = recipe.patience is not None or given.get("solver") == "lbfgs"
        cut_off = outcome.out_of_epochs and could_stop and recipe.schedule != "cosine"
        if cut_off and not fitting.streaming:
            warnings.warn(
                f"Training reached its limit after {self.n_iter_} iterations, and the optimization "
                "hasn't converged yet. Raise max_iter to train for longer.",
                ConvergenceWarning,
                stacklevel=4,
            )
        if outcome.doubt:
            warnings.warn(outcome.doubt, ConvergenceWarning, stacklevel=4)

    def _apply(self, method: str, X: Any) -> Array:
        """Call a method of the model. Unlike the model, an estimator takes no bare row."""
        if not hasattr(self, "model_"):
            check_is_fitted(self, "model_")
        table = X if type(X) is np.ndarray and X.ndim == 2 else open_table(X)
        call: Callable[[Any], Array] = getattr(self.model_, method)
        if self.n_jobs is None:  # `at_most` would be a sixth of one row's time
            return call(table)
        with at_most(parameters.thread_count(self.n_jobs), engine_of()):
            return call(table)

    def predict(self, X: Any) -> Array:
        """Return a label or a value for each row; with several outputs, a column for each."""
        return self._apply("predict", X)

    def save(self, path: FilePath) -> None:
        """Save `model_`, which `nnc.load` returns. To go on training, pickle the estimator."""
        check_is_fitted(self, "model_")
        self.model_.save(path)

    @property
    def coefs_(self) -> tuple[Array, ...]:
        """Each layer's weights, (fan_in, fan_out), from the raw columns to the raw targets."""
        check_is_fitted(self, "model_")
        return folded_layers(self.model_)[0]

    @property
    def intercepts_(self) -> tuple[Array, ...]:
        """Each layer's biases, to go with `coefs_`."""
        check_is_fitted(self, "model_")
        return folded_layers(self.model_)[1]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = True
        return tags
