"""Runs the nodes that a graph's outputs need, with its functions and its settled `If`s."""

from collections import ChainMap
from collections.abc import Iterable, Iterator, Mapping, Sequence
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import onnx

from nnc.errors import InputError, TooLargeError
from nnc.interop.importers import onnx_operators
from nnc.interop.importers.errors import MalformedModelError, UnsupportedModelError
from nnc.interop.importers.onnx_file import read_attribute, read_tensor
from nnc.interop.importers.signal import Signal

_MOST_NODES = 30_000  # the deepest network, with each layer spelled at length
_DEEPEST_CALL = 32
_SPARE_BYTES = 2**28


class _Scope(NamedTuple):
    values: ChainMap[str, Any]
    opset: int
    attributes: Mapping[str, Any]  # of the function that is being run
    depth: int


def _opset(imports: Iterable[onnx.OperatorSetIdProto], default: int) -> int:
    return next((entry.version for entry in imports if entry.domain in ("", "ai.onnx")), default)


def _reads(node: onnx.NodeProto) -> Iterator[str]:
    """Yield the names that a node reads, also from inside its branches."""
    yield from filter(None, node.input)
    for attribute in node.attribute:
        yield from (output.name for output in attribute.g.output)
        for inner in attribute.g.node:
            yield from _reads(inner)


def needed_nodes(nodes: Sequence[onnx.NodeProto], outputs: Iterable[str]) -> list[onnx.NodeProto]:
    """Return the nodes that the outputs depend on, each after those that it reads."""
    if len(nodes) > _MOST_NODES:
        raise TooLargeError(f"the graph has {len(nodes):,} nodes; at most {_MOST_NODES:,}")
    makers: dict[str, int] = {}
    for position, node in enumerate(nodes):
        for name in filter(None, node.output):
            if makers.setdefault(name, position) != position:
                raise MalformedModelError(f"two nodes of the graph both write {name!r}")
    needs: dict[int, list[int]] = {}
    waiting = [makers[name] for name in outputs if name in makers]
    while waiting:
        if (position := waiting.pop()) not in needs:
            needs[position] = [makers[name] for name in _reads(nodes[position]) if name in makers]
            waiting += needs[position]
    try:
        return [nodes[position] for position in TopologicalSorter(needs).static_order()]
    except CycleError as error:
        node = nodes[error.args[1][0]]
        raise MalformedModelError(f"the graph has a cycle through {_title(node)}") from None


def _title(node: onnx.NodeProto) -> str:
    return f"{node.op_type} (node {node.name or next(iter(node.output), '')!r})"


class Interpreter:
    """Runs one model, with a bound on the work that a small file can ask for."""

    def __init__(self, model: onnx.ModelProto, folder: Path | None) -> None:
        self._model, self._folder = model, folder
        self._functions = {(f.domain, f.name, f.overload): f for f in model.functions}
        self.constants = self._initializers(model.graph)
        self._stored = model.ByteSize() + sum(array.nbytes for array in self.constants.values())
        self._nodes_left = self._bytes_left = 0

    def run(self, inputs: dict[str, Signal]) -> dict[str, Any]:
        """Return the graph's outputs by name."""
        self._nodes_left, self._bytes_left = _MOST_NODES, _SPARE_BYTES + 16 * self._stored
        graph, values = self._model.graph, ChainMap[str, Any]({}, inputs, self.constants)
        names = [output.name for output in graph.output]
        scope = _Scope(values, _opset(self._model.opset_import, 1), {}, 0)
        return dict(zip(names, self._body(graph.node, names, scope), strict=True))

    def _initializers(self, graph: onnx.GraphProto) -> dict[str, Any]:
        if graph.sparse_initializer:
            raise UnsupportedModelError("the graph has sparse initializers")
        return {tensor.name: read_tensor(tensor, self._folder) for tensor in graph.initializer}

    def _body(
        self, nodes: Sequence[onnx.NodeProto], outputs: Sequence[str], scope: _Scope
    ) -> list[Any]:
        if scope.depth > _DEEPEST_CALL:
            raise TooLargeError(f"functions call each other more than {_DEEPEST_CALL} deep")
        self._spend(len(nodes) + 1, 0)
        for node in needed_nodes(nodes, outputs):
            try:
                results = self._node(node, scope)
            except InputError as error:
                raise type(error)(f"cannot import {_title(node)}: {error}") from None
            except (ValueError, LookupError, ArithmeticError) as error:
                raise MalformedModelError(f"{_title(node)} does not run: {error}") from error
            except (TypeError, AttributeError) as error:
                raise UnsupportedModelError(
                    f"cannot import {_title(node)} with these inputs and attributes: {error}"
                ) from error
            scope.values.update(zip(node.output, results, strict=False))
        return [_look_up(name, scope) for name in outputs]

    def _spend(self, nodes: int, size: int) -> None:
        self._nodes_left -= nodes
        self._bytes_left -= size
        if min(self._nodes_left, self._bytes_left) < 0:
            raise TooLargeError("the graph computes far more than a dense network of its size")

    def _attributes(self, given: Iterable[onnx.AttributeProto], scope: _Scope) -> dict[str, Any]:
        found = {}
        for attribute in given:
            if not attribute.ref_attr_name:
                found[attribute.name] = read_attribute(attribute, self._folder)
            elif attribute.ref_attr_name in scope.attributes:
                found[attribute.name] = scope.attributes[attribute.ref_attr_name]
        found.pop("consumed_inputs", None)  # a hint about memory, before opset 6
        return found

    def _node(self, node: onnx.NodeProto, scope: _Scope) -> list[Any]:
        inputs = [_look_up(name, scope) if name else None for name in node.input]
        attributes = self._attributes(node.attribute, scope)
        if function := self._functions.get((node.domain, node.op_type, node.overload)):
            values = dict.fromkeys(function.input) | dict(zip(function.input, inputs, strict=False))
            attributes = self._attributes(function.attribute_proto, scope) | attributes
            opset = _opset(function.opset_import, scope.opset)
            inner = _Scope(ChainMap(values), opset, attributes, scope.depth + 1)
            return self._body(function.node, function.output, inner)
        name = node.op_type if node.domain in ("", "ai.onnx") else f"{node.domain}.{node.op_type}"
        if name == "If":
            if not isinstance(inputs[0], np.ndarray):
                raise UnsupportedModelError("its condition depends on the input")
            branch = attributes["then_branch" if inputs[0].item() else "else_branch"]
            known = scope.values.new_child(self._initializers(branch))
            inner = scope._replace(values=known, depth=scope.depth + 1)
            return self._body(branch.node, [output.name for output in branch.output], inner)
        if name == "BatchNormalization" and any(node.output[1:]):
            attributes["training_mode"] = 1  # how opsets 7 to 13 say so
        result = onnx_operators.find(name, scope.opset)(*inputs, **attributes)
        result = np.asarray(result) if isinstance(result, np.generic) else result
        self._spend(0, getattr(getattr(result, "cells", result), "nbytes", 0))
        return [result]


def _look_up(name: str, scope: _Scope) -> Any:
    if name not in scope.values:
        raise MalformedModelError(f"the graph reads {name!r}, which nothing provides")
    return scope.values[name]
