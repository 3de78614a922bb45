"""PyTorch's ATen operators, on arrays and signals. Their in-place forms mean the same."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from nnc.interop.importers.errors import UnsupportedModelError
from nnc.interop.importers.signal import Comparison, Signal, concatenate
from nnc.interop.importers.spelling import SOFTPLUS_THRESHOLD


def _same(x: Signal, **placement: Any) -> Signal:
    return x


def _converted(x: Signal, dtype: Any = None, **placement: Any) -> Signal:
    if dtype is not None and not dtype.is_floating_point:
        raise UnsupportedModelError(f"it casts to {dtype}")
    return x


def _divide(a: Any, b: Any, rounding_mode: str | None = None) -> Any:
    if rounding_mode:
        raise UnsupportedModelError("it rounds the quotient")
    return a / b


def _addmm(bias: Any, a: Any, b: Any, beta: float = 1, alpha: float = 1) -> Any:
    return (a @ b) * alpha + bias * np.float64(beta)


def _squeeze(x: Signal, dim: Any = None) -> Signal:
    axes = range(x.ndim) if dim is None else np.ravel(dim)
    return x.squeeze(tuple(axis for axis in axes if x.shape[axis] == 1))


def _expand(x: Signal, size: list[int], implicit: bool = False) -> Signal:
    shape = np.broadcast_shapes(x.shape, [1 if n == -1 else n for n in size])
    return x.pick(partial(np.broadcast_to, shape=shape))


def _slice(x: Signal, dim: int = 0, start: Any = None, end: Any = None, step: int = 1) -> Signal:
    return x.pick(partial(np.take, indices=np.arange(x.shape[dim])[start:end:step], axis=dim))


def _index(x: Signal, indices: list[Any]) -> Signal:
    return x.pick(lambda cells: cells[tuple(slice(None) if i is None else i for i in indices)])


def _batch_norm(
    x: Signal,
    scale: Any,
    shift: Any,
    mean: Any,
    variance: Any,
    training: bool,
    _: float,
    eps: float,
) -> Signal:
    if training:
        raise UnsupportedModelError("it normalises by the statistics of each batch, even in eval()")
    scale, shift = 1 if scale is None else scale, 0 if shift is None else shift
    return x.normalize(mean, variance, eps, scale, shift)


def _convolution(
    x: Signal, kernels: Any, bias: Any, _: Any, padding: Any, dilation: Any, *rest: Any
) -> Signal:
    transposed, _, groups = rest
    plain = not transposed and groups == 1 and not any(padding) and set(dilation) == {1}
    return x.convolve(kernels, bias, plain)


def _elu(x: Signal, alpha: float = 1, scale: float = 1, input_scale: float = 1) -> Signal:
    if input_scale != 1:
        raise UnsupportedModelError(f"it scales negative inputs by {input_scale:.7g}")
    return x.elu(alpha) * scale


def _softplus(x: Signal, beta: float = 1, threshold: float = 20) -> Signal:
    if threshold < SOFTPLUS_THRESHOLD:
        raise UnsupportedModelError(f"it turns linear at a threshold of {threshold:g}")
    return (x * beta).apply("softplus") / beta


def _threshold(x: Signal, threshold: float, value: float) -> Signal:
    return Comparison(x, threshold, True).choose(x, value)


def _reduce(name: str, x: Signal, dim: Any = (), keepdim: bool = False, dtype: Any = None) -> Any:
    if dim is None or np.size(dim) != 1:
        raise UnsupportedModelError("it reduces several axes")
    return _converted(x, dtype).reduce(name, np.ravel(dim)[0], keepdim)


def _function(name: str) -> Callable[[Signal], Signal]:
    return lambda x: x.apply(name)


# The results of these share their argument's memory, so writing into one changes the other.
VIEWS: dict[str, Callable[..., Any]] = {
    "alias": _same,
    "detach": _same,
    "view": Signal.reshape,
    "_unsafe_view": Signal.reshape,
    "squeeze": _squeeze,
    "unsqueeze": lambda x, dim: x.reshape(np.expand_dims(x.cells, dim).shape),
    "t": Signal.transpose,
    "transpose": Signal.swapaxes,
    "permute": Signal.transpose,
    "expand": _expand,
    "slice": _slice,
    "select": lambda x, dim, index: x.pick(partial(np.take, indices=index, axis=dim)),
}

OPERATORS: dict[str, Callable[..., Any]] = {
    **VIEWS,
    **{name: _function(name) for name in ("relu", "sigmoid", "tanh", "silu", "exp")},
    **{name: _function(name.capitalize()) for name in ("erf", "log", "reciprocal")},
    "clone": _same,
    "_to_copy": _converted,
    "index": _index,
    "cat": lambda parts, dim=0: concatenate(parts, dim),
    "add": lambda a, b, alpha=1: a + b * np.float64(alpha),
    "sub": lambda a, b, alpha=1: a - b * np.float64(alpha),
    "rsub": lambda a, b, alpha=1: b - a * np.float64(alpha),
    "mul": lambda a, b: a * b,
    "div": _divide,
    "neg": lambda x: -x,
    **dict.fromkeys(("mm", "mv", "bmm"), lambda a, b: a @ b),
    "addmm": _addmm,
    "convolution": _convolution,
    "native_batch_norm": _batch_norm,
    "_native_batch_norm_legit_no_training": lambda *given: _batch_norm(
        *given[:5], False, *given[5:]
    ),  # type: ignore[call-arg]
    "leaky_relu": lambda x, negative_slope=0.01: x.leaky(negative_slope),
    "_prelu_kernel": Signal.leaky,
    "elu": _elu,
    "celu": lambda x, alpha=1: x.elu(alpha),
    "gelu": lambda x, approximate="none": x.gelu(approximate),
    "softplus": _softplus,
    "threshold": _threshold,
    "clamp": lambda x, min=None, max=None: x.clip(min, max),
    "clamp_min": Signal.clip,
    "hardtanh": lambda x, min_val=-1, max_val=1: x.clip(min_val, max_val),
    "maximum": lambda a, b: a.clip(b) if isinstance(a, Signal) else b.clip(a),
    "expm1": lambda x: x.apply("exp") - 1,
    "log1p": lambda x: (x + 1).apply("Log"),
    "erfc": lambda x: 1 - x.apply("Erf"),
    **dict.fromkeys(("gt", "ge"), lambda x, other: Comparison(x, other, True)),
    **dict.fromkeys(("lt", "le"), lambda x, other: Comparison(x, other, False)),
    "where": Comparison.choose,
    "_softmax": lambda x, dim, half_to_float: x.softmax(dim),
    "_log_softmax": lambda x, dim, half_to_float: x.softmax(dim).apply("Log"),
    "amax": partial(_reduce, "ReduceMax"),
    "sum": partial(_reduce, "ReduceSum"),
}
