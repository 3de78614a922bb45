"""scikit-learn's MLP, with its checks of the input turned off."""

import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
import sklearn
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier, MLPRegressor

from bench.cases import LEARNING_RATE, MOMENTUM, Array, Problem
from bench.contenders import Entry

sklearn.set_config(assume_finite=True, skip_parameter_validation=True)
warnings.simplefilter("ignore", ConvergenceWarning)

ACTIVATIONS = {"linear": "identity", "sigmoid": "logistic", "tanh": "tanh", "relu": "relu"}
SOLVERS = {"Adam": "adam", "SGD": "sgd", "L-BFGS": "lbfgs"}
MODELS = {"cross_entropy": MLPClassifier, "squared": MLPRegressor}


def fit(problem: Problem) -> Iterator[Entry]:
    case = problem.case
    known = case.activation in ACTIVATIONS and case.loss_name in MODELS
    if not known or case.dropout or case.validation:
        return
    y = problem.y.ravel() if case.sizes[-1] == 1 else problem.y
    model = MODELS[case.loss_name](
        hidden_layer_sizes=case.sizes[1:-1],
        activation=ACTIVATIONS[case.activation],
        alpha=0,
        learning_rate_init=LEARNING_RATE,
        momentum=MOMENTUM,
        nesterovs_momentum=False,
        tol=0,
        n_iter_no_change=np.inf,
        shuffle=case.batch < case.rows,
        random_state=0,
    )
    # It has no weights to replace until it has taken a step.
    classes = {"classes": np.arange(case.sizes[-1])} if case.output == "softmax" else {}
    if case.output == "sigmoid":
        classes = {"classes": np.arange(max(2, case.sizes[-1]))}
    model.partial_fit(problem.X[:1].astype(case.dtype), y[:1], **classes)
    del model._optimizer
    model.set_params(warm_start=case.epochs > 1)
    model.set_params(solver=SOLVERS[case.optimizer], batch_size=case.batch, max_iter=case.epochs)

    def restart() -> None:
        model.coefs_ = [W.T.copy() for W, _ in problem.layers]
        model.intercepts_ = [b.copy() for _, b in problem.layers]

    def call(X: Array) -> Any:
        if case.optimizer == "L-BFGS":
            restart()
        return model.partial_fit(X, y) if case.epochs == 1 else model.fit(X, y)

    restart()
    yield Entry(
        call,
        lambda X: np.asarray(X, case.dtype),
        lambda _: [(W.T, b) for W, b in zip(model.coefs_, model.intercepts_, strict=True)],
    )


step = fit
