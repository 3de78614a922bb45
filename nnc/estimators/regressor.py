"""The regressor."""

from collections.abc import Sequence
from typing import Any, Self

from sklearn.base import RegressorMixin
from sklearn.utils.metaestimators import available_if

from nnc import options
from nnc.estimators.base import BaseMLP, has_stochastic_solver
from nnc.fitting import Goal
from nnc.losses import Huber, Loss, Quantile

_LOSSES = ("squared_error", "absolute_error", "squared", "absolute", "huber", "quantile", "poisson")


class MLPRegressor(RegressorMixin, BaseMLP):  # type: ignore[misc]
    """A drop-in for scikit-learn's `MLPRegressor` that takes tables, and targets, as they are.

    Its parameters are those of `MLPClassifier`, with `loss` in place of `class_weight`. That is
    "squared_error", "absolute_error", "poisson", `nnc.Quantile(q)`, or `nnc.Huber(delta)` with
    delta in the targets' own units.
    """

    def __init__(
        self,
        hidden_layer_sizes: int | Sequence[int] | None = None,
        activation: str | None = None,
        *,
        solver: str = "adam",
        alpha: float | None = None,
        batch_size: int | str = "auto",
        learning_rate: str | None = None,
        learning_rate_init: float | None = None,
        power_t: float = 0.5,
        max_iter: int | None = None,
        shuffle: bool = True,
        random_state: Any = None,
        tol: float | None = None,
        verbose: bool | int = False,
        warm_start: bool = False,
        momentum: float = 0.9,
        nesterovs_momentum: bool = True,
        early_stopping: bool | str = "auto",
        validation_fraction: float | None = None,
        beta_1: float | None = None,
        beta_2: float | None = None,
        epsilon: float | None = None,
        n_iter_no_change: float | None = None,
        max_fun: int = 15000,
        effort: float = 1.0,
        n_jobs: int | None = None,
        loss: Loss = "squared_error",
    ) -> None:
        self._remember(locals())

    def _goal(self) -> Goal:
        if isinstance(self.loss, Huber | Quantile):
            return Goal(False, self.loss)
        return Goal(False, options.choice("loss", self.loss, _LOSSES).removesuffix("_error"))

    @available_if(has_stochastic_solver)  # type: ignore[untyped-decorator]
    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train for one epoch on a batch.

        New categories are learned as they appear, and the scaling follows the rows seen so far.
        """
        return self._fit(X, y, sample_weight, streaming=True)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags
