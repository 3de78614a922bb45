"""Graphs as exporters write them agree with ONNX Runtime; all others are refused by name."""

import numpy as np
import pytest
from graphs import CONSTANTS, agrees, graph, hidden, normal, onnx, run

import nnc

W = CONSTANTS["W"]
INTEGERS = {f"i{n}".replace("-", "_"): np.array([n]) for n in (-1, 0, 1, 2, 4)}

SPELLINGS = [
    ("relu", "a = Relu(z)"),
    ("relu", "a = Max(zero, z)"),
    ("relu", "a = Clip(z, zero)"),
    ("relu", "a = LeakyRelu<alpha=0.0>(z)"),
    ("relu", "p = Greater(z, zero); a = Where(p, z, zero)"),
    ("relu", "n = BatchNormalization(z, b, positive, b, positive); a = Relu(n)"),
    ("relu", "r = Relu(z); a = BatchNormalization<epsilon=0.1>(r, b, positive, b, positive)"),
    ("tanh", "t = Tanh(z); d, mask = Dropout(t, half); i = Identity(d); a = Cast<to=1>(i)"),
    ("tanh", "s = Sub(b, z); q = Div(s, positive); t = Tanh(q); p = Mul(b, t); a = Add(half, p)"),
    ("leaky_relu", "a = LeakyRelu(z)"),
    ("leaky_relu", "a = PRelu(z, leak)"),
    ("leaky_relu", "s = Mul(leak, z); a = Max(s, z)"),
    ("leaky_relu", "p = Less(z, zero); n = Not(p); s = Mul(leak, z); a = Where(n, z, s)"),
    ("sigmoid", "n = Neg(z); e = Exp(n); d = Add(one, e); a = Div(one, d)"),
    ("elu", "a = Elu(z)"),
    ("elu", "p=Greater(z,zero); n=Where(p,zero,z); e=Exp(n); f=Sub(e,one); a=Where(p,z,f)"),
    ("softplus", "a = Softplus(z)"),
    ("softplus", "e = Exp(z); s = Add(e, one); a = Log(s)"),
    ("silu", "s = Sigmoid(z); a = Mul(s, z)"),
    ("silu", "u = Mul(z, root2); s = Sigmoid(u); a = Mul(z, s)"),
    ("silu", "n = Neg(z); e = Exp(n); d = Add(one, e); a = Div(z, d)"),
    ("silu", "a = com.microsoft.QuickGelu(z)"),
    ("gelu", "a = com.microsoft.Gelu(z)"),
    ("gelu", "u=Div(z,root2); e=Erf(u); s=Add(e,one); p=Mul(z,s); a=Mul(p,half)"),
    ("gelu", "u=Div(z,root2); e=Erf(u); s=Add(one,e); h=Mul(half,z); a=Mul(h,s)"),
    ("gelu", "n=Neg(z); u=Div(n,root2); e=Erf(u); s=Sub(one,e); h=Mul(s,half); a=Mul(h,z)"),
    ("gelu", "u=Mul(z,b); e=Erf(u); s=Add(e,one); a=Mul(z,s)"),
    ("linear", "a = Identity(z)"),
]


@pytest.mark.parametrize(("name", "spelling"), SPELLINGS)
def test_activations(name, spelling):
    net = agrees(hidden(spelling))
    assert (type(net), net.sizes, net.activation) == (nnc.Network, (4, 5, 3), (name,))


def test_a_spelled_gelu_keeps_the_weights_and_may_come_last():
    body = "z=Gemm(x,W,b); u=Div(z,root2); e=Erf(u); s=Add(e,one); p=Mul(z,s); y=Mul(p,half)"
    net = agrees(graph(body))
    assert (net.sizes, net.output) == ((4, 5), "gelu")
    np.testing.assert_array_equal(net.weights[0], W.T)


