"""Arrays as users really have them give the clean result; bad ones an error that says where."""

import tracemalloc
from decimal import Decimal

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from support import assert_same_bits, data, flat, random_network, whole_state

import nnc


def unaligned(array):
    moved = np.zeros(array.nbytes + 1, np.uint8)[1:].view(array.dtype).reshape(array.shape)
    moved[...] = array
    return moved


def mapped(array, path):
    np.save(path, array)
    return np.load(path, mmap_mode="r")


FORMS = {
    "read-only": lambda a: np.broadcast_to(a, a.shape),
    "strided": lambda a: np.repeat(np.repeat(a, 2, 0), 3, -1)[::2, ::3] if a.ndim > 1 else a,
    "reversed": lambda a: np.flip(np.flip(a).copy()),
    "fortran": np.asfortranarray,
    "unaligned": unaligned,
    "nested lists": lambda a: a.tolist(),
    "unmasked": np.ma.array,
    "decimals": np.frompyfunc(Decimal, 1, 1),
    **{
        code: lambda a, code=code: a.astype(code)
        for code in ("?", "i1", "u1", ">i2", "u4", "i8", "f2", ">f2", "f4", ">f4", ">f8", "g")
    },
}


@pytest.mark.parametrize("form", [*FORMS, "mapped"])
def test_any_form_gives_the_same_bits(form, backend, dtype, tmp_path):
    generator = np.random.default_rng(0)
    X, y, labels, w = (
        generator.integers(0, 2, shape).astype(float) for shape in ((37, 4), (37, 3), 37, 37)
    )
    names = (tmp_path / f"{i}.npy" for i in range(4))
    convert = FORMS.get(form, lambda array: mapped(array, next(names)))
    clean, other = (random_network(backend=backend, dtype=dtype) for _ in range(2))

    def results(net, X, y, labels, w):
        net.fit(X, y, epochs=2, batch_size=8, sample_weight=w)
        net.step(X, labels)
        gradients = flat(net.gradients(X, y, sample_weight=w))
        return net.predict(X), net.predict(X[5]), net.classify(X), net.jacobian(X), gradients

    found = results(other, *map(convert, (X, y, labels, w)))
    for result, expected in zip(found, results(clean, X, y, labels, w), strict=True):
        assert_array_equal(result, expected, strict=True)


@pytest.mark.parametrize("columns", [1, 7, 8, 11, 16, 17])
def test_many_short_rows_of_another_type(columns, dtype):
    X = np.random.default_rng(0).integers(0, 256, (1500, columns), np.uint8)
    net = nnc.Network([columns, 20, 3], dtype=dtype, seed=0)
    expected = net.predict(X.astype(dtype))
    assert_array_equal(net.predict(X), expected, strict=True)
    assert_array_equal(net.predict(np.repeat(X, 2, axis=1)[:, ::2]), expected, strict=True)


@pytest.mark.parametrize("kind", [sparse.csr_matrix, sparse.csc_array, sparse.coo_array])
def test_sparse_rows(kind, backend):
    X, y = data()
    X[np.abs(X) < 0.8] = 0
    dense, other = (random_network(backend=backend) for _ in range(2))
    dense.fit(X, y, epochs=2, batch_size=8)
    other.fit(kind(X), y, epochs=2, batch_size=8)
    assert_same_bits(dense, other)
    assert_array_equal(other.predict(kind(X)), dense.predict(X))
    assert_array_equal(other.classify(kind(X)), dense.classify(X))
    X[41, 2] = np.nan
    with pytest.raises(nnc.InputError, match="row 41, column 2"):
        other.predict(kind(X))


def test_sparse_duplicates_are_summed_in_a_copy(backend):
    twice = sparse.csr_array(([1.0, 2.0], [1, 1], [0, 2]), shape=(1, 4))
    net = random_network(backend=backend)
    assert_array_equal(net.predict(twice), net.predict([[0, 3, 0, 0]]))
    assert twice.nnz == 2


CALLS = {
    "predict": lambda net, X, y: net.predict(X),
    "predict out": lambda net, X, y: net.predict(X, np.empty((len(X), 3), net.dtype)),
    "classify": lambda net, X, y: net.classify(X),
    "forward": lambda net, X, y: net.forward(X),
    "jacobian": lambda net, X, y: net.jacobian(X),
    "loss": lambda net, X, y: net.loss(X, y),
    "gradients": lambda net, X, y: net.gradients(X, y),
    "backward": lambda net, X, y: net.backward(X, y),
    "step": lambda net, X, y: net.step(X, y, optimizer=nnc.SGD(0.1)),
    "fit": lambda net, X, y: net.fit(X, y, batch_size=8, optimizer=nnc.Adam(0.1)),
    "fit by SGD": lambda net, X, y: net.fit(X, y, optimizer=nnc.SGD(0.1)),
    "fit by L-BFGS": lambda net, X, y: net.fit(X, y, optimizer=nnc.LBFGS()),
    "fit of no epochs": lambda net, X, y: net.fit(X, y, epochs=0),
    "fit of one row": lambda net, X, y: net.fit(X, y, sample_weight=np.arange(len(X)) == 0),
    "validation": lambda net, X, y: net.fit(*data(), validation_data=(X, y)),
}
every_call = pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)


