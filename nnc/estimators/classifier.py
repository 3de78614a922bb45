"""The classifier."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

from sklearn.base import ClassifierMixin
from sklearn.utils.metaestimators import available_if

from nnc.engine import Array
from nnc.errors import InputError
from nnc.estimators.base import BaseMLP, has_stochastic_solver
from nnc.fitting import Goal


class MLPClassifier(ClassifierMixin, BaseMLP):  # type: ignore[misc]
    """A drop-in for scikit-learn's `MLPClassifier` that takes tables as they are.

    Parameters have scikit-learn's names and meanings. One left at None or "auto" is chosen from the
    table's size and columns. Naming `hidden_layer_sizes`, or `solver="lbfgs"`, gives one plain
    network on standardised inputs. Early stopping watches the validation loss.

    `class_weight` is "balanced" or a dict from label to weight. `n_jobs` caps the threads.
    `effort` multiplies the default recipe's time: 0.1 for a first look, 4 for the last per cent.
    Once fitted, `model_` is the `nnc.Model`, which predicts without scikit-learn.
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
        class_weight: Mapping[Any, float] | str | None = None,
    ) -> None:
        self._remember(locals())

    def _goal(self) -> Goal:
        return Goal(classify=True)

    @available_if(has_stochastic_solver)  # type: ignore[untyped-decorator]
    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None, classes: Any = None) -> Self:
        """Train for one epoch on a batch. The first call needs all the `classes` there will be.

        New categories are learned as they appear, and the scaling follows the rows seen so far.
        """
        if classes is None and not hasattr(self, "model_"):
            raise InputError("classes must be passed on the first call to partial_fit.")
        if isinstance(self.class_weight, str):
            raise InputError(
                f"class_weight={self.class_weight!r} is not supported by partial_fit, which never "
                "sees all the rows. Pass a dict; sklearn.utils.compute_class_weight can help."
            )
        return self._fit(X, y, sample_weight, streaming=True, classes=classes)

    def predict_proba(self, X: Any) -> Array:
        """Return each row's probability of each of `classes_`."""
        return self._apply("predict_proba", X)

    def predict_log_proba(self, X: Any) -> Array:
        """Return the probabilities' logarithms, which stay finite where those round to 0."""
        return self._apply("predict_log_proba", X)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags
