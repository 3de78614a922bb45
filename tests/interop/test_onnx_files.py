"""External data is read, and damaged files get a `ValueError` that says why."""

import io
import shutil

import numpy as np
import pytest
from graphs import agrees, graph, hidden, normal, onnx

import nnc


@pytest.fixture
def external(tmp_path):
    """The path of a model whose weights are in a file beside it."""
    (tmp_path / "model").mkdir()
    path = tmp_path / "model/net.onnx"
    options = {"save_as_external_data": True, "location": "net.data", "size_threshold": 0}
    onnx.save(hidden("a = Relu(z)"), path, **options)
    return path


def test_paths_bytes_and_open_files(tmp_path):
    model = hidden("a = Relu(z)")
    data, expected = model.SerializeToString(), nnc.from_onnx(model).predict(normal(2, 4))
    (path := tmp_path / "net.json").write_bytes(data)
    for source in (path, str(path), data, io.BytesIO(data)):
        np.testing.assert_array_equal(nnc.from_onnx(source).predict(normal(2, 4)), expected)
    with pytest.raises(FileNotFoundError):
        nnc.from_onnx(tmp_path / "absent.onnx")
    with pytest.raises(nnc.InputTypeError):
        nnc.from_onnx(3)


def test_external_data(external):
    agrees(external)
    with pytest.raises(nnc.MalformedModelError, match="needs the model's path"):
        nnc.from_onnx(external.read_bytes())
    data = external.with_suffix(".data")
    data.write_bytes(data.read_bytes()[:-1])
    with pytest.raises(nnc.MalformedModelError, match="cannot be read"):
        nnc.from_onnx(external)
    data.unlink()
    with pytest.raises(nnc.MalformedModelError, match=r"net\.data"):
        nnc.from_onnx(external)


@pytest.mark.parametrize("way", ["relative", "absolute", "link"])
def test_external_data_stays_in_the_folder(external, tmp_path, way):
    outside = shutil.move(external.with_suffix(".data"), tmp_path / "net.data")
    if way == "link":
        external.with_suffix(".data").symlink_to(outside)
    else:
        model = onnx.load(external, load_external_data=False)
        for tensor in model.graph.initializer:
            tensor.external_data[0].value = "../net.data" if way == "relative" else str(outside)
        external.write_bytes(model.SerializeToString())
    with pytest.raises(nnc.MalformedModelError, match="outside the model's folder"):
        nnc.from_onnx(external)


def test_every_truncation_is_refused():
    model = hidden("a = Relu(z)")
    del model.opset_import[1:]
    data = model.SerializeToString()
    for length in range(len(data)):
        with pytest.raises(nnc.MalformedModelError):
            nnc.from_onnx(data[:length])


def test_damage_raises_only_input_errors():
    data = hidden("n = BatchNormalization(z, b, b, b, positive); a = Elu<alpha=1.0>(n)")
    data, generator, refused = data.SerializeToString(), np.random.default_rng(0), 0
    for position in range(len(data)):
        damaged = bytearray(data)
        damaged[position] ^= 1 << generator.integers(8)
        try:
            nnc.from_onnx(bytes(damaged))
        except nnc.InputError:
            refused += 1
    assert refused > 100


def declaring(*dims):
    model = graph("y = MatMul(x, W)")
    model.graph.initializer[0].dims[:] = dims
    return model


def calling(count, calls):
    header = '<domain: "local", opset_import: ["": 17, "local": 1]>'
    functions = (f"{header} F{n} (i) => (o) {{ {calls.format(n + 1)} }}" for n in range(count))
    last = f"{header} F{count} (i) => (o) {{ o = Identity(i) }}"
    return graph("z = local.F0(x); y = MatMul(z, W)", functions=" ".join([*functions, last]))


DOUBLINGS = " ".join(f"k{n + 1} = Concat<axis=0>(k{n}, k{n})" for n in range(60))
HUGE = np.array([2**20, 2**20])
BAD = {
    "cycle": lambda: graph("a = Add(x, y); y = MatMul(a, W)"),
    "nothing provides": lambda: graph("y = MatMul(x, absent)"),
    "both write": lambda: graph("y = MatMul(x, W); y = Relu(x)"),
    "do not fit": lambda: graph("y = MatMul(x, V)"),
    "cannot be read": lambda: declaring(2**40, 2**40),
    "negative": lambda: declaring(-1, 5),
    "NaN|nan": lambda: graph("y = MatMul(x, W)", W=np.full((4, 5), np.nan)),
    "inf|NaN|nan": lambda: graph("q = Div(x, zero); y = MatMul(q, W)"),
    "1099511627776": lambda: graph("y = MatMul(x, W)", f"float[N,{2**40}] x"),
    "ConstantOfShape": lambda: graph("w = ConstantOfShape(s); y = MatMul(x, w)", s=HUGE),
    "Expand": lambda: graph("w = Expand(one, s); y = MatMul(x, w)", s=HUGE),
    "Concat": lambda: graph(f"{DOUBLINGS} y = MatMul(x, k60)", k0=normal(4)),
    "deep": lambda: calling(1, "o = local.F0(i)"),
    "far more": lambda: calling(30, "t = local.F{0}(i)  o = local.F{0}(t)"),
    "layers of their own": lambda: graph(
        "r = Relu(x); y = MatMul(r, w)", "float[N,9000] x", w=normal(9000, 1)
    ),
}


@pytest.mark.parametrize("message", BAD)
def test_bad_graphs(message):
    with pytest.raises(nnc.InputError, match=message):
        nnc.from_onnx(BAD[message]())
