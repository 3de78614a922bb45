"""Building a network, reading it, running it and copying it."""

import copy
import pickle
import pickletools

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support import assert_same_bits, data, flat, random_network, whole_state

import nnc
from nnc import architecture


def test_properties_and_repr(backend):
    net = nnc.Network([4, 7, 5, 3], activation=["tanh", "gelu"], dropout=0.1, backend=backend)
    assert (net.sizes, net.activation, net.output) == ((4, 7, 5, 3), ("tanh", "gelu"), "linear")
    assert [W.shape for W in net.weights] == [(7, 4), (5, 7), (3, 5)]
    assert (net.dtype, net.backend, net.optimizer) == (np.float32, backend, nnc.Adam())
    assert repr(eval(repr(net), vars(nnc).copy())) == repr(net)


def test_seeds():
    assert_same_bits(*(nnc.Network([5, 4, 3], seed=7, backend=b) for b in ("native", "reference")))
    first, second = nnc.Network([5, 4, 3]), nnc.Network([5, 4, 3])
    assert not np.array_equal(flat(first), flat(second))
    assert_same_bits(first, nnc.Network([5, 4, 3], seed=first.seed))


@pytest.mark.parametrize(("activation", "variance"), [("relu", 2 / 400), ("tanh", 2 / 600)])
def test_first_weights_suit_the_activation(activation, variance):
    net = nnc.Network([400, 200, 1], activation=activation, seed=0)
    assert net.weights[0].var() == pytest.approx(variance, rel=0.02)
    assert abs(net.weights[0].mean()) < 1e-3
    assert not net.biases[0].any()


def test_theta_round_trip(backend):
    net = random_network(backend=backend)
    assert_array_equal(net.theta[1][:, 0], net.biases[1])
    assert_array_equal(net.theta[1][:, 1:], net.weights[1])
    again = nnc.Network.from_theta(net.theta)
    assert_same_bits(net, again)
    assert (again.activation, again.output) == (("sigmoid", "sigmoid"), "sigmoid")
    assert nnc.Network.from_theta(np.ones((2, 4))).sizes == (3, 2)


@pytest.mark.parametrize(
    ("given", "chosen"), [("f2", "f4"), ("f4", "f4"), (">f4", "f4"), ("f8", "f8"), ("i1", "f8")]
)
def test_the_type_follows_the_arrays(given, chosen):
    assert nnc.Network.from_weights([np.ones((2, 3), given)], [np.ones(2, given)]).dtype == chosen


def test_weights_are_copied_in_and_locked_on_the_way_out(backend):
    W, b = np.arange(6.0).reshape(3, 2).T, np.zeros(2)
    net = nnc.Network.from_weights([W], [b], backend=backend)
    W[:] = 0
    snapshot = net.weights[0]
    assert_array_equal(net.predict([1, 1, 1]), [6, 9])
    for array in (snapshot, net.biases[0], net.theta[0]):
        with pytest.raises(ValueError, match="read-only"):
            array[0] = 1
    with pytest.raises(TypeError):
        net.weights[0] = W
    net.set_weights([W], [b + 1])
    assert_array_equal(net.predict([1, 1, 1]), [1, 1])
    assert snapshot.any()


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"sizes": [3]}, "at least the inputs and the outputs"),
        ({"sizes": 3}, "list of layer sizes"),
        ({"sizes": [3, 0, 1]}, "at least 1"),
        ({"sizes": [3, 2.5]}, "integer"),
        ({"sizes": [3, True]}, "integer"),
        ({"sizes": [3, 1], "output": "softmax"}, "softmax of one unit"),
        ({"activation": "softmax"}, "activation must be one of"),
        ({"sizes": [3, 1], "activation": "rleu"}, "activation must be one of"),
        ({"activation": ["relu", "relu"]}, "2 activations for 1 hidden"),
        ({"activation": np.tanh}, "activation must be one of"),
        ({"output": None}, "output must be one of"),
        ({"dtype": "float16"}, "float32 or float64"),
        ({"dtype": "nonsense"}, "float32 or float64"),
        ({"dropout": 1}, "dropout"),
        ({"dropout": float("nan")}, "dropout"),
        ({"seed": -1}, "seed"),
        ({"seed": 0.5}, "seed"),
        ({"backend": "gpu"}, "backend"),
    ],
)
def test_bad_descriptions(keywords, message):
    with pytest.raises(nnc.InputError, match=message):
        nnc.Network(**{"sizes": [3, 4, 2], **keywords})


@pytest.mark.parametrize(
    "sizes",
    [[2**24 + 1, 1], [2**24, 2**24], [2**62, 2**62], np.array([2**16, 2**16], "i4"), [1] * 1026],
    ids=["units", "parameters", "huge", "int32 product", "layers"],
)
def test_sizes_past_the_limits(sizes):
    with pytest.raises(nnc.TooLargeError, match="at most"):
        nnc.Network(sizes)


def test_the_deepest_network_runs(backend):
    ones = [np.ones((1, 1))] * 1024
    net = nnc.Network.from_weights(ones, [np.ones(1)] * 1024, backend=backend)
    assert net.value_and_jacobian([1.0]) == (1025, 1)


def test_sizes_past_the_memory(monkeypatch):
    monkeypatch.setattr(architecture, "memory_limit", lambda: 7e7)
    with pytest.raises(nnc.TooLargeError, match=r"building .* 12\.8 GB"):
        nnc.Network([40_000, 40_000])
    net = nnc.Network([2000, 2000])
    with pytest.raises(nnc.TooLargeError, match="training"):
        net.step(np.zeros(2000), 0)


@pytest.mark.parametrize(
    ("weights", "biases", "message"),
    [
        ([], [], "at least one layer"),
        ([np.ones(3)], [np.ones(1)], r"weights\[0\] must have shape \(fan_out, fan_in\)"),
        ([np.ones((2, 3)), np.ones((1, 3))], [[0, 0], [0]], "layer 1 has 2 units.* take 3"),
        ([np.ones((2, 3))], [np.ones(3)], r"biases\[0\] must have shape \(2,\), not \(3,\)"),
        ([np.ones((2, 3))], [], "biases for 0 layers"),
        ([[[1, np.nan]]], [[0]], r"weights\[0\] at row 0, column 1 is NaN"),
        ([[[1, 1e39]]], [[0]], "too large for float32"),
    ],
)
def test_bad_weights(weights, biases, message):
    with pytest.raises(nnc.InputError, match=message):
        nnc.Network.from_weights(weights, biases, dtype="float32")


def test_bad_weights_change_nothing():
    net = random_network()
    before = whole_state(net)
    with pytest.raises(nnc.InputError):
        net.set_weights([2 * W for W in net.weights], [*net.biases[:2], [np.inf] * 3])
    assert whole_state(net) == before


def test_a_single_row_has_no_axis_of_rows(backend, dtype):
    net, (X, y) = random_network(output="softmax", backend=backend, dtype=dtype), data()
    outputs, jacobian = net.value_and_jacobian(X[3])
    pairs = [
        (net.predict(X[3]), net.predict(X)[3]),
        (outputs, net.predict(X)[3]),
        (jacobian, net.jacobian(X)[3]),
        (net.forward(X[3]).z[2], net.forward(X).z[2][3]),
        (net.forward(X[3]).a[0], X[3].astype(dtype)),
        (net.gradients(X[3], y[3]).deltas[1], net.gradients(X, y).deltas[1][3]),
        (net.backward(X[3], y[3]).inputs, net.backward(X, y).inputs[3]),
    ]
    for alone, in_batch in pairs:
        assert (alone.shape, alone.dtype) == (in_batch.shape, dtype)
        assert_allclose(alone, in_batch, atol=1e-6)
    assert net.classify(X[3]).shape == ()
    assert net.loss(X[3], 2) == net.loss(X[3:4], [2]) == net.loss(X[3], [0, 0, 1])


def test_predict_into_out(backend, tmp_path):
    net, X = random_network((3, 5, 3), backend=backend), data(20, 3)[0].astype("f4")
    expected = net.predict(X)
    mapped = np.memmap(tmp_path / "out", "f4", "w+", shape=(20, 3))
    for out in (np.empty((20, 3), "f4"), np.empty((3, 20), "f4").T, mapped):
        assert net.predict(X, out) is out
        assert_array_equal(out, expected)
    row = np.empty(6, "f4")[::2]
    assert_array_equal(net.predict(X[0].tolist(), out=row), net.predict(X[0]))
    assert_array_equal(net.predict(X, out=X), expected)


