"""The constants of exported C that describe the networks, and the code that runs them."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from nnc.engine import Architecture, Array
from nnc.interop.exporters.c_literals import block, braced, constant, reals

# The portable vectors have 4, 2 or 1 lanes. Rows that are padded to 4 and lie one after another,
# with no panels, suit them all.
_LANES = 4
_MOST_INLINED_LAYERS = 16


class Part(NamedTuple):
    """Some generated C."""

    data: str  # constants, which use no function
    code: str
    stack_values: int  # how many reals it needs on the stack


def _padded(count: int) -> int:
    return -(-count // _LANES) * _LANES


def _is_narrow(outputs: int) -> bool:
    return outputs < _LANES


def _stored(architecture: Architecture, values: Array) -> Array:
    """Return the layers' parameters as csrc/kernels/layer.h lays them out."""
    pieces = []
    for W, b in zip(*architecture.split(values), strict=True):
        padding = (0, _padded(len(b)) - len(b))
        pieces += [W if _is_narrow(len(b)) else np.pad(W.T, ((0, 0), padding)), np.pad(b, padding)]
    return np.concatenate(pieces, axis=None)


def _layers(architecture: Architecture) -> list[str]:
    layers, start = [], 0
    for shape, name in zip(pairwise(architecture.sizes), architecture.activations, strict=True):
        (inputs, outputs), narrow = shape, _is_narrow(shape[1])
        rows, stride = (outputs, inputs) if narrow else (inputs, _padded(outputs))
        biases = start + rows * stride
        layers.append(braced(*shape, f"NNC_{name.upper()}", narrow, stride, "PANEL", start, biases))
        start = biases + _padded(outputs)
    return layers


def _run_layers(count: int) -> str:
    """Return the forward pass. With a call for each layer, the compiler keeps only what it uses."""
    call = f"forward_row(LAYERS, {count}, parameters, input, values, ROOM, false)"
    lines = [f"return (const real *){call};"]
    if count <= _MOST_INLINED_LAYERS:
        places = ["input", *(("values", "values + ROOM")[layer % 2] for layer in range(count))]
        lines = ["vec record = vec_splat(0);"]
        lines += [
            f"record = row_layer(&LAYERS[{layer}], parameters, {source}, false, false, {to}, "
            "record);"
            for layer, (source, to) in enumerate(pairwise(places))
        ]
        lines += [f"return saw_only_finite(record) ? {places[-1]} : NULL;"]
    head = "static const real *run_layers(const real *parameters, const real *input, real *values)"
    return "\n    ".join([head + " {", *lines]) + "\n}\n"


def layers_part(architecture: Architecture, members: Sequence[Array]) -> Part:
    """Return the dense layers, and `run_layers`."""
    stored = [_stored(architecture, values) for values in members]
    room = _padded(max(architecture.sizes[1:]) + 3)  # see forward_row
    rows = ", ".join(block(reals(values)) for values in stored)
    data = (
        f"enum {{ OUTPUTS = {architecture.sizes[-1]}, ROOM = {room} }};\n"
        + constant("nnc_layer", "LAYERS[]", block(_layers(architecture)))
        + constant("real", f"PARAMETERS[{len(stored)}][{stored[0].size}]", braced(rows))
    )
    return Part(data, _run_layers(len(architecture.activations)), 2 * room)
