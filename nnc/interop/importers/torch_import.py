"""`from_torch`: runs `forward` on a tensor without values, and records each operator it meets.

That sees what the module does, however it is written, and fails where it would read a value.
"""

import copy
import math
import warnings
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

try:
    import torch
except ImportError as error:
    raise ImportError("from_torch needs PyTorch: pip install torch") from error
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map

from nnc import options
from nnc.errors import InputError, InputTypeError
from nnc.interop.importers.errors import MalformedModelError, UnsupportedModelError
from nnc.interop.importers.signal import BATCHES, Comparison, Signal, Traced, first_that_fits
from nnc.interop.importers.torch_operators import OPERATORS, VIEWS

_READS_VALUES = "it reads the input's values, so what it does may depend on them"
_SHAPE_ONLY = ("empty_like", "zeros_like", "ones_like", "full_like", "new_zeros", "new_ones")


def trace_torch(module: torch.nn.Module, input_shape: Sequence[int] | None) -> Traced:
    """Return what the module does to a row."""
    if not isinstance(module, torch.nn.Module):
        raise InputTypeError(
            f"from_torch takes a torch.nn.Module, not {type(module).__name__}; "
            "load a state_dict into its module first"
        )
    with torch.inference_mode(False), torch.no_grad():
        twin = _copy_for_inference(module)
        tensors = [t for t in (*twin.parameters(), *twin.buffers()) if t.is_floating_point()]
        matrices = [t for t in tensors if t.ndim > 1]
        if input_shape is None:
            shapes = _likely_shapes(matrices)
        else:
            sizes = np.ravel(input_shape).tolist()
            shapes = [tuple(options.whole("a size in input_shape", n) for n in sizes)]
        if not shapes:
            raise UnsupportedModelError(f"{type(module).__name__} has no dense layer")
        recorder = _Recorder(twin, matrices[0].dtype if matrices else torch.float32)
        guesses = ((partial(recorder.trace, (n, *shape)) for n in BATCHES) for shape in shapes)
        return first_that_fits(guesses)


def _copy_for_inference(module: torch.nn.Module) -> torch.nn.Module:
    for tensor in (*module.parameters(), *module.buffers()):
        if torch.nn.parameter.is_lazy(tensor) or tensor.is_meta:
            raise InputError("the module has no weights yet: it is lazy, or on the meta device")
    # Pruning, weight_norm and kept outputs leave tensors with a history, which deepcopy refuses.
    kept = tree_leaves([vars(part) for part in module.modules()])
    memo = {id(t): t.detach().clone() for t in kept if torch.is_tensor(t) and not t.is_leaf}
    try:
        twin = copy.deepcopy(module, memo)
    except Exception as error:
        raise UnsupportedModelError(f"the module cannot be copied: {error}") from error
    twin = getattr(twin, "_orig_mod", twin).cpu()  # what torch.compile wraps
    # torch.export has fixed its modules' mode; if that is training, the operators will show it.
    with suppress(NotImplementedError):
        twin.eval()
    return twin


def _likely_shapes(matrices: Iterable[torch.Tensor]) -> list[tuple[int, ...]]:
    """Return the shapes that the first layer may take. Modules do not say which comes first."""
    shapes = [tuple(matrix.shape) for matrix in matrices if math.prod(matrix.shape)]
    return list(dict.fromkeys([shape[1:] for shape in shapes] + [shape[:1] for shape in shapes]))


class _Placeholder(torch.Tensor):
    """A tensor with a shape and no values, which stands for a signal."""

    value: Signal | Comparison
    writes: list[object]  # shared with its views: an entry for each write into their memory
    seen: int  # how many of those `value` takes into account

    __torch_function__ = torch._C._disabled_torch_function_impl  # type: ignore[assignment]

    @staticmethod
    def __new__(cls: Any, value: Any, dtype: torch.dtype, writes: list[object]) -> Any:
        if isinstance(value, Comparison):
            self = torch.Tensor._make_wrapper_subclass(cls, value.signal.shape, dtype=torch.bool)
        else:
            self = torch.Tensor._make_wrapper_subclass(cls, value.shape, dtype=dtype)
        vars(self).update(value=value, writes=writes, seen=len(writes))
        return self

    @classmethod
    def __torch_dispatch__(cls, *call: Any, **named: Any) -> Any:
        raise UnsupportedModelError("a tensor from inside from_torch has no values")

    def _refuse(self, *args: Any, **named: Any) -> Any:
        raise UnsupportedModelError(f"cannot import the module: {_READS_VALUES}")

    numpy = tolist = __array__ = _refuse

    def __repr__(self) -> str:  # type: ignore[override]
        return f"tensor(..., size={tuple(self.shape)})"


