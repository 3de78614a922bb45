"""Hand-written NumPy, in place wherever it can be."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from scipy import special

from bench.cases import Array, Problem, aligned
from bench.contenders import Entry, unchanged


def _sigmoid(z: Array) -> Any:
    np.exp(np.negative(z, z), z)
    z += 1
    return np.reciprocal(z, z)


def _softmax(z: Array) -> Array:
    z -= np.maximum.reduce(z, 1, keepdims=True)
    np.exp(z, z)
    z /= np.add.reduce(z, 1, keepdims=True)
    return z


ACTIVATIONS: dict[str, Callable[[Array], Array]] = {
    "linear": unchanged,
    "sigmoid": _sigmoid,
    "tanh": lambda z: np.tanh(z, z),
    "relu": lambda z: np.maximum(z, 0, out=z),
    "leaky_relu": lambda z: np.maximum(z, 0.01 * z, out=z),
    "elu": lambda z: np.maximum(z, np.expm1(np.minimum(z, 0)), out=z),
    "gelu": lambda z: np.multiply(z, special.ndtr(z), z),
    "silu": lambda z: np.multiply(z, _sigmoid(z.copy()), z),
    "softplus": lambda z: np.maximum(z, 0) + np.log1p(np.exp(-np.abs(z))),
    "softmax": _softmax,
    "exp": lambda z: np.exp(z, z),
}


def predict(problem: Problem) -> Iterator[Entry]:
    case = problem.case
    names = [case.activation] * (len(problem.layers) - 1) + [case.output]
    layers = [
        (aligned(W.T), b[None], ACTIVATIONS[name])
        for (W, b), name in zip(problem.layers, names, strict=True)
    ]

    def call(a: Array) -> Array:
        for W, b, activate in layers:
            a = a.dot(W)
            a += b
            a = activate(a)
        return a

    yield Entry(call, lambda X: np.asarray(X, case.dtype))


def jacobian(problem: Problem) -> Iterator[Entry]:
    if (problem.case.activation, problem.case.output) != ("tanh", "linear"):
        return
    *hidden, (W_last, b_last) = problem.layers
    transposes = [W.T.copy() for W, _ in problem.layers]

    def value_and_slopes(a: Array) -> tuple[Array, list[Array]]:
        slopes = []
        for W, b in hidden:
            a = np.tanh(W.dot(a) + b)
            slopes.append(1 - a * a)
        return W_last.dot(a) + b_last, slopes

    def reverse(x: Array) -> tuple[Array, Array]:
        (value, slopes), J = value_and_slopes(x), W_last
        for W, _ in reversed(hidden):
            J = (J * slopes.pop()).dot(W)
        return value, J

    def forward(x: Array) -> tuple[Array, Array]:
        (value, slopes), J = value_and_slopes(x), transposes[0]
        for layer, slope in enumerate(slopes, 1):
            J = (J * slope).dot(transposes[layer])
        return value, J.T

    yield from (Entry(mode, lambda X: X[0]) for mode in (reverse, forward))
