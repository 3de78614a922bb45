"""ONNX's operators, on constants (arrays) and on what depends on the input (signals).

A node's inputs are passed by position and its attributes by name. So one signature serves the
opsets in which `axes` is an attribute and those in which it is an input, and an attribute that
nobody here has thought of is refused, not ignored.
"""

import operator
from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import numpy as np
import onnx

from nnc.engine import Array
from nnc.interop.importers.errors import UnsupportedModelError
from nnc.interop.importers.onnx_file import FLOAT_TYPES, type_name, widened
from nnc.interop.importers.onnx_labels import Decision, Labelled
from nnc.interop.importers.signal import Comparison, Signal, concatenate, require_modest

Operator = Callable[..., Any]


def _integers(values: Any) -> tuple[int, ...]:
    return tuple(map(operator.index, np.ravel(values)))


def _varies(*values: Any) -> bool:
    return any(isinstance(value, Signal) for value in values)


def _picked(x: Any, choose: Callable[[Array], Any]) -> Any:
    return x.pick(choose) if _varies(x) else choose(x)


def _constant(**forms: Any) -> Array:
    ((form, value),) = forms.items()
    return np.asarray(value, np.float32 if form.startswith("value_float") else None)


def _constant_of_shape(shape: Array, value: Any = None) -> Array:
    require_modest(shape)
    return np.full(_integers(shape), np.float32(0) if value is None else value.ravel()[0])


def _cast(x: Any, to: Any, saturate: int = 1, round_mode: str = "up") -> Any:
    to = onnx.TensorProto.DataType.Value(to) if isinstance(to, str) else to
    if isinstance(x, np.ndarray):
        if to == onnx.TensorProto.STRING and x.dtype.kind in "iu":
            x = x.astype(str)
        elif to == onnx.TensorProto.STRING and x.dtype.kind in "bf":
            raise UnsupportedModelError(f"it casts {x.dtype} to text, whose spelling is open")
        return widened(x.astype(onnx.helper.tensor_dtype_to_np_dtype(to)))
    if isinstance(x, Decision):
        return x if x.labels is None else Decision(x.scores, _cast(x.labels, to))
    if to not in (FLOAT_TYPES if _varies(x) else [onnx.TensorProto.BOOL]):
        raise UnsupportedModelError(f"it casts to {type_name(to)}")
    return x


def _cast_like(x: Any, like: Any, **settings: Any) -> Any:
    dtype = np.dtype(np.float64) if _varies(like) else like.dtype
    if _varies(like) and not _varies(x) and x.dtype.kind == "f":
        return x
    return _cast(x, onnx.helper.np_dtype_to_tensor_dtype(dtype), **settings)


def _shape(x: Any, start: int = 0, end: int | None = None) -> Array:
    return np.array(x.shape[start:end], np.int64)


def _reshape(x: Any, shape: Any, allowzero: int = 0) -> Any:
    sizes = enumerate(_integers(shape))
    return x.reshape([x.shape[axis] if n == 0 and not allowzero else n for axis, n in sizes])


def _flatten(x: Any, axis: int = 1) -> Any:
    return x.reshape((int(np.prod(x.shape[:axis])), -1))


def _squeeze(x: Any, axes: Any = None) -> Any:
    return x.squeeze(None if axes is None else _integers(axes))


def _unsqueeze(x: Any, axes: Any) -> Any:
    return x.reshape(np.expand_dims(np.broadcast_to(0, x.shape), _integers(axes)).shape)


def _expand(x: Any, shape: Array) -> Any:
    expanded = np.broadcast_shapes(x.shape, _integers(shape))
    require_modest(expanded, x)
    return _picked(x, lambda values: np.broadcast_to(values, expanded))