def _unwrap(value: Any) -> Any:
    if isinstance(value, _Placeholder):
        if value.seen != len(value.writes):
            raise UnsupportedModelError("a tensor was changed in place through another view of it")
        return value.value
    if isinstance(value, torch.Tensor):
        if value.is_complex():
            raise UnsupportedModelError("it has complex numbers")
        narrow = value.is_floating_point() and value.element_size() < 4
        return (value.float() if narrow else value).detach().numpy().copy()
    return value


class _Recorder(TorchDispatchMode):
    """Lets operators on constants run, and applies the others to signals."""

    def __init__(self, module: torch.nn.Module, dtype: torch.dtype) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._module, self._dtype = module, dtype
        self._inside: list[str] = []
        self._failure: InputError | None = None
        for name, part in module.named_modules():
            if not isinstance(part, torch.jit.ScriptModule):
                title = type(part).__name__ + (f" (module {name!r})" if name else "")
                part.register_forward_pre_hook(partial(self._enter, title), prepend=True)
                part.register_forward_hook(self._leave)

    def _enter(self, title: str, *call: Any) -> None:
        self._inside.append(title)

    def _leave(self, *call: Any) -> None:
        self._inside.pop()

    def trace(self, shape: tuple[int, ...]) -> Traced:
        """Return what the module does to a batch of that shape."""
        self._inside, self._failure = [type(self._module).__name__], None
        rows = _Placeholder(Signal.of_input(shape), self._dtype, [])
        try:
            with self, warnings.catch_warnings():
                warnings.simplefilter("ignore")
                output = self._module(rows)
        except Exception as error:
            if isinstance(error, InputError):
                raise
            # TorchScript wraps the errors that pass through it.
            raise self._failure or MalformedModelError(
                f"{self._inside[-1]} fails on an input of shape {shape}: {error}. "
                "If the module takes another shape, pass input_shape"
            ) from error
        if self._failure:  # forward caught it, and went a way that it would not go with values
            raise self._failure
        outputs = tree_leaves(output)
        if len(outputs) != 1:
            raise UnsupportedModelError(f"forward has {len(outputs)} outputs; a network has one")
        if not isinstance(signal := _unwrap(outputs[0]), Signal):
            raise UnsupportedModelError("forward returns no tensor that dense layers computed")
        return Traced(signal.in_order(), wide=outputs[0].dtype == torch.float64)

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        try:
            return self._operate(func, args, kwargs or {})
        except (UnsupportedModelError, TypeError, AttributeError) as error:
            name = func.overloadpacket.__name__.strip("_")
            message = f"cannot import {name} in {self._inside[-1]}: {error}"
            self._failure = UnsupportedModelError(message)
            raise self._failure from None
        except MalformedModelError as error:
            raise RuntimeError(str(error)) from None  # as PyTorch would for these shapes

    def _operate(self, func: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        name = func.overloadpacket.__name__
        if torch.Tag.nondeterministic_seeded in func.tags:
            raise UnsupportedModelError("it draws random numbers, as dropout does, even in eval()")
        tensors = [t for t in tree_leaves((args, kwargs)) if isinstance(t, torch.Tensor)]
        if not any(isinstance(tensor, _Placeholder) for tensor in tensors):
            return func(*args, **kwargs)
        first = args[0]
        if name in _SHAPE_ONLY:
            return func(torch.empty(first.shape, dtype=first.dtype), *args[1:], **kwargs)
        if name == "_assert_tensor_metadata":
            return None
        if name in ("_local_scalar_dense", "is_nonzero"):
            raise UnsupportedModelError(_READS_VALUES)
        in_place, name = name.endswith("_"), name.removesuffix("_")
        if func.namespace != "aten" or name not in OPERATORS:
            raise UnsupportedModelError("it is no part of a dense network")
        value = OPERATORS[name](*tree_map(_unwrap, args), **tree_map(_unwrap, kwargs))
        if in_place:
            if not isinstance(first, _Placeholder) or name in VIEWS or value.shape != first.shape:
                raise UnsupportedModelError("it reshapes in place, or writes into a constant")
            first.writes.append(func)
            first.value, first.seen = value, len(first.writes)
            return first
        floats = [t.dtype for t in tensors if t.is_floating_point() and t.ndim]
        dtype = kwargs.get("dtype") or max(floats, key=lambda t: t.itemsize, default=self._dtype)
        result = _Placeholder(value, dtype, first.writes if name in VIEWS else [])
        unused = [torch.empty(0) for _ in func._schema.returns[1:]]  # a batch norm's statistics
        return (result, *unused) if unused else result