GRAPHS = {
    "alpha and beta": ("y = Gemm<alpha=0.5, beta=-2.0, transB=1>(x, T, b)", {"T": W.T}),
    "transA": ("t = Transpose(x); y = Gemm<transA=1>(t, W)", {}),
    "weights on the left": ("z = Gemm<transA=1, transB=1>(W, x); y = Transpose(z)", {}),
    "transposed weights": ("w = Transpose(T); z = MatMul(x, w); y = Add(b, z)", {"T": W.T}),
    "a vector of weights": ("y = MatMul(x, m)", {}),
    "einsum": ('y = Einsum<equation="oi,bi->bo">(T, x)', {"T": W.T}),
    "constant nodes": ("k = Constant<value_floats=[1.0,2.0,3.0,4.0]>(); y = MatMul(x, k)", {}),
    "shape arithmetic": (
        "s = Shape(x); n = Gather(s, first); u = Unsqueeze(n, i0); t = Concat<axis=0>(u, i2, i_1);"
        "r = Reshape(x, t); p = Transpose<perm=[0,2,1]>(r); f = Flatten(p); y = MatMul(f, W)",
        {"first": np.array(0)},
    ),
    "a batch of 1 in a Reshape": (
        "r = Reshape(x, flat); y = MatMul(r, W)",
        {"flat": np.array([1, -1])},
    ),
    "several outputs as a column": (
        "z = MatMul(x, W); y = Reshape(z, flat)",
        {"flat": np.array([-1, 1])},
    ),
    "chosen columns": ("g = Gather<axis=1>(x, k); y = MatMul(g, W)", {"k": np.array([3, 0, 3, 1])}),
    "sliced outputs": ("z = MatMul(x, W); t = Tanh(z); y = Slice(t, i1, i4, i1)", {}),
    "an activation first": ("s = Sub(x, m); r = Relu(s); y = MatMul(r, W)", {}),
    "two activations": ("z = MatMul(x, W); r = Relu(z); y = Tanh(r)", {}),
    "scaled actions": ("z = MatMul(x, W); t = Tanh(z); s = Mul(t, positive); y = Add(s, b)", {}),
    "scaled probabilities": ("z = MatMul(x, W); p = Softmax(z); y = Mul(p, positive)", {}),
    "both probabilities": (
        "z = MatMul(x, w); p = Sigmoid(z); q = Sub(one, p); y = Concat<axis=1>(q, p)",
        {"w": W[:, :1]},
    ),
    "a spelled softmax": (
        "z=MatMul(x,W); t=ReduceMax<axes=[1]>(z); s=Sub(z,t); e=Exp(s); n=ReduceSum(e,i1);"
        "y=Div(e,n)",
        {},
    ),
    "fused": (
        'y = com.microsoft.FusedGemm<activation="LeakyRelu", activation_alpha=0.01>(x, W, b)',
        {},
    ),
    "dead nodes": ("unused = Sin(x); y = MatMul(x, W)", {}),
}


@pytest.mark.parametrize("name", GRAPHS)
def test_graphs(name):
    body, constants = GRAPHS[name]
    agrees(graph(body, **INTEGERS, **constants))


@pytest.mark.parametrize(
    ("declared", "shape", "body"),
    [
        ("[4]", (4,), "y = MatMul(x, W)"),
        ("[4]", (4,), "y = MatMul(T, x)"),
        ("[4,1]", (4, 1), "y = MatMul(T, x)"),
        ("[4,N]", (4, 1), "y = MatMul(T, x)"),
        ("[N,M]", (1, 4), "y = MatMul(x, W)"),
        ("[1,M]", (1, 4), "y = MatMul(x, W)"),
        ("[]", (1, 4), "y = MatMul(x, W)"),
        ("[N,1,4]", (1, 1, 4), "y = MatMul(x, W)"),
        ("[N,T,4]", (1, 1, 4), "y = MatMul(x, W)"),
        ("[N,2,1,2]", (1, 2, 1, 2), "z = Conv(x, K, b); r = Relu(z); y = Conv(r, L)"),
    ],
)
def test_shapes_of_inputs(declared, shape, body):
    kernels = {"K": normal(5, 2, 1, 2), "L": normal(3, 5, 1, 1)}
    agrees(graph(body, x=f"float{declared} x", T=W.T, **kernels), shape)


@pytest.mark.parametrize("rows", [4, 32])
def test_a_fixed_batch(rows):
    model = graph(
        "r = Reshape(x, s); y = MatMul(r, W)", f"float[{rows},2,2] x", s=np.array([rows, 4])
    )
    X = normal(rows, 4)
    np.testing.assert_allclose(nnc.from_onnx(model).predict(X), X @ W, atol=1e-5)