def _gather(x: Any, indices: Any, axis: int = 0) -> Any:
    if isinstance(indices, Decision) and indices.labels is not None and x.ndim == 1:
        return Decision(indices.scores, x[indices.labels])
    if not isinstance(indices, np.ndarray):
        raise UnsupportedModelError("it looks up by the input, as an embedding does")
    require_modest((indices.size, x.size // max(x.shape[axis], 1)), x)
    return _picked(x, lambda values: values.take(indices, axis))


def _extract(x: Any, indices: Any) -> Any:
    return _gather(x, indices.ravel() if isinstance(indices, np.ndarray) else indices, -1)


def _slice(x: Any, starts: Any, ends: Any, axes: Any = None, steps: Any = None) -> Any:
    index = [slice(None)] * x.ndim
    for i, (start, end) in enumerate(zip(_integers(starts), _integers(ends), strict=True)):
        index[i if axes is None else axes[i]] = slice(start, end, 1 if steps is None else steps[i])
    return _picked(x, lambda values: values[tuple(index)])


def _concat(*parts: Any, axis: int = 1) -> Any:
    if _varies(*parts):
        return concatenate(parts, axis)
    require_modest([sum(part.size for part in parts)], *{id(p): p for p in parts}.values())
    return np.concatenate(parts, axis)


def _pairwise(combine: Operator) -> Operator:
    def run(a: Any, b: Any, broadcast: int = 0, axis: int | None = None) -> Any:
        if broadcast and axis is not None:  # before opset 7, b could line up with any axis
            b = b.reshape(b.shape + (1,) * (a.ndim - axis % a.ndim - b.ndim))
        require_modest(np.broadcast_shapes(a.shape, b.shape), a, b)
        if _varies(a, b) and any(not _varies(v) and v.dtype.kind != "f" for v in (a, b)):
            raise UnsupportedModelError("it is arithmetic on integers")
        return combine(a, b)

    return run


def _variadic(combine: Operator) -> Operator:
    return lambda *operands: reduce(_pairwise(combine), operands)


def _divide(a: Any, b: Any) -> Any:
    return a / b if _varies(a, b) or a.dtype.kind == "f" else (a - np.fmod(a, b)) // b


def _power(a: Any, b: Any) -> Any:
    if _varies(a, b):
        raise UnsupportedModelError("it takes a power, as GELU by tanh and layer normalisation do")
    return np.power(a, b).astype(a.dtype)


def _maximum(a: Any, b: Any) -> Any:
    return a.clip(b) if _varies(a) else b.clip(a) if _varies(b) else np.maximum(a, b)


def _minimum(a: Any, b: Any) -> Any:
    return a.clip(None, b) if _varies(a) else b.clip(None, a) if _varies(b) else np.minimum(a, b)


def _comparison(compare: Operator, above: bool) -> Operator:
    def run(a: Any, b: Any) -> Any:
        if not _varies(a, b):
            return compare(a, b)
        return Comparison(a, b, above) if _varies(a) else Comparison(b, a, not above)

    return _pairwise(run)


def _not(x: Any) -> Any:
    return x._replace(above=not x.above) if isinstance(x, Comparison) else np.logical_not(x)


def _where(condition: Any, a: Any, b: Any) -> Any:
    if isinstance(condition, Comparison):
        return condition.choose(a, b)
    if _varies(a, b):
        raise UnsupportedModelError("it masks some values")
    require_modest(np.broadcast_shapes(condition.shape, a.shape, b.shape), a, b)
    return np.where(condition, a, b)


def _matmul(a: Any, b: Any) -> Any:
    if not _varies(a, b):
        stack = np.broadcast_shapes(a.shape[:-2], b.shape[:-2])
        require_modest((*stack, *a.shape[-2:-1], *b.shape[1:][-1:]), a, b)
    return a @ b


def _gemm(
    a: Any,
    b: Any,
    c: Any = None,
    *,
    alpha: float = 1.0,
    beta: float = 1.0,
    transA: int = 0,
    transB: int = 0,
    broadcast: int = 0,
) -> Any:
    if a.ndim > 2 and not transA:  # old converters relied on Caffe2, which flattens it
        a = _flatten(a)
    z = _matmul(a.transpose() if transA else a, b.transpose() if transB else b) * alpha
    return z if c is None or beta == 0 else OPERATORS["Add"](z, c * np.float64(beta))


def _fused_gemm(*inputs: Any, activation: str, **attributes: Any) -> Any:
    if activation not in OPERATORS:
        raise UnsupportedModelError(f"its activation is {activation}")
    own = [name for name in attributes if name.startswith("activation_")]
    settings = {name.removeprefix("activation_"): attributes.pop(name) for name in own}
    return OPERATORS[activation](_gemm(*inputs, **attributes), **settings)


def _einsum(a: Any, b: Any, *, equation: str) -> Any:
    """Take the equations that are a product of matrices, each perhaps transposed."""
    terms, _, result = equation.replace(" ", "").replace("...", "*").partition("->")
    left, right = terms.split(",")
    if _varies(b):
        a, b, left, right = b, a, right, left
    shared = set(left) & set(right)
    if len(shared) == 1 and len(set(left)) == len(left) and len(set(right)) == len(right) == 2:
        (summed,) = shared
        if left[0] == summed and a.ndim == len(left) == 2:
            a, left = a.transpose(), left[::-1]
        if right[1] == summed:
            b, right = b.transpose(), right[::-1]
        product = left[:-1] + right[1]
        if left[-1] == summed and "*" not in right and result == product:
            return _matmul(a, b)
        if left[-1] == summed and "*" not in terms and result == product[::-1]:
            return _matmul(a, b).transpose()
    raise UnsupportedModelError(f"{equation!r} is no plain product of matrices")


def _conv(
    x: Signal,
    kernels: Array,
    bias: Any = None,
    *,
    auto_pad: str = "NOTSET",
    dilations: Any = (),
    group: int = 1,
    kernel_shape: Any = (),
    pads: Any = (),
    strides: Any = (),
) -> Signal:
    padded = any(pads) or (auto_pad.startswith("SAME") and max(kernels.shape[2:]) > 1)
    return x.convolve(kernels, bias, not padded and group == 1 and set(dilations) <= {1})


def _batch_normalization(
    x: Signal,
    scale: Array,
    shift: Array,
    mean: Array,
    variance: Array,
    *,
    epsilon: float = 1e-5,
    momentum: float = 0.9,
    spatial: int = 1,
    is_test: int = 1,
    training_mode: int = 0,
) -> Signal:
    _require_inference(training_mode or not is_test)
    return x.normalize(mean, variance, epsilon, scale, shift)


def _dropout(
    x: Any, ratio: Any = None, training_mode: Any = False, *, seed: int = 0, is_test: int = 1
) -> Any:
    _require_inference((training_mode or not is_test) and (ratio is None or ratio != 0))
    return x


def _require_inference(training: Any) -> None:
    if training:
        raise UnsupportedModelError("it is in training mode; export the model for inference")


def _function(name: str | None, on_constants: Operator | None = None) -> Operator:
    """Return an operator of one value, which `spelling` knows by `name` if it does at all."""

    def run(x: Any) -> Any:
        if name and _varies(x):
            return x.apply(name)
        if on_constants and isinstance(x, np.ndarray):
            return on_constants(x)
        raise UnsupportedModelError("it is no part of a dense network")

    return run


def _softmax(x: Signal, axis: int = -1) -> Signal:
    return x.softmax(axis)


def _flat_softmax(x: Signal, axis: int = 1) -> Any:
    """Before opset 13, all axes from `axis` on count as one."""
    return _flatten(x, axis).softmax(1).reshape(x.shape)


def _logarithm_of(softmax: Operator) -> Operator:
    return lambda x, **attributes: softmax(x, **attributes).apply("Log")


def _reduce(
    name: str,
    on_constants: Operator,
    x: Any,
    axes: Any = (),
    *,
    keepdims: int = 1,
    noop_with_empty_axes: int = 0,
) -> Any:
    axes = () if axes is None else _integers(axes)
    if not axes and noop_with_empty_axes:  # a norm still squares, and takes the root
        return OPERATORS["Abs"](x) if name == "ReduceL2" else x
    if not _varies(x):
        return on_constants(x, axes or None, keepdims=bool(keepdims))
    if len(axes) != 1:
        raise UnsupportedModelError("it reduces several axes")
    return x.reduce(name, axes[0], bool(keepdims))


def _norm(x: Array, axes: Any, keepdims: Any) -> Any:
    return np.sqrt(np.sum(x * x, axes, keepdims=keepdims))


def _argmax(x: Signal, axis: int = 0, keepdims: int = 1, select_last_index: int = 0) -> Decision:
    if select_last_index:
        raise UnsupportedModelError("it breaks ties by the last index")
    x.reduce("ArgMax", axis, False)  # refuses any axis but a row's
    return Decision(x.in_order(), np.arange(x.step.width))


def _binarizer(x: Signal, threshold: float = 0.0) -> Decision:
    if threshold != 0.5:
        raise UnsupportedModelError(f"its threshold is {threshold:.7g}, not a classifier's 0.5")
    return Decision(x.in_order(), None)


def _zip_map(x: Signal, classlabels_int64s: Any = (), classlabels_strings: Any = ()) -> Labelled:
    return Labelled(x.in_order(), np.array(classlabels_int64s or classlabels_strings))


def _label_encoder(x: Any, **tables: Any) -> Any:
    if isinstance(x, Decision) and x.labels is not None:
        return Decision(x.scores, _label_encoder(x.labels, **tables))
    if not isinstance(x, np.ndarray):
        raise UnsupportedModelError("it encodes categories")
    parts = {name.partition("_")[0]: table for name, table in tables.items()}
    values = dict(zip(parts["keys"], parts["values"], strict=True))
    return np.array([values[key] for key in x.ravel().tolist()]).reshape(x.shape)


def _scaler(x: Signal, offset: Any = 0.0, scale: Any = 1.0) -> Signal:
    return (x - np.array(offset)) * np.array(scale)


def _layout(move: Operator) -> Operator:
    """Let labels pass: however they are laid out, there is one for each row."""
    return lambda x, *rest, **named: x if isinstance(x, Decision) else move(x, *rest, **named)


OPERATORS: dict[str, Operator] = {
    "Constant": _constant,
    "ConstantOfShape": _constant_of_shape,
    "Identity": lambda x: x,
    "Cast": _cast,
    "CastLike": _cast_like,
    "Shape": _shape,
    "Size": lambda x: np.int64(x.size),
    "Reshape": _layout(_reshape),
    "Flatten": _layout(_flatten),
    "Squeeze": _layout(_squeeze),
    "Unsqueeze": _layout(_unsqueeze),
    "Transpose": lambda x, perm=None: x.transpose(perm),
    "Expand": _expand,
    "Gather": _gather,
    "Slice": _slice,
    "Concat": _concat,
    "Add": _pairwise(operator.add),
    "Sub": _pairwise(operator.sub),
    "Mul": _pairwise(operator.mul),
    "Div": _pairwise(_divide),
    "Pow": _pairwise(_power),
    "Sum": _variadic(operator.add),
    "Max": _variadic(_maximum),
    "Min": _variadic(_minimum),
    "Neg": lambda x: -x,
    "Equal": _pairwise(np.equal),
    "Greater": _comparison(np.greater, True),
    "GreaterOrEqual": _comparison(np.greater_equal, True),
    "Less": _comparison(np.less, False),
    "LessOrEqual": _comparison(np.less_equal, False),
    "Not": _not,
    "Where": _where,
    "MatMul": _matmul,
    "Gemm": _gemm,
    "Einsum": _einsum,
    "Conv": _conv,
    "BatchNormalization": _batch_normalization,
    "Dropout": _dropout,
    "Relu": _function("relu", lambda x: x.clip(0)),
    "Sigmoid": _function("sigmoid", lambda x: 1 / (1 + np.exp(-x))),
    "Tanh": _function("tanh", np.tanh),
    "Softplus": _function("softplus", lambda x: np.logaddexp(x, 0)),
    "Exp": _function("exp", np.exp),
    "Log": _function("Log", np.log),
    "Erf": _function("Erf"),
    "Reciprocal": _function("Reciprocal", np.reciprocal),
    "Sqrt": _function(None, np.sqrt),
    "Abs": _function(None, np.abs),
    "LeakyRelu": lambda x, alpha=0.01: x.leaky(alpha),
    "PRelu": lambda x, slope: x.leaky(slope),
    "Elu": lambda x, alpha=1.0: x.elu(alpha),
    "Celu": lambda x, alpha=1.0: x.elu(alpha),
    "Gelu": lambda x, approximate="none": x.gelu(approximate),
    "Swish": lambda x, alpha=1.0: x * (x * alpha).apply("sigmoid"),
    "Clip": lambda x, min=None, max=None: x.clip(min, max),
    "Softmax": _softmax,
    "LogSoftmax": _logarithm_of(_softmax),
    "ReduceMax": partial(_reduce, "ReduceMax", np.max),
    "ReduceSum": partial(_reduce, "ReduceSum", np.sum),
    "ReduceProd": partial(_reduce, "ReduceProd", np.prod),
    "ReduceL2": partial(_reduce, "ReduceL2", _norm),
    "ArgMax": _argmax,
    "ai.onnx.ml.ArrayFeatureExtractor": _extract,
    "ai.onnx.ml.Binarizer": _binarizer,
    "ai.onnx.ml.LabelEncoder": _label_encoder,
    "ai.onnx.ml.Scaler": _scaler,
    "ai.onnx.ml.ZipMap": _zip_map,
    "com.microsoft.FusedGemm": _fused_gemm,
    "com.microsoft.Gelu": _function("gelu"),
    "com.microsoft.BiasGelu": lambda x, bias: (x + bias).apply("gelu"),
    "com.microsoft.QuickGelu": lambda x, alpha=1.702: OPERATORS["Swish"](x, alpha),
}

# Operators whose meaning changed: the opset that changed it, and what they did before.
_EARLIER: dict[str, tuple[int, Operator]] = {
    "Softmax": (13, _flat_softmax),
    "LogSoftmax": (13, _logarithm_of(_flat_softmax)),
    "BatchNormalization": (7, partial(_batch_normalization, is_test=0)),
    "Dropout": (7, partial(_dropout, is_test=0)),
    "PRelu": (7, lambda x, slope: x.leaky(slope.reshape(-1, *[1] * (x.ndim - 2)))),
}


def find(name: str, opset: int) -> Operator:
    """Return an operator as that opset defines it."""
    if name not in OPERATORS:
        raise UnsupportedModelError("it is no part of a dense network")
    changed, earlier = _EARLIER.get(name, (0, OPERATORS[name]))
    return earlier if opset < changed else OPERATORS[name]
