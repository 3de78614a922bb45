"""nnc, through its public calls."""

from collections.abc import Iterator
from typing import Any

import nnc
from bench.cases import HUBER_DELTA, LEARNING_RATE, MOMENTUM, QUANTILE, Array, Case, Layers, Problem
from bench.contenders import Entry


def network(case: Case, layers: Layers, backend: Any = None) -> nnc.Network:
    """Return the case's network with the given weights."""
    weights, biases = zip(*layers, strict=True)
    return nnc.Network.from_weights(
        weights,
        biases,
        activation=case.activation,
        output=case.output,
        dropout=case.dropout,
        seed=0,
        backend=backend,
    )


def loss(case: Case) -> Any:
    """Return the case's `loss=`."""
    with_settings = {"huber": nnc.Huber(HUBER_DELTA), "quantile": nnc.Quantile(QUANTILE)}
    return with_settings.get(case.loss_name, case.loss)


def _optimizer(case: Case) -> Any:
    adam, sgd = nnc.Adam(LEARNING_RATE), nnc.SGD(LEARNING_RATE, MOMENTUM)
    return {"Adam": adam, "SGD": sgd, "L-BFGS": nnc.LBFGS()}[case.optimizer]


def _layers(source: Any) -> Layers:
    return list(zip(source.weights, source.biases, strict=True))


def fit(problem: Problem, backend: str | None = None) -> Iterator[Entry]:
    case, net = problem.case, network(problem.case, problem.layers, backend)
    initial = net.weights, net.biases
    settings = {"epochs": case.epochs, "optimizer": _optimizer(case), "loss": loss(case)}
    if case.optimizer != "L-BFGS":
        settings["batch_size"] = case.batch
    if case.validation:
        settings["validation_data"] = problem.validation

    def call(X: Array) -> None:
        if case.optimizer == "L-BFGS":  # it would soon have nothing left to do
            net.set_weights(*initial)
        net.fit(X, problem.y, verbose=False, **settings)

    yield Entry(call, read=lambda _: _layers(net))


def step(problem: Problem) -> Iterator[Entry]:
    net, y = network(problem.case, problem.layers), problem.y
    yield Entry(lambda X: net.step(X, y), read=lambda _: _layers(net))


def predict(problem: Problem, backend: str | None = None) -> Iterator[Entry]:
    yield Entry(network(problem.case, problem.layers, backend).predict)


def gradients(problem: Problem) -> Iterator[Entry]:
    net, per_row = network(problem.case, problem.layers), problem.case.per_row
    yield Entry(lambda X: net.gradients(X, problem.y, per_row=per_row), read=_layers)


def backward(problem: Problem) -> Iterator[Entry]:
    net, per_row = network(problem.case, problem.layers), problem.case.per_row
    yield Entry(lambda X: net.backward(X, problem.y, per_row=per_row), read=_layers)


def jacobian(problem: Problem) -> Iterator[Entry]:
    yield Entry(network(problem.case, problem.layers).value_and_jacobian, load=lambda X: X[0])
