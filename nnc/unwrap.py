"""Wherever a model is taken, a `Network`, a `Model` or a fitted estimator will do."""

from typing import Any

from nnc.errors import InputError, InputTypeError
from nnc.model import Model
from nnc.network import Network


def require_fitted(model: Any) -> None:
    """Refuse one of nnc's estimators before its fit. This does not import scikit-learn."""
    if type(model).__module__.startswith("nnc.estimators") and not hasattr(model, "model_"):
        raise InputError(f"this {type(model).__name__} is not fitted yet; call fit first")


def unwrap(model: Any) -> Network | Model:
    """Return the network or the model itself, or the one inside a fitted estimator."""
    inner = getattr(model, "model_", model)
    if isinstance(inner, Network | Model):
        return inner
    require_fitted(model)
    kind = type(model).__name__
    raise InputTypeError(f"expected a Network, a Model or a fitted nnc estimator, not {kind}")