def test_the_axes_of_softmax_follow_the_opset():
    body = "z = MatMul(x, W6); r = Reshape(z, s); y = Softmax<axis=1>(r)"
    constants = {"W6": normal(4, 6), "s": np.array([-1, 2, 3])}
    assert agrees(graph(body, opset=11, **constants)).output == "softmax"
    with pytest.raises(nnc.UnsupportedModelError, match="Softmax"):
        nnc.from_onnx(graph(body, opset=13, **constants))


def test_old_opsets():
    model = hidden("d = Dropout<ratio=0.5>(z); a = Clip<min=0.0>(d)", opset=7)
    for tensor in model.graph.initializer:
        info = onnx.helper.make_tensor_value_info(tensor.name, tensor.data_type, tensor.dims)
        model.graph.input.insert(0, info)
    expected = agrees(model).predict(normal(3, 4))
    body = "p = MatMul(x, W); z = Add<broadcast=1, axis=1>(p, b); d = Dropout<is_test=1>(z);"
    body += "a = Relu<consumed_inputs=[0]>(d); y = Gemm<broadcast=1>(a, V, c)"
    np.testing.assert_array_equal(
        nnc.from_onnx(graph(body, opset=3)).predict(normal(3, 4)), expected
    )


def test_functions_and_their_attributes():
    functions = """<domain: "local", opset_import: ["": 17]> Layer <gain> (i, w, k) => (o)
        { z = Gemm<alpha: float = @gain>(i, w, k)  o = Tanh(z) }"""
    body = "z = local.Layer<gain=0.3>(x, W, b); y = local.Layer(z, V, c)"
    assert agrees(graph(body, functions=functions)).sizes == (4, 5, 3)


@pytest.mark.parametrize(
    ("name", "dtype", "result", "tolerance"),
    [("double", "f8", "float64", 1e-14), ("float16", "f2", "float32", 2e-3)],
)
def test_types(name, dtype, result, tolerance):
    model = hidden("a = Relu(z)", x=f"{name}[N,4] x", y=f"{name} y", dtype=dtype)
    assert agrees(model, X=normal(8, 4).astype(dtype), tolerance=tolerance).dtype == result


def test_a_small_normalisation_folds():
    net = agrees(graph("s = Sub(x, m); q = Div(s, root2); y = Gemm(q, W, b)"))
    assert (type(net), net.sizes) == (nnc.Network, (4, 5))


@pytest.mark.parametrize(("centre", "scale"), [(1.7e9, 100), (1000, 1), (1, 1e-4), (-3e5, -2)])
def test_a_large_centre_stays_accurate(centre, scale):
    centre, scale = np.float32([centre, scale]).astype(float)
    body = "s = Sub(x, centre); q = Div(s, scale); y = Gemm(q, W, b)"
    model = nnc.from_onnx(graph(body, centre=centre, scale=scale))
    u = normal(20, 4).astype(float)
    np.testing.assert_allclose(model.predict(centre + scale * u), u @ W + CONSTANTS["b"], atol=2e-6)


def test_a_large_centre_between_layers_stays_accurate():
    model = hidden("r = Relu(z); a = Sub(r, b)", W=np.round(4 * W), b=1e6 + np.arange(5.0))
    assert agrees(model, X=np.round(3 * normal(8, 4))).activation == ("relu", "linear")


def test_labels_from_logits():
    model = graph("z = MatMul(x, W); y = ArgMax<axis=1, keepdims=0>(z)", y="int64 y")
    X = normal(30, 4)
    np.testing.assert_array_equal(nnc.from_onnx(model).predict(X), run(model, X)[0])


def test_a_norm_over_no_axes_is_the_absolute_value():
    agrees(hidden("k = ReduceL2<noop_with_empty_axes=1>(b); a = Mul(z, k)", opset=18))


def test_labels_that_are_cast_to_text():
    start, X = "z = MatMul(x, W); k = ArgMax<axis=1, keepdims=0>(z);", normal(8, 4)
    model = graph(f"{start} y = Cast<to=8>(k)", y="string y")
    assert nnc.from_onnx(model).predict(X).tolist() == run(model, X)[0].tolist()
    with pytest.raises(nnc.UnsupportedModelError, match="float32 to text"):
        nnc.from_onnx(graph(f"{start} f = Cast<to=1>(k); y = Cast<to=8>(f)", y="string y"))