@pytest.fixture
def trained(backend):
    """A ReLU network with moments, which must come through the test unchanged."""
    net = random_network(backend=backend)
    net.fit(*data(), epochs=1)
    before = whole_state(net)
    yield net
    assert whole_state(net) == before


@every_call
@pytest.mark.parametrize("rows", [9, 200])
@pytest.mark.parametrize(
    ("value", "words"),
    [(np.nan, "NaN"), (-np.inf, "-inf"), (1e39, "1e.39, too large"), (np.ma.masked, "masked")],
)
def test_a_bad_input_is_named(trained, call, rows, value, words):
    X, y = data(rows)
    X = np.ma.array(X) if value is np.ma.masked else X
    X[7, 2] = value
    with pytest.raises(nnc.InputError, match=f"X at row 7, column 2 is {words}"):
        call(trained, X, y)


def test_a_late_bad_row_undoes_the_chunks_before_it(trained, monkeypatch):
    monkeypatch.setattr("nnc.training._CHUNK_SECONDS", 0.0)
    X, y = data(500)
    X[499, 0] = np.nan
    with pytest.raises(nnc.InputError, match="row 499, column 0"):
        trained.fit(X, y, batch_size=8, shuffle=False, callback=pytest.fail)


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize("weight", [0.0, -1.0])
def test_a_relu_hides_no_bad_input(value, weight, backend):
    weights, biases = [[[weight]], [[1.0]]], [[0.0], [0.0]]
    net = nnc.Network.from_weights(weights, biases, output="sigmoid", backend=backend)
    with pytest.raises(nnc.InputError, match="row 0, column 0"):
        net.classify([value])


def test_a_bad_value_in_a_later_block(backend):
    X = np.zeros((100_000, 4), "f2")
    X[99_999, 3] = np.inf
    with pytest.raises(nnc.InputError, match="row 99999, column 3 is inf"):
        random_network(backend=backend).classify(X)


@pytest.mark.parametrize(
    ("X", "error", "message"),
    [
        ([[1, 2, 3, 4], [1, None, 3, 4]], TypeError, "row 1, column 1 is None"),
        ([1, 2, {}, 4], TypeError, "row 0, column 2 is {}"),
        (np.array([[1, 2, "3", 4]], object), TypeError, "column 2 is '3'"),
        ([[1, 2, 3, 10**400]], ValueError, "column 3 is too large"),
        ([np.ma.array([1, 2, 3, 4], mask=[0, 1, 0, 0])], ValueError, "row 0, column 1 is masked"),
        ([[1, 2, 3, 4], [1, 2]], ValueError, "rectangular"),
        ([["a"] * 4], TypeError, "real numbers"),
        (np.ones((1, 4), complex), TypeError, "complex"),
        (np.ones((1, 4), "M8[s]"), TypeError, "datetime"),
        (None, TypeError, "NoneType"),
        (3.0, ValueError, r"shape \(rows, 4\)"),
        (np.ones((2, 2, 4)), ValueError, r"not \(2, 2, 4\)"),
        (np.ones(5), ValueError, "5 columns, but the network takes 4"),
    ],
)
def test_what_is_no_array_of_numbers(trained, X, error, message):
    with pytest.raises(error, match=message) as raised:
        trained.predict(X)
    assert isinstance(raised.value, nnc.InputError)


@every_call
def test_a_wrong_width_names_both(trained, call):
    with pytest.raises(nnc.InputError, match="X has 6 columns, but the network takes 4"):
        call(trained, *data(9, 6))


def test_no_rows(trained):
    X = np.empty((0, 4))
    assert trained.predict(X).shape == trained.predict([]).shape == (0, 3)
    assert trained.classify(X).shape == (0,)
    assert trained.jacobian(X).shape == (0, 3, 4)
    assert trained.forward(X).a[1].shape == (0, 7)
    for method in (trained.fit, trained.step, trained.loss):
        with pytest.raises(nnc.InputError, match="no rows"):
            method(X, np.empty((0, 3)))


@pytest.mark.parametrize(("outputs", "output"), [(1, "linear"), (3, "softmax"), (3, "sigmoid")])
def test_targets_as_a_vector_a_column_or_one_hot(outputs, output, backend):
    X, labels = data()[0], np.arange(50) % 3
    forms = [labels, labels[:, None], labels.astype(float)]
    forms += [np.eye(3)[labels]] if outputs > 1 else []
    nets = [random_network((4, 5, outputs), output=output, backend=backend) for _ in forms]
    for net, y in zip(nets, forms, strict=True):
        net.fit(X, y, epochs=2, batch_size=16)
        assert_allclose(flat(net), flat(nets[0]), rtol=0, atol=1e-7 * (y.ndim == 2))


