"""`from_sklearn`: a fitted multi-layer perceptron, with the affine steps around it."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

try:
    from sklearn.base import BaseEstimator
except ImportError as error:
    raise ImportError("from_sklearn needs scikit-learn: pip install scikit-learn") from error
from sklearn import compose, decomposition, model_selection, neural_network, preprocessing
from sklearn.feature_selection import SelectorMixin
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from nnc.architecture import SKLEARN_ACTIVATIONS
from nnc.errors import InputTypeError
from nnc.interop.importers.chain import Step, split
from nnc.interop.importers.errors import UnsupportedModelError
from nnc.interop.importers.signal import Signal, Traced, concatenate

_COMPUTING = ("transform", "inverse_transform", "predict", "predict_proba", "_predict")


def trace_sklearn(estimator: Any) -> Traced:
    """Return what the estimator does to a row."""
    if not isinstance(estimator, BaseEstimator):
        raise InputTypeError(f"from_sklearn takes an estimator, not {type(estimator).__name__}")
    check_is_fitted(estimator)
    first = _first_step(estimator)
    if not hasattr(first, "n_features_in_"):
        raise _refusal(first, "it does not take a table of numbers")
    traced = _predict(estimator, Signal.of_input((1, first.n_features_in_)))
    return traced._replace(names=getattr(first, "feature_names_in_", None))


def _is(estimator: Any, kind: type) -> bool:
    """Return whether it is of that kind, and computes as the kind does."""
    if not isinstance(estimator, kind):
        return False
    for name in (*_COMPUTING, "_forward_pass_fast"):
        own = (cls for cls in type(estimator).__mro__ if name in vars(cls))
        if name in vars(estimator) or not next(own, kind).__module__.startswith("sklearn."):
            raise _refusal(estimator, f"it has its own {name}")
    return True


def _refusal(estimator: Any, reason: str) -> UnsupportedModelError:
    return UnsupportedModelError(f"cannot import {type(estimator).__name__}: {reason}")


def _unwrapped(estimator: Any) -> Any:
    if _is(estimator, FrozenEstimator):
        return _unwrapped(estimator.estimator)
    if _is(estimator, model_selection._search.BaseSearchCV):
        if not hasattr(estimator, "best_estimator_"):
            raise _refusal(estimator, "it was not refitted")
        return _unwrapped(estimator.best_estimator_)
    return estimator


def _steps(estimator: Any) -> list[Any]:
    """Return the steps that do something, with nested pipelines laid flat."""
    estimator = _unwrapped(estimator)
    if _is(estimator, Pipeline):
        return [inner for _, step in estimator.steps for inner in _steps(step)]
    return [] if estimator is None or estimator == "passthrough" else [estimator]


def _first_step(estimator: Any) -> Any:
    return next(iter(_steps(estimator)), estimator)


def _predict(estimator: Any, x: Signal) -> Traced:
    *transformers, last = _steps(estimator) or [estimator]
    for transformer in transformers:
        x = _transform(transformer, x)
    if _is(last, compose.TransformedTargetRegressor):
        inner = _predict(last.regressor_, x)
        y = Signal(inner.output, np.arange(inner.output.width)[None])
        return Traced(_inverse(last.transformer_, y), scaler=True)
    classifies = _is(last, neural_network.MLPClassifier)
    if not classifies and not _is(last, neural_network.MLPRegressor):
        raise _refusal(last, "it is no MLPClassifier or MLPRegressor of scikit-learn's")
    names = [last.activation] * (len(last.coefs_) - 1) + [last.out_activation_]
    for weights, biases, name in zip(last.coefs_, last.intercepts_, names, strict=True):
        x = (x @ weights + biases).apply(SKLEARN_ACTIVATIONS.get(name, name))
    if not classifies:
        return Traced(x.step, scaler=bool(transformers))
    if last.out_activation_ == "logistic" and x.step.width > 1:
        return Traced(x.step, multilabel=True)
    return Traced(x.step, labels=last.classes_)


def _inverse(transformer: Any, y: Signal) -> Step:
    """Return the values that `transformer` maps to `y`."""
    if _is(transformer, preprocessing.FunctionTransformer) and transformer.inverse_func:
        if transformer.inverse_func not in (np.exp, np.expm1) or transformer.inv_kw_args:
            raise _refusal(transformer, "of inverse functions, only exp and expm1 are taken")
        return (y.apply("exp") - (transformer.inverse_func is np.expm1)).step
    root, by = split(_transform(transformer, Signal.of_input(y.shape)).step)
    if type(root) is not Step or not by.keeps_order(root.width):
        raise _refusal(transformer, "targets may only be scaled")
    return ((y - by.shift) / by.scale + by.centre).step


def _transform(transformer: Any, x: Signal) -> Signal:
    for step in _steps(transformer):
        rule = next((rule for kind, rule in _TRANSFORMERS.items() if _is(step, kind)), None)
        if rule is None:
            raise _refusal(step, "only steps that scale, select or project columns are taken")
        if getattr(step, "clip", False):
            raise _refusal(step, "it has clip=True")
        x = rule(step, x)
    return x


def _standard(scaler: Any, x: Signal) -> Signal:
    x = x - scaler.mean_ if scaler.with_mean else x
    return x / scaler.scale_ if scaler.with_std else x


def _robust(scaler: Any, x: Signal) -> Signal:
    x = x - scaler.center_ if scaler.with_centering else x
    return x / scaler.scale_ if scaler.with_scaling else x


def _principal_components(pca: Any, x: Signal) -> Signal:
    z: Signal = (x - pca.mean_) @ pca.components_.T
    spread = np.sqrt(pca.explained_variance_)
    return z / spread.clip(np.finfo(spread.dtype).eps) if pca.whiten else z


def _function(transformer: Any, x: Signal) -> Signal:
    if transformer.func is not None:
        name = getattr(transformer.func, "__name__", "a function")
        raise _refusal(transformer, f"it applies {name}")
    return x


def _columns(x: Signal, positions: Any) -> Signal:
    return x.pick(partial(np.take, indices=positions, axis=1))


def _by_column(transformer: Any, x: Signal) -> Signal:
    parts, weights = [], transformer.transformer_weights or {}
    for name, step, _ in transformer.transformers_:
        positions = transformer._transformer_to_input_indices[name]
        if step != "drop" and len(positions):
            parts.append(_transform(step, _columns(x, positions)) * weights.get(name, 1))
    try:
        return concatenate(parts, 1) if len(parts) > 1 else parts[0]
    except UnsupportedModelError:
        raise _refusal(transformer, "its parts may only scale and select columns") from None


_TRANSFORMERS: dict[type, Callable[[Any, Signal], Signal]] = {
    preprocessing.StandardScaler: _standard,
    preprocessing.RobustScaler: _robust,
    preprocessing.MinMaxScaler: lambda scaler, x: x * scaler.scale_ + scaler.min_,
    preprocessing.MaxAbsScaler: lambda scaler, x: x / scaler.scale_,
    preprocessing.FunctionTransformer: _function,
    decomposition.PCA: _principal_components,
    SelectorMixin: lambda selector, x: _columns(x, selector.get_support(indices=True)),
    compose.ColumnTransformer: _by_column,
}