@pytest.mark.parametrize(
    ("out", "message"),
    [
        (np.empty((2, 3)), "float32 array, not float64"),
        ([0.0] * 6, "not list"),
        (np.empty((3, 2), "f4"), r"shape \(2, 3\)"),
        (np.broadcast_to(np.float32(0), (2, 3)), "read-only"),
    ],
)
def test_bad_out(out, message, backend):
    with pytest.raises(nnc.InputError, match=message):
        random_network(backend=backend).predict(np.zeros((2, 4)), out)


def test_classify(backend):
    def identity(width, output):
        W, b = np.eye(width), np.zeros(width)
        return nnc.Network.from_weights([W], [b], output=output, backend=backend)

    assert identity(2, "sigmoid").classify([50, 60]) == 1  # both outputs round to 1
    assert identity(2, "gelu").classify([-5, -1]) == 0  # GELU falls here
    with pytest.raises(nnc.InputError, match="single linear output"):
        identity(1, "linear").classify([1])
    X = np.random.default_rng(0).normal(size=(100_000, 3))
    assert_array_equal(identity(3, "softmax").classify(X), X.argmax(axis=1))


@pytest.mark.parametrize("outputs", [1, 3])
def test_classify_gives_the_same_for_one_row_for_few_and_for_many(backend, outputs):
    net = nnc.Network([2, 9, outputs], output="sigmoid", seed=0, backend=backend)
    X = np.random.default_rng(0).normal(size=(140_000, 2))
    many = net.classify(X)
    assert len(set(many[:50])) > 1
    assert_array_equal(net.classify(X[:50]), many[:50], strict=True)
    alone = [net.classify(x) for x in X[:50].tolist()]
    assert alone == list(many[:50])
    assert set(map(type, alone)) == {np.int64}


def test_gradients_without_the_rows_own(backend):
    net, (X, y) = random_network(backend=backend), data()
    lean = net.gradients(X, y, per_row=False)
    assert lean.deltas is lean.inputs is None
    assert_same_bits(lean, net.gradients(X, y))


def test_dropout_acts_only_in_training(backend):
    plain, dropping = (random_network(dropout=p, backend=backend) for p in (0, 0.5))
    X, y = data()
    assert_array_equal(plain.predict(X), dropping.predict(X))
    assert_same_bits(plain.gradients(X, y), dropping.gradients(X, y))
    assert plain.step(X, y) != dropping.step(X, y)


@pytest.mark.parametrize(
    "duplicate",
    [copy.copy, copy.deepcopy, nnc.Network.copy, lambda net: pickle.loads(pickle.dumps(net))],
)
def test_copies_are_independent_and_train_alike(duplicate, backend):
    net, (X, y) = random_network(dropout=0.2, backend=backend), data()
    net.fit(X, y, epochs=2, batch_size=8, optimizer=nnc.Adam(nnc.CosineDecay(0.01, 100)))
    twin, before = duplicate(net), whole_state(net)
    twin.fit(X, y, epochs=2, batch_size=8)
    assert whole_state(net) == before
    net.fit(X, y, epochs=2, batch_size=8)
    assert_same_bits(net, twin)
    assert twin.backend == backend


def test_copy_to_another_type_and_engine():
    net = random_network(backend="native")
    wide = net.copy(dtype="float64", backend="reference")
    assert (wide.dtype, wide.backend) == (np.float64, "reference")
    assert_array_equal(flat(wide), flat(net))
    with pytest.raises(nnc.InputError, match="too large for float32"):
        nnc.Network.from_weights([[[1e39]]], [[0]]).copy(dtype="float32")


def test_a_pickle_holds_only_plain_data(backend):
    net = random_network(backend=backend)
    net.fit(*data(), epochs=1, optimizer=nnc.SGD(nnc.StepDecay(0.1, 0.5, 3), 0.9))
    net.note = "kept"
    stored = pickle.dumps(net)
    texts = {value for _, value, _ in pickletools.genops(stored) if isinstance(value, str)}
    assert {text for text in texts if text.startswith("nnc")} == {"nnc.network"}
    assert (pickle.loads(stored).optimizer, pickle.loads(stored).note) == (net.optimizer, "kept")