REFUSALS = [
    ("a = LeakyRelu<alpha=0.2>(z)", "LeakyRelu.*0.2"),
    ("a = LeakyRelu<alpha=0.01001>(z)", "LeakyRelu.*0.01001"),
    ("a = PRelu(z, b)", "PRelu"),
    ("a = Elu<alpha=0.5>(z)", "Elu.*0.5"),
    ('a = Gelu<approximate="tanh">(z)', "Gelu.*tanh"),
    ("a = Selu(z)", "Selu"),
    ("a = ReduceL2<noop_with_empty_axes=1>(z)", "ReduceL2"),
    ("a = Clip(z, zero, one)", "Clip"),
    ("a = Max(z, half)", "Max"),
    ("a = Erf(z)", "Erf"),
    ("a = Softmax(z)", "Softmax"),
    ("a = LogSoftmax(z)", "LogSoftmax"),
    ("a = Softmax<axis=0>(z)", "Softmax.*batch"),
    ("a = LayerNormalization(z, b)", "LayerNormalization"),
    ("a = Div(one, z)", "Reciprocal"),
    ("a = local.Relu(z)", "Relu"),
    ("a = Relu<ceiling=6.0>(z)", "Relu.*ceiling"),
    ("r = Relu(z); a = Add(r, z)", "Add.*skip connection"),
    ("t = Tanh(z); a = Mul(t, z)", "Mul"),
    ("u = Add(z, one); s = Sigmoid(u); a = Mul(z, s)", "Mul"),
    ("u = Div(z, root2); e = Erf(u); s = Add(e, half); a = Mul(z, s)", "Mul"),
    ("p = Greater(z, half); a = Where(p, z, zero)", "Where"),
    ("p = Greater(z, zero); a = Where(p, z, one)", "Where"),
    ("i = Cast<to=7>(z); a = Cast<to=1>(i)", "Cast.*INT64"),
    ("a = Dropout(z, half, yes)", "Dropout.*training"),
    ("a = BatchNormalization<training_mode=1>(z, b, b, b, positive)", "BatchNorm.*training"),
    ("a = Slice(z, i0, i1, i0)", "Slice.*rows"),
    ("s = Shape<end=1>(z); n = Cast<to=1>(s); a = Div(z, n)", "size of the batch"),
    ("t = Transpose(z); s = Shape(z); a = Reshape(t, s)", "Gemm.*rows"),
]


@pytest.mark.parametrize(("spelling", "message"), REFUSALS)
def test_refusals(spelling, message):
    with pytest.raises(nnc.UnsupportedModelError, match=message):
        nnc.from_onnx(hidden(spelling, yes=np.array(True), **INTEGERS))


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (hidden("a = Relu(z)", y="float y, float a"), "extra output 'a'"),
        (graph("y = MatMul(x, W)", "float[N,3,4] x"), "MatMul"),
        (graph("s = Add(x, u); y = MatMul(s, W)", "float[N,4] x, float[N,4] u"), "2 inputs"),
        (graph("y = Conv(x, K)", "float[N,1,4] x", K=normal(2, 1, 3)), "Conv"),
        (graph("y = Relu(x)"), "no dense layer"),
    ],
    ids=range(5),
)
def test_graphs_that_are_no_chain(model, message):
    with pytest.raises(nnc.UnsupportedModelError, match=message):
        nnc.from_onnx(model)


@pytest.mark.parametrize(
    ("name", "shape"),
    [("acasxu_1_1", (1, 1, 1, 5)), ("mnist_256x2", (1, 784, 1)), ("dubinsrejoin", (1, 8))],
)
def test_real_networks(data_dir, name, shape):
    assert isinstance(agrees(data_dir / "onnx" / f"{name}.onnx", shape), nnc.Network)


def test_a_real_classifier(data_dir):
    path, X = data_dir / "onnx/exograsp_skl2onnx.onnx", normal(200, 12)
    model, (labels, probabilities) = nnc.from_onnx(path), run(path, X)
    np.testing.assert_array_equal(model.predict(X), labels)
    expected = [[row[0], row[1]] for row in probabilities]
    np.testing.assert_allclose(model.predict_proba(X), expected, atol=1e-5)
