"""The input stage as ONNX nodes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from nnc.engine import Architecture, Array
from nnc.interop.exporters.onnx_builder import Graph


class Columns(NamedTuple):
    """A table in the graph. Positions are among the model's columns."""

    measured: Sequence[int]  # the positions of the columns of the next two
    scaled: str  # in the network's type, and 0 where missing
    missing: str  # booleans
    indices: dict[int, str]  # each category's, as a column of int64; -1 if there is none


def first_inputs(
    graph: Graph, architecture: Architecture, members: Sequence[Array], columns: Columns
) -> list[tuple[str, Array]]:
    """Return each member's first inputs, and for each input its place among the first weights.

    The inputs are grouped by how they are computed, as it costs nothing to reorder the weights. An
    ignored column is always missing, so it is left out.
    """
    inputs, dtype = architecture.inputs, architecture.dtype
    if inputs is None:
        return [(columns.scaled, np.array(columns.measured))] * len(members)
    starts = np.cumsum([0, *(column.width for column in inputs)])
    pieces, places = [], []
    if columns.measured:
        pieces.append(columns.scaled)
        places += [starts[j] for j in columns.measured]
    if flagged := [i for i, j in enumerate(columns.measured) if inputs[j].flags_missing]:
        flags = graph.cast(columns.missing, dtype)
        pieces.append(graph("Gather", flags, graph.constant(flagged, np.int64), axis=1))
        places += [starts[columns.measured[i]] + 1 for i in flagged]
    for j, index in columns.indices.items():
        every = np.arange(inputs[j].categories, dtype=np.int64)
        pieces.append(graph.cast(graph("Equal", index, graph.constant(every)), dtype))
        places += [*(starts[j] + every)]
    return [(graph.side_by_side(pieces), np.array(places))] * len(members)
