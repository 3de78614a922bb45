"""Dense layers as ONNX nodes."""

import math
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np

from nnc.engine import Array
from nnc.interop.exporters.onnx_builder import Graph

_OPERATORS = {
    "sigmoid": "Sigmoid",
    "tanh": "Tanh",
    "relu": "Relu",
    "leaky_relu": "LeakyRelu",  # ONNX's default slope and alpha are nnc's
    "elu": "Elu",
    "softplus": "Softplus",
    "softmax": "Softmax",
    "exp": "Exp",
}
_TAIL_END = 9.0  # past this the normal tail is far below an epsilon


@cache
def _tail_fit() -> Array:
    """Fit the normal tail over its bell and t = 4 / (4 + x), in falling powers of t − ¾."""

    def ratio(shifted: Array) -> Array:
        t = shifted + 0.75
        x = 4 / t - 4
        return np.array([math.erfc(v / math.sqrt(2)) / 2 / math.exp(-v * v / 2) for v in x] / t)

    fit = np.polynomial.Chebyshev.interpolate(ratio, 17, [4 / (4 + _TAIL_END) - 0.75, 0.25])
    return np.asarray(fit.convert(kind=np.polynomial.Polynomial).coef[::-1])


def _in_float64(graph: Graph, z: str, activation: str) -> str:
    """Spell out what ONNX Runtime has only in float32, or only with a float32 slope."""
    number = graph.constant
    if activation == "leaky_relu":
        return graph("Max", z, graph("Mul", z, number(0.01)))
    if activation == "elu":
        below = graph("Sub", graph("Exp", z), number(1.0))
        return graph("Where", graph("Greater", z, number(0.0)), z, below)
    positive, size = graph("Relu", z), graph("Abs", z)
    if activation == "softplus":
        decay = graph("Exp", graph("Neg", size))
        return graph("Add", positive, graph("Log", graph("Add", decay, number(1.0))))
    # GELU is max(z, 0) − |z| P(−|z|).
    x = graph("Min", size, number(_TAIL_END))
    t = graph("Div", number(4.0), graph("Add", x, number(4.0)))
    shifted, total = graph("Sub", t, number(0.75)), number(_tail_fit()[0])
    for coefficient in _tail_fit()[1:]:
        total = graph("Add", graph("Mul", total, shifted), number(coefficient))
    bell = graph("Exp", graph("Mul", graph("Mul", x, x), number(-0.5)))
    return graph("Sub", positive, graph("Mul", graph("Mul", x, t), graph("Mul", bell, total)))


def _activate(graph: Graph, z: str, activation: str, dtype: np.dtype[Any]) -> str:
    def number(value: float) -> str:
        return graph.constant(value, dtype)

    if dtype == np.float64 and activation in ("leaky_relu", "elu", "softplus", "gelu"):
        return _in_float64(graph, z, activation)
    if activation == "silu":
        return graph("Mul", z, graph("Sigmoid", z))
    if activation == "gelu":
        gate = graph("Add", graph("Erf", graph("Div", z, number(math.sqrt(2)))), number(1))
        return graph("Mul", graph("Mul", z, gate), number(0.5))
    return z if activation == "linear" else graph(_OPERATORS[activation], z)


def dense_layers(
    graph: Graph,
    a: str,
    weights: Sequence[Array],
    biases: Sequence[Array],
    activations: Sequence[str],
) -> str:
    """Add a network's layers, and return its output."""
    for W, b, activation in zip(weights, biases, activations, strict=True):
        z = graph("Gemm", a, graph.constant(W), graph.constant(b), transB=1)
        a = _activate(graph, z, activation, W.dtype)
    return a