@pytest.mark.parametrize("rows", [9, 200])
@pytest.mark.parametrize(
    ("output", "loss", "index", "value", "message"),
    [
        ("softmax", None, (7,), 3, "row 7 is 3.0, .* from 0 to 2"),
        ("softmax", None, (7,), -1, "row 7 is -1"),
        ("softmax", None, (7,), 0.5, "row 7 is 0.5, .* whole numbers"),
        ("softmax", None, (7,), np.nan, "row 7 is nan"),
        ("softmax", None, (7, 1), 1.5, "row 7, column 1 is 1.5, .* from 0 to 1"),
        ("sigmoid", None, (7, 1), -1, "row 7, column 1 is -1.0, .* from 0 to 1"),
        ("exp", "poisson", (7, 1), -1, "row 7, column 1 is -1.0, .* at least 0"),
        ("linear", None, (7, 1), np.nan, "row 7, column 1 is NaN"),
        ("linear", None, (7, 1), -1e39, "row 7, column 1 .* too large for float32"),
    ],
)
def test_bad_targets(rows, output, loss, index, value, message):
    net, y = random_network(output=output), np.zeros((rows, 3)[: len(index)])
    y[index] = value
    for method in (net.fit, net.step, net.loss, net.gradients):
        with pytest.raises(nnc.InputError, match=f"y at {message}"):
            method(data(rows)[0], y, loss=loss)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"y": np.zeros((49, 3))}, "X has 50 rows, but y has 49"),
        ({"y": np.zeros((50, 2))}, r"\(50, 2\).* 3 outputs"),
        ({"y": ["cat"] * 50}, "y must hold real numbers"),
        ({"sample_weight": np.ones(49)}, r"\(49,\), but there are 50 rows"),
        ({"sample_weight": np.r_[np.ones(49), -1]}, "row 49 is -1.0"),
        ({"sample_weight": np.r_[np.nan, np.ones(49)]}, "row 0 is nan"),
        ({"sample_weight": np.full(50, 1e308)}, "finite sum"),
        ({"sample_weight": np.zeros(50)}, "zero for every row"),
        ({"loss": "cross_entropy"}, "needs output='softmax' or 'sigmoid', not 'linear'"),
        ({"loss": "poisson"}, "needs output='exp'"),
        ({"loss": "given"}, "loss must be one of"),
        ({"loss": np.abs}, "use backward"),
        ({"l2": -1}, "l2"),
    ],
)
def test_bad_examples(trained, keywords, message):
    X, y = data()
    for method in (trained.fit, trained.step, trained.loss, trained.gradients):
        with pytest.raises(nnc.InputError, match=message):
            method(**{"X": X, "y": y, **keywords})


def test_an_output_gradient_is_never_class_indices(trained):
    with pytest.raises(nnc.InputError, match="output_gradient has shape"):
        trained.backward(data()[0], np.zeros(50))


def test_overflow_from_finite_inputs(backend):
    net = nnc.Network.from_weights([[[-1e30]], [[1]]], [[0], [0]], dtype="f4", backend=backend)
    for method in (net.predict, net.forward, net.jacobian, lambda X: net.loss(X, 0)):
        with pytest.raises(nnc.NumericOverflowError, match="float32"):
            method([1e30])


@pytest.mark.parametrize(("weight", "x", "y"), [(1, 1e25, 0), (0, 1e30, 1e10)])
def test_overflow_of_the_loss_or_its_gradient(weight, x, y, backend):
    net = nnc.Network.from_weights([[[weight]]], [[0]], dtype="f4", backend=backend)
    with pytest.raises(nnc.NumericOverflowError):
        net.gradients([x], y)


def test_many_rows_are_read_in_place(backend, tmp_path):
    rows = 1_000_000
    X = np.memmap(tmp_path / "X", ">f8", "w+", shape=(rows, 12), order="F")
    y, w = np.zeros(rows), np.arange(rows) % 2
    net = nnc.Network([12, 8], output="softmax", seed=0, backend=backend)
    tracemalloc.start()
    try:
        net.fit(X, y, epochs=1, batch_size=50_000, sample_weight=w)
        net.classify(X)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < 8 * rows + 12e6


def test_a_thin_sparse_matrix_with_one_long_row_keeps_all_its_values(backend):
    sparse = pytest.importorskip("scipy.sparse")
    X = np.eye(300, 2000, dtype=np.float32)
    X[290] = 1
    net = nnc.Network.from_weights([np.ones((1, 2000))], [np.zeros(1)], backend=backend)
    for rows in (slice(None), slice(290, 291)):
        found = net.predict(sparse.csr_array(X[rows]))
        np.testing.assert_array_equal(found[:, 0], X[rows].sum(1))


@pytest.mark.parametrize("code", ["f2", "i2", "u2", "i1", ">f2"])
def test_every_value_of_a_small_type(code, backend, dtype):
    values = np.arange(2**16, dtype=np.uint16).view(code)
    values = values[np.isfinite(values)]
    for width in (1, 512):
        identity = nnc.Network.from_weights(
            [np.eye(width, dtype=dtype)], [np.zeros(width, dtype)], backend=backend
        )
        X = values.reshape(-1, width)
        for rows in (X, X[:, ::-1]):
            assert_array_equal(identity.predict(rows), rows.astype(dtype), strict=True)
