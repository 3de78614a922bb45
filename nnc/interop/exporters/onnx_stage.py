"""The input stage as ONNX nodes."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from nnc.engine import MIXTURES, WAVE_GAIN, Architecture, Array, Input
from nnc.interop.exporters.onnx_builder import Graph
from nnc.reference import input_stage


class Columns(NamedTuple):
    """A table in the graph. Positions are among the model's columns."""

    measured: Sequence[int]  # the positions of the columns of the next two
    scaled: str  # in the network's type, and 0 where missing
    missing: str  # booleans
    indices: dict[int, str]  # each category's, as a column of int64; -1 if there is none


class FirstLayer(NamedTuple):
    """A member's first inputs, with the weights and biases that take them."""

    inputs: str
    weights: Array
    biases: Array


def _some(graph: Graph, matrix: str, columns: Sequence[int]) -> str:
    return graph("Gather", matrix, graph.constant(columns, np.int64), axis=1)


def _shared_inputs(
    graph: Graph, inputs: Sequence[Input], starts: Array, columns: Columns, dtype: np.dtype[Any]
) -> tuple[list[str], list[int]]:
    """Return the inputs that learn nothing, in groups, and the place of each in a[0]."""
    groups = [columns.scaled] if columns.measured else []
    places = [starts[j] for j in columns.measured]
    if flagged := [i for i, j in enumerate(columns.measured) if inputs[j].flags_missing]:
        groups.append(_some(graph, graph.cast(columns.missing, dtype), flagged))
        places += [starts[columns.measured[i] + 1] - 1 for i in flagged]
    for j, index in columns.indices.items():
        every = np.arange(inputs[j].categories, dtype=np.int64)
        groups.append(graph.cast(graph("Equal", index, graph.constant(every)), dtype))
        places += [*(starts[j] + every)]
    return groups, places


def _mixtures(graph: Graph, x: str, learned: Array) -> str:
    """Embed the columns of x, all at once: (rows, columns) to (rows, columns · MIXTURES)."""
    x = graph("Unsqueeze", graph("Transpose", x), graph.constant([2], np.int64))
    turns = graph("Mul", x, graph.constant(WAVE_GAIN * learned[:, :1]))
    turns = graph("Add", turns, graph.constant(learned[:, 1:2]))
    part = graph("Sub", turns, graph("Round", turns))
    heights = graph("Cos", graph("Mul", part, graph.constant(2 * np.pi, learned.dtype)))
    mixed = graph("MatMul", heights, graph.constant(learned[:, 2:].transpose(0, 2, 1)))
    return graph("Flatten", graph("Transpose", mixed, perm=[1, 0, 2]))


def first_layers(
    graph: Graph, architecture: Architecture, members: Sequence[Array], columns: Columns
) -> Iterator[FirstLayer]:
    """Yield each member's first layer.

    The inputs are grouped by how they are computed, as it costs nothing to reorder the weights. An
    ignored column is always missing, so what it gives goes into the biases.
    """
    inputs = architecture.inputs or (Input(),) * architecture.columns
    starts = np.cumsum([0, *(column.width for column in inputs)])
    groups, places = _shared_inputs(graph, inputs, starts, columns, architecture.dtype)
    among_measured = [i for i, j in enumerate(columns.measured) if inputs[j].embedded]
    embedded = [columns.measured[i] for i in among_measured]
    ranks = np.cumsum([column.embedded for column in inputs])[embedded] - 1
    places += [starts[j] + 1 + k for j in embedded for k in range(MIXTURES)]
    left_out = np.setdiff1d(np.arange(starts[-1]), places)
    x = _some(graph, columns.scaled, among_measured) if embedded else ""
    for values in members:
        learned, (W, *_), (b, *_) = architecture.embeddings(values), *architecture.split(values)
        own = [_mixtures(graph, x, learned[ranks])] if embedded else []
        if left_out.size:
            gaps = np.full((1, len(inputs)), np.nan, architecture.dtype)
            b = b + W[:, left_out] @ input_stage.forward(inputs, learned, gaps)[0, left_out]
        yield FirstLayer(graph.side_by_side(groups + own), W[:, places], b)
