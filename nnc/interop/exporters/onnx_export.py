"""`export_onnx`: the encoding, the networks and the labels as one graph."""

from functools import partial, reduce
from typing import Any

import numpy as np

from nnc.engine import Array
from nnc.errors import InputError, TooLargeError
from nnc.interop.exporters.onnx_builder import Graph
from nnc.interop.exporters.onnx_layers import dense_layers
from nnc.interop.exporters.onnx_stage import Columns, first_layers
from nnc.interop.exporters.subject import exportable
from nnc.model import Model
from nnc.network import Network
from nnc.reference.rows import SCALED_LIMIT
from nnc.saving.labels import text_of
from nnc.saving.spellings import likely_spellings
from nnc.storage import FilePath, replacing
from nnc.tables.columns import Column, scaling_of

MAX_WEIGHT_BYTES = 2_000_000_000  # a protocol buffer ends at 2 GiB

_ABOUT = {
    "number": "a number; NaN if missing",
    "boolean": "0 or 1; NaN if missing",
    "date": "seconds since 1970 in UTC; NaN if missing",
    "duration": "seconds; NaN if missing",
    "category": "a category's name; empty if missing",
}


def _category_index(graph: Graph, text: str, column: Column) -> str:
    spellings = likely_spellings(column)
    table = {"keys_strings": [*spellings], "values_int64s": [*spellings.values()]}
    return graph("LabelEncoder", text, domain="ai.onnx.ml", default_int64=-1, **table)


def _scaled(graph: Graph, x: str, centre: Array, scale: Array, soft_clip: Array) -> str:
    """Apply `nnc.engine.Scaling`, in float64."""
    u = graph("Mul", graph("Sub", x, graph.constant(centre)), graph.constant(1 / scale))
    if not (soft_clip > 0).any():
        return u
    limits = np.where(soft_clip > 0, SCALED_LIMIT, np.inf)
    u = graph("Max", graph("Min", u, graph.constant(limits)), graph.constant(-limits))
    ratio = graph("Mul", u, graph.constant(1 / np.where(soft_clip > 0, soft_clip, np.inf)))
    root = graph("Sqrt", graph("Add", graph("Mul", ratio, ratio), graph.constant(1.0)))
    return graph("Div", u, root)


def _read_columns(graph: Graph, model: Model) -> tuple[Columns, str | None]:
    """Declare the inputs. Also return a column that is 0, or NaN in rows that nnc would refuse."""
    given = {}
    for j, column in enumerate(model.columns):
        if column.kind != "ignored":
            name = f"x{j}" if column.name in (None, "") else str(column.name)
            dtype = object if column.categories else np.float64
            given[j] = graph.input(name, dtype, 1, _ABOUT[column.kind])
    if not given:
        raise InputError("this model ignores all its columns, so a graph would have no input")
    measured = [j for j in given if model.columns[j].is_measured]
    indices = {
        j: _category_index(graph, given[j], column)
        for j, column in enumerate(model.columns)
        if column.categories
    }
    if not measured:
        return Columns([], "", "", indices), None
    x, missing = graph.side_by_side([given[j] for j in measured]), ""
    scaling = scaling_of([model.columns[j] for j in measured])
    if model.architecture.inputs is not None:
        missing = graph("IsNaN", x)
        x = graph("Where", missing, graph.constant(scaling.centre), x)
    scaled = graph.cast(_scaled(graph, x, *scaling), model.architecture.dtype)
    zeros = graph("Add", graph("Sub", x, x), graph.cast(graph("Sub", scaled, scaled), np.float64))
    return Columns(measured, scaled, missing, indices), graph.row_sums(zeros)


def _labels(model: Model) -> Array:
    """Return the labels in a type that every runtime has."""
    classes = model.classes
    if classes.dtype.kind in "bf" or (classes.dtype.kind in "iu" and classes.max() < 2**63):
        return classes.astype({"b": np.bool_, "f": np.float64}.get(classes.dtype.kind, np.int64))
    return np.array([*map(text_of, model.target.labels)], object)


def _declare_results(graph: Graph, model: Model, outputs: str) -> None:
    task, count = model.target.task, len(model.target.labels)
    if task == "regression":
        graph.output(outputs, "values", np.float64, model.target.outputs)
        return
    if task != "multiclass":  # as in predict_proba; Min could lose a NaN
        nearly_one = graph.constant(1 - float(np.finfo(model.architecture.dtype).epsneg))
        outputs = graph("Where", graph("Greater", outputs, nearly_one), nearly_one, outputs)
    if task == "multilabel":
        chosen = graph.cast(graph("GreaterOrEqual", outputs, graph.constant(0.5)), np.int64)
        graph.output(chosen, "label", np.int64, count)
    else:
        if task == "binary":
            outputs = graph.side_by_side([graph("Sub", graph.constant(1.0), outputs), outputs])
        else:
            outputs = graph("Div", outputs, graph.row_sums(outputs))
        labels, tie_to_last = _labels(model), int(task == "binary")
        best = graph("ArgMax", outputs, axis=1, keepdims=0, select_last_index=tie_to_last)
        graph.output(graph("Gather", graph.constant(labels), best), "label", labels.dtype)
    graph.output(outputs, "probabilities", np.float64, count)


def _add_model(graph: Graph, model: Model) -> None:
    architecture, members, target = model.architecture, model.members, model.target
    columns, refusals = _read_columns(graph, model)
    results = []
    firsts = first_layers(graph, architecture, members, columns)
    for values, first in zip(members, firsts, strict=True):
        weights, biases = architecture.split(values)
        weights[0], biases[0] = first.weights, first.biases
        result = dense_layers(graph, first.inputs, weights, biases, architecture.activations)
        results.append(graph.cast(result, np.float64))
    total = reduce(partial(graph, "Add"), results)
    outputs = graph("Mul", total, graph.constant(np.array(target.scale) / len(members)))
    outputs = graph("Add", outputs, graph.constant(target.offset, np.float64))
    _declare_results(graph, model, graph("Add", outputs, refusals) if refusals else outputs)


def _add_network(graph: Graph, net: Network) -> None:
    architecture = net.architecture
    weights, biases = architecture.split(net.learner.parameters.values())
    rows = graph.input("input", net.dtype, net.sizes[0])
    outputs = dense_layers(graph, rows, weights, biases, architecture.activations)
    graph.output(outputs, "output", net.dtype, net.sizes[-1])


def write_onnx(model: Any, path: FilePath) -> None:
    """See `nnc.export_onnx`."""
    inner, graph = exportable(model), Graph()
    copies = len(inner.members) if isinstance(inner, Model) else 1
    size = copies * inner.architecture.parameter_count * inner.architecture.dtype.itemsize
    if size > MAX_WEIGHT_BYTES:
        raise TooLargeError(f"the weights take {size:,} bytes; ONNX holds {MAX_WEIGHT_BYTES:,}")
    if isinstance(inner, Model):
        _add_model(graph, inner)
    else:
        _add_network(graph, inner)
    content = graph.model().SerializeToString()
    with replacing(path) as file:
        file.write(content)
