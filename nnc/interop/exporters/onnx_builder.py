"""An ONNX graph in the making."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from nnc.backend import __version__

_OPSETS = {"": 17, "ai.onnx.ml": 3}
_IR_VERSION = 8  # of the release that brought those


def _element_type(dtype: Any) -> int:
    return int(helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))


class Graph:
    """Nodes, and the names of the values between them. Every input and output has a row axis."""

    def __init__(self) -> None:
        self._graph = onnx.GraphProto(name="nnc")
        self._taken: set[str] = set()

    def _new_name(self, wanted: str) -> str:
        while wanted in self._taken:
            wanted += "_"
        self._taken.add(wanted)
        return wanted

    def input(self, name: str, dtype: Any, width: int, about: str = "") -> str:
        """Declare an input. Those declared first are sure to get the names that they ask for."""
        name, shape = self._new_name(name), ("rows", width)
        self._graph.input.append(
            helper.make_tensor_value_info(name, _element_type(dtype), shape, about)
        )
        return name

    def output(self, value: str, name: str, dtype: Any, *shape: int) -> None:
        """Declare an output."""
        name = self._new_name(name)
        self._graph.node.append(helper.make_node("Identity", [value], [name]))
        self._graph.output.append(
            helper.make_tensor_value_info(name, _element_type(dtype), ["rows", *shape])
        )

    def constant(self, values: Any, dtype: Any = None) -> str:
        """Return the name of a new constant."""
        name = self._new_name(f"constant_{len(self._graph.initializer)}")
        self._graph.initializer.append(numpy_helper.from_array(np.asarray(values, dtype), name))
        return name

    def __call__(self, operator: str, *inputs: str, **attributes: Any) -> str:
        """Add a node, and return the name of its result."""
        name = self._new_name(f"{operator}_{len(self._graph.node)}")
        self._graph.node.append(helper.make_node(operator, inputs, [name], name, **attributes))
        return name

    def cast(self, value: str, dtype: Any) -> str:
        """Convert a value to a NumPy type."""
        return self("Cast", value, to=_element_type(dtype))

    def side_by_side(self, values: Sequence[str]) -> str:
        """Join matrices that have the same rows."""
        return values[0] if len(values) == 1 else self("Concat", *values, axis=1)

    def row_sums(self, value: str) -> str:
        """Return a column of a matrix's sums."""
        return self("ReduceSum", value, self.constant([1], np.int64))

    def model(self) -> onnx.ModelProto:
        """Return the finished model."""
        domains = sorted({node.domain for node in self._graph.node})
        return helper.make_model(
            self._graph,
            opset_imports=[helper.make_opsetid(domain, _OPSETS[domain]) for domain in domains],
            ir_version=_IR_VERSION,
            producer_name="nnc",
            producer_version=__version__,
        )
