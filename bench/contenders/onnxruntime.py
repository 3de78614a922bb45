"""ONNX Runtime, with and without bound inputs and outputs."""

import os
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import onnxruntime  # type: ignore[import-untyped]
from onnx import helper, numpy_helper

from bench.cases import Array, Problem
from bench.contenders import Entry

OPERATORS = {"linear": "Identity", "leaky_relu": "LeakyRelu"}  # the others are capitalised


def _graph(problem: Problem) -> bytes:
    case, nodes, constants = problem.case, [], []
    names = [case.activation] * (len(problem.layers) - 1) + [case.output]
    for i, ((W, b), name) in enumerate(zip(problem.layers, names, strict=True)):
        a, z, following = f"a{i}", f"z{i}", f"a{i + 1}"
        constants += [numpy_helper.from_array(W.T, f"W{i}"), numpy_helper.from_array(b, f"b{i}")]
        nodes.append(helper.make_node("Gemm", [a, f"W{i}", f"b{i}"], [z]))
        if name == "silu":
            nodes.append(helper.make_node("Sigmoid", [z], [f"gate{i}"]))
            nodes.append(helper.make_node("Mul", [z, f"gate{i}"], [following]))
        else:
            nodes.append(helper.make_node(OPERATORS.get(name, name.title()), [z], [following]))
    element = helper.np_dtype_to_tensor_dtype(np.dtype(case.dtype))
    first, last = (
        helper.make_tensor_value_info(f"a{i}", element, (case.rows, case.sizes[i]))
        for i in (0, len(names))
    )
    graph = helper.make_graph(nodes, "network", [first], [last], constants)
    model = helper.make_model_gen_version(graph, opset_imports=[helper.make_opsetid("", 20)])
    return bytes(model.SerializeToString())


def predict(problem: Problem) -> Iterator[Entry]:
    case, settings = problem.case, onnxruntime.SessionOptions()
    settings.intra_op_num_threads = len(os.sched_getaffinity(0))
    settings.add_session_config_entry("session.set_denormal_as_zero", "1")
    session = onnxruntime.InferenceSession(_graph(problem), settings, ["CPUExecutionProvider"])
    names = [session.get_outputs()[0].name]

    def feed(X: Array) -> dict[str, Array]:
        return {"a0": np.ascontiguousarray(X, case.dtype)}

    yield Entry(partial(session.run, names), feed, lambda outputs: outputs[0])
    if case.kept:
        return

    binding, out = session.io_binding(), np.empty((case.rows, case.sizes[-1]), case.dtype)
    binding.bind_output(names[0], "cpu", 0, out.dtype, out.shape, out.ctypes.data)

    def bind(X: Array) -> Any:
        binding.bind_cpu_input("a0", feed(X)["a0"])
        return binding

    yield Entry(session.run_with_iobinding, bind, lambda _: out)
