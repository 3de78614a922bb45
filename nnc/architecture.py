"""Checks a network's description against the limits, and draws its first weights."""

import math
import os
from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import islice
from typing import Any

import numpy as np

from nnc import options, random
from nnc.engine import ACTIVATIONS, Architecture, Array, Input
from nnc.errors import InputError, InputTypeError, TooLargeError

MAX_LAYERS = 1024
MAX_UNITS = 2**24
MAX_PARAMETERS = 2**31 - 1

HIDDEN_ACTIVATIONS = tuple(name for name in ACTIVATIONS if name not in ("softmax", "exp"))
SKLEARN_ACTIVATIONS = {"identity": "linear", "logistic": "sigmoid"}  # its names, where they differ
_RECTIFIERS = ("relu", "leaky_relu", "elu", "gelu", "silu", "softplus")
_DRAWS_AT_ONCE = 2**15
_SURELY_AVAILABLE_BYTES = 2**26
_CGROUPS = "/sys/fs/cgroup"


def describe(
    sizes: Iterable[int],
    activation: str | Sequence[str],
    output: str,
    dtype: Any,
    inputs: tuple[Input, ...] | None = None,
) -> Architecture:
    """Return the architecture, if it makes sense and can be built."""
    checked = _sizes(sizes)
    hidden_layers = len(checked) - 2
    one_for_all = isinstance(activation, str) or not isinstance(activation, Iterable)
    names = [activation] if one_for_all else activation
    hidden = [options.choice("activation", name, HIDDEN_ACTIVATIONS) for name in names]
    if one_for_all:
        hidden *= hidden_layers
    elif len(hidden) != hidden_layers:
        raise InputError(f"got {len(hidden)} activations for {hidden_layers} hidden layers")
    output = options.choice("output", output, ACTIVATIONS)
    if output == "softmax" and checked[-1] == 1:
        raise InputError("a softmax of one unit is always 1; use output='sigmoid', or two units")
    architecture = Architecture(checked, (*hidden, output), _float_type(dtype), inputs)
    if (count := architecture.parameter_count) > MAX_PARAMETERS:
        raise TooLargeError(f"these sizes make {count:,} parameters; at most {MAX_PARAMETERS:,}")
    require_memory(architecture, 2, "building")  # the flat vector, and the engine's copy
    return architecture


def _sizes(sizes: Iterable[int]) -> tuple[int, ...]:
    if isinstance(sizes, (str, bytes)) or not isinstance(sizes, Iterable):
        raise InputTypeError(f"sizes must be a list of layer sizes, not {sizes!r}")
    checked = tuple(options.whole("a layer's size", n) for n in islice(sizes, MAX_LAYERS + 2))
    if len(checked) < 2:
        raise InputError(f"sizes must name at least the inputs and the outputs; got {checked}")
    if len(checked) - 1 > MAX_LAYERS:
        raise TooLargeError(f"a network has at most {MAX_LAYERS:,} layers after its input")
    if max(checked) > MAX_UNITS:
        raise TooLargeError(f"a layer has at most {MAX_UNITS:,} units, not {max(checked):,}")
    return checked


def _float_type(dtype: Any) -> np.dtype[Any]:
    message = f"dtype must be float32 or float64, not {dtype!r}"
    try:
        name = None if dtype is None else np.dtype(dtype).name
    except TypeError:
        raise InputTypeError(message) from None
    if name not in ("float32", "float64"):
        raise InputError(message)
    return np.dtype(np.float32 if name == "float32" else np.float64)


def require_memory(architecture: Architecture, copies: int, purpose: str) -> None:
    """Refuse what the machine cannot hold: an OS that overcommits would kill the process later."""
    needed = copies * architecture.parameter_count * architecture.dtype.itemsize
    if needed > _SURELY_AVAILABLE_BYTES and needed > (limit := memory_limit()):
        raise TooLargeError(
            f"{purpose} a network of {architecture.parameter_count:,} parameters takes "
            f"{needed / 1e9:.1f} GB of memory, but there are only {limit / 1e9:.1f} GB"
        )


def memory_limit() -> float:
    """Return the bytes of physical memory, or the container's limit, where the OS tells them."""
    limit = math.inf
    with suppress(AttributeError, ValueError, OSError):
        limit = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    for name in ("memory.max", "memory/memory.limit_in_bytes"):  # of cgroups 2 and 1
        with suppress(ValueError, OSError), open(f"{_CGROUPS}/{name}", "rb") as file:
            limit = min(limit, int(file.read()))
    return limit


def initial_values(architecture: Architecture, seed: int) -> Array:
    """Return uniform weights and zero biases, as a flat vector.

    The range keeps the signal's variance from layer to layer. A rectifier halves it, so there the
    weights' variance is 2 / fan_in (He); elsewhere it is 2 / (fan_in + fan_out) (Glorot).
    """
    values = np.zeros(architecture.parameter_count, architecture.dtype)
    for layer, weights in enumerate(architecture.split(values)[0]):
        fan_out, fan_in = weights.shape
        rectified = architecture.activations[layer] in _RECTIFIERS
        bound = math.sqrt(6 / (fan_in if rectified else fan_in + fan_out))
        key, flat = random.stream(seed, random.Purpose.WEIGHTS, layer), weights.reshape(-1)
        for start in range(0, flat.size, _DRAWS_AT_ONCE):
            stop = min(start + _DRAWS_AT_ONCE, flat.size)
            flat[start:stop] = (2 * random.uniform(key, np.arange(start, stop)) - 1) * bound
    return values
