"""`from_onnx`, and what it makes of the shape that a graph declares for its input."""

import math
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

try:
    import onnx
except ImportError as error:
    raise ImportError("from_onnx needs the onnx package: pip install onnx") from error

from nnc.interop.importers.errors import MalformedModelError, UnsupportedModelError
from nnc.interop.importers.onnx_file import Source, read_model
from nnc.interop.importers.onnx_graph import Interpreter, needed_nodes
from nnc.interop.importers.onnx_labels import interpret
from nnc.interop.importers.signal import BATCHES, Signal, Traced, first_that_fits

_Layout = tuple[list[int], int | None]  # an input's shape, and the axis of its rows


def trace_onnx(path: Source) -> Traced:
    """Return what the graph does to a row."""
    model, folder = read_model(path)
    graph, interpreter = model.graph, Interpreter(model, folder)
    inputs = [value for value in graph.input if value.name not in interpreter.constants]
    if not inputs:
        raise MalformedModelError("the graph has no input")
    nodes = needed_nodes(graph.node, [output.name for output in graph.output])
    names = [value.name for value in inputs]

    def trace(shape: list[int], batch_axis: int | None) -> Traced:
        rows = Signal.of_input(shape, batch_axis)
        if len(inputs) == 1:
            return interpret(interpreter.run({names[0]: rows}))
        columns = {
            value.name: rows.pick(partial(np.take, indices=[j] if _rank(value) == 2 else j, axis=1))
            for j, value in enumerate(inputs)
        }
        return interpret(interpreter.run(columns))._replace(names=names)

    if len(inputs) == 1:
        read = (interpreter.constants.get(name) for node in nodes for name in node.input)
        guesses = _layouts(_declared(inputs[0]), [array for array in read if array is not None])
    elif all(_declared(value)[1:] in ([], [1]) for value in inputs):
        guesses = _layouts([_declared(inputs[0])[0], len(inputs)], [])
    else:
        raise UnsupportedModelError(
            f"the graph has {len(inputs)} inputs, {names[0]!r} and {names[1]!r} among them; "
            "a network has one, or one for each column"
        )
    traced = first_that_fits((partial(trace, *each) for each in guess) for guess in guesses)
    types = [output.type.tensor_type.elem_type for output in graph.output]
    scaler = any(node.op_type == "Scaler" for node in nodes)
    return traced._replace(wide=onnx.TensorProto.DOUBLE in types, scaler=scaler)


def _rank(value: onnx.ValueInfoProto) -> int:
    return len(_declared(value))


def _declared(value: onnx.ValueInfoProto) -> list[int]:
    """Return an input's shape, with 0 for a size that is left open."""
    if not value.type.HasField("tensor_type"):
        raise UnsupportedModelError(f"the input {value.name!r} is no tensor")
    if value.type.tensor_type.elem_type == onnx.TensorProto.STRING:
        raise UnsupportedModelError(f"the input {value.name!r} holds text, not numbers")
    if len(sizes := value.type.tensor_type.shape.dim) > 32:
        raise MalformedModelError(f"the input {value.name!r} has {len(sizes)} axes")
    return [max(size.dim_value, 0) for size in sizes] or [0, 0]


def _layouts(declared: list[int], constants: Sequence[Any]) -> Iterator[list[_Layout]]:
    """Yield guesses at where the rows are in an input. Nothing in the file says so."""

    def batches(shape: list[int], axis: int) -> list[_Layout]:
        sizes = [n or 1 for n in shape]
        return [([*sizes[:axis], rows, *sizes[axis + 1 :]], axis) for rows in BATCHES]

    unknown = [axis for axis, n in enumerate(declared) if not n]
    if not unknown:
        if len(declared) > 1 and declared[0] > 1:
            yield batches(declared, 0)
            yield [(declared, 0)]  # the size of the batch is written into a Reshape
        yield [(declared, None)]
        if declared[-1] > 1 and declared[0] > 1:
            yield [(declared, len(declared) - 1)]
        return
    if len(unknown) == 1 or declared[-1]:
        yield batches(declared, unknown[0])
    if unknown == [0] and len(declared) > 1:
        return
    # A row's width is open too, so the first weights must tell it.
    matrices = [array for array in constants if array.ndim > 1 and array.size][:4]
    for width in dict.fromkeys(n for array in matrices for n in array.shape[-2:]):
        shape = declared.copy()
        shape[unknown[-1]] = max(width // math.prod(n or 1 for n in declared[1:]), 1)
        yield batches(shape, unknown[0]) if len(unknown) > 1 else [(shape, None)]
    yield batches(declared, unknown[0])
