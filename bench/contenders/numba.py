"""The forward pass under Numba with fast math, as loops and through `np.dot`.

Numba pays for each argument of a call, so all parameters come in one array.
"""

import math
from collections.abc import Callable, Iterator
from functools import partial
from itertools import pairwise
from typing import Any

import numba
import numpy as np

from bench.cases import Problem, aligned
from bench.contenders import Entry
from nnc.engine import ACTIVATIONS

LINEAR, SIGMOID, TANH, RELU, LEAKY_RELU, ELU, GELU, SILU, SOFTPLUS, SOFTMAX, EXP = range(11)
DOT, ALONG_INPUTS, ALONG_OUTPUTS = range(3)  # how a layer's product is computed
LOOPS_CAN_WIN = 3e7  # multiply-adds, beyond which BLAS is far ahead


def compiled(function: Callable[..., Any]) -> Any:
    return numba.njit(function, fastmath=True, error_model="numpy", cache=True)


@compiled
def _activate(z: Any, kind: int) -> None:
    flat, real = z.reshape(-1), z.dtype.type
    zero, one = real(0), real(1)
    if kind == SOFTMAX:
        for row in z:
            largest, total = row.max(), zero
            for j in range(len(row)):
                row[j] = math.exp(row[j] - largest)
                total += row[j]
            for j in range(len(row)):
                row[j] /= total
    elif kind == RELU:  # in a loop of its own, which vectorises
        for i in range(len(flat)):
            flat[i] = max(flat[i], zero)
    elif kind == LEAKY_RELU:
        for i in range(len(flat)):
            flat[i] = max(flat[i], real(0.01) * flat[i])
    elif kind != LINEAR:
        for i, x in enumerate(flat):
            if kind == TANH:  # much faster than the C library's tanh
                flat[i] = one - real(2) / (math.exp(x + x) + one)
            elif kind == SIGMOID:
                flat[i] = one / (one + math.exp(-x))
            elif kind == SILU:
                flat[i] = x / (one + math.exp(-x))
            elif kind == ELU:
                flat[i] = x if x > zero else math.exp(x) - one
            elif kind == GELU:
                flat[i] = real(0.5) * x * (one + math.erf(x * real(0.5**0.5)))
            elif kind == SOFTPLUS:
                flat[i] = max(x, zero) + math.log(one + math.exp(-abs(x)))
            else:
                flat[i] = math.exp(x)


@compiled
def _forward(plan: Any, values: Any, a: Any) -> Any:
    start = 0
    for layer in range(len(plan)):
        fan_in, fan_out, method = plan[layer, 0], plan[layer, 1], plan[layer, 2]
        middle = start + fan_in * fan_out
        weights, b = values[start:middle], values[middle : middle + fan_out]
        start = middle + fan_out
        z = np.empty((len(a), fan_out), a.dtype)
        if method == ALONG_INPUTS:
            W = weights.reshape(fan_out, fan_in)
            for row in range(len(a)):
                for j in range(fan_out):
                    total = b[j]
                    for k in range(fan_in):
                        total += W[j, k] * a[row, k]
                    z[row, j] = total
        elif method == ALONG_OUTPUTS:
            W = weights.reshape(fan_in, fan_out)
            for row in range(len(a)):
                for j in range(fan_out):
                    z[row, j] = b[j]
                for k in range(fan_in):
                    x = a[row, k]
                    for j in range(fan_out):
                        z[row, j] += x * W[k, j]
        else:
            W = weights.reshape(fan_in, fan_out)
            if len(a) == 1:
                np.dot(a[0], W, z[0])
            else:
                np.dot(a, W, z)
            for row in range(len(a)):
                for j in range(fan_out):
                    z[row, j] += b[j]
        _activate(z, plan[layer, 3])
        a = z
    return a


def predict(problem: Problem) -> Iterator[Entry]:
    case, shapes = problem.case, list(pairwise(problem.case.sizes))
    names = [case.activation] * (len(shapes) - 1) + [case.output]
    choices = [[DOT] * len(shapes)]
    if case.rows * case.weight_count < LOOPS_CAN_WIN:
        choices.append([ALONG_INPUTS if a >= b else ALONG_OUTPUTS for a, b in shapes])
    for methods in choices:
        plan = np.column_stack([shapes, methods, [ACTIVATIONS.index(name) for name in names]])
        parts = [
            part.ravel()
            for (W, b), method in zip(problem.layers, methods, strict=True)
            for part in (W if method == ALONG_INPUTS else W.T, b)
        ]
        call = partial(_forward, plan, aligned(np.concatenate(parts)))
        yield Entry(call, lambda X: np.ascontiguousarray(X, case.dtype))
