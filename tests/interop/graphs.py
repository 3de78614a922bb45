"""ONNX graphs written as text, and their comparison with ONNX Runtime."""

import numpy as np
import pytest

import nnc

onnx = pytest.importorskip("onnx", reason="onnx is not installed")
ort = pytest.importorskip("onnxruntime", reason="ONNX Runtime is not installed")


def normal(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).normal(size=shape).astype(np.float32)


CONSTANTS = {
    "W": normal(4, 5),
    "b": normal(5),
    "V": normal(5, 3) / 2,
    "c": normal(3),
    "m": normal(4),
    "positive": 0.5 + normal(5, seed=1) ** 2,
    "zero": 0,
    "half": 0.5,
    "one": 1,
    "leak": 0.01,
    "root2": 2**0.5,
}


def graph(body, x="float[N,4] x", y="float y", opset=17, functions="", dtype="f4", **constants):
    """Return a model. Its constants are floats of `dtype`, but for arrays of other kinds."""
    model = onnx.parser.parse_model(
        f'<ir_version: 10, opset_import: ["": {opset}, "ai.onnx.ml": 1, "com.microsoft": 1,'
        f' "local": 1]> g ({x}) => ({y}) {{ {body.replace(";", " ")} }} {functions}'
    )
    for output in model.graph.output:
        output.type.tensor_type.ClearField("shape")
    used = {name for node in model.graph.node for name in node.input}
    for name, value in (CONSTANTS | constants).items():
        if name in used:
            kept = isinstance(value, np.ndarray) and value.dtype.kind != "f"
            array = value if kept else np.asarray(value, dtype)
            model.graph.initializer.append(onnx.numpy_helper.from_array(array, name))
    return model


def hidden(activation, **options):
    """Return a network whose hidden layer makes `a` of `z`."""
    return graph(f"z = Gemm(x, W, b); {activation}; y = Gemm(a, V, c)", **options)


def run(model, feed):
    options = ort.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 4, 1
    source = model.SerializeToString() if isinstance(model, onnx.ModelProto) else model
    session = ort.InferenceSession(source, options)
    return session.run(
        None, feed if isinstance(feed, dict) else {session.get_inputs()[0].name: feed}
    )


def agrees(model, shape=(1, 4), X=None, tolerance=1e-5):
    """Import a model, compare it with ONNX Runtime row by row, and return it."""
    imported = nnc.from_onnx(model)
    X = 2 * normal(8, int(np.prod(shape))) if X is None else X
    expected = np.array([run(model, row.reshape(shape))[0].ravel() for row in X], np.float64)
    found = imported.predict(X).reshape(expected.shape)
    np.testing.assert_allclose(found, expected, rtol=0, atol=tolerance * abs(expected).max())
    return imported
