"""The textbook cases, whose right answers are known by hand."""

import itertools
import math

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support import data, random_network

import nnc

BITS = np.array([[0, 0], [0, 1], [1, 0], [1, 1]])
AND, OR, NOR = [-30, 20, 20], [-10, 20, 20], [10, -20, -20]
XNOR_TRUTH = [1, 0, 0, 1]


def sigmoid_network(sizes, backend, **keywords):
    return random_network(
        sizes, activation="sigmoid", output="sigmoid", dtype="float64", backend=backend, **keywords
    )


@pytest.mark.parametrize(
    ("thetas", "truth"),
    [
        ([[AND]], [0, 0, 0, 1]),
        ([[OR]], [0, 1, 1, 1]),
        ([[NOR]], [1, 0, 0, 0]),
        ([[AND, NOR], [OR]], XNOR_TRUTH),
    ],
    ids=["and", "or", "nor", "xnor"],
)
def test_gates(thetas, truth, backend, dtype):
    net = nnc.Network.from_theta(thetas, backend=backend, dtype=dtype)
    assert_array_equal(net.classify(BITS), truth)
    assert_allclose(net.predict(BITS)[:, 0], truth, atol=5e-5)


def test_weighted_sums_of_and(backend):
    layers = nnc.Network.from_theta([AND], backend=backend).forward(BITS)
    assert layers.z[0] is None
    assert_array_equal(layers.a[0], BITS)
    assert_array_equal(layers.z[1][:, 0], [-30, -10, -10, 10])


def test_an_output_of_exactly_one_half_is_class_one(backend):
    assert nnc.Network.from_theta([[0, 1]], backend=backend).classify([0]) == 1


@pytest.mark.parametrize(("sizes", "learns"), [([2, 4, 1], True), ([2, 1], False)])
def test_xnor_is_learned_only_with_a_hidden_layer(sizes, learns, backend):
    net = nnc.Network(sizes, activation="sigmoid", output="sigmoid", seed=0, backend=backend)
    history = net.fit(BITS, XNOR_TRUTH, epochs=400, optimizer=nnc.Adam(0.1))
    if learns:
        assert_array_equal(net.classify(BITS), XNOR_TRUTH)
        assert history.loss[-1] < 0.02
    else:
        assert history.loss[-1] == pytest.approx(math.log(2), abs=1e-4)


@pytest.mark.parametrize(("threshold", "needed"), [(0.5, 1), (2.5, 3), (7, 4)])
def test_regions(threshold, needed, backend):
    half_planes = np.array([[0, 1, 0], [0, 0, 1], [1, -1, -1]])
    points = np.array(list(itertools.product(np.arange(-1.1, 2, 0.25), repeat=2)))
    inside = (half_planes[:, 0] + points @ half_planes[:, 1:].T > 0).sum(axis=1)
    net = nnc.Network.from_theta([1000 * half_planes, [[-threshold, 1, 1, 1]]], backend=backend)
    assert set(inside) == {1, 2, 3}
    assert_array_equal(net.classify(points), inside >= needed)


def test_the_union_leaves_out_what_no_half_plane_holds(backend):
    hidden = 1000 * np.array([[-1, 1, 0], [-1, 0, 1], [-1, -1, -1]])
    net = nnc.Network.from_theta([hidden, [[-0.5, 1, 1, 1]]], backend=backend)
    assert_array_equal(net.classify([[0, 0], [2, 0], [0, 2], [-1, -1]]), [0, 1, 1, 1])


def test_closed_form(backend):
    net, x, y = sigmoid_network([3, 4, 1], backend), np.array([0.5, -1.0, 2.0]), 0.25
    _, h, (output,) = net.forward(x).a
    top = (output - y) * output * (1 - output)
    gradients = net.gradients(x, y, loss="squared")
    assert gradients.loss == pytest.approx((output - y) ** 2 / 2, rel=1e-13)
    assert_allclose(gradients.weights[1][0], top * h, rtol=1e-13)
    below = top * net.weights[1][0] * h * (1 - h)
    assert_allclose(gradients.weights[0], np.outer(below, x), rtol=1e-13)


def test_sum_over_paths(backend):
    net, x, y = sigmoid_network([2, 3, 2, 3, 2], backend), np.array([0.3, -0.8]), [0.0, 1.0]
    W, a = net.weights, net.forward(x).a
    slope = [units * (1 - units) for units in a]
    gradients = net.gradients(x, y, loss="squared")
    for layer in range(4):
        by_paths = np.zeros(net.sizes[layer + 1])
        for path in itertools.product(*map(range, net.sizes[layer + 1 :])):
            product = slope[layer + 1][path[0]] * (a[4] - y)[path[-1]]
            for i, (source, target) in enumerate(itertools.pairwise(path), layer + 1):
                product *= W[i][target, source] * slope[i + 1][target]
            by_paths[path[0]] += product
        assert_allclose(gradients.biases[layer], by_paths, rtol=1e-11)
        assert_allclose(gradients.weights[layer], np.outer(by_paths, a[layer]), rtol=1e-11)


def test_recursion_on_the_derivative_by_the_activation(backend):
    net, x, y = sigmoid_network([2, 3, 2, 3, 2], backend), np.array([0.3, -0.8]), [0.0, 1.0]
    a, gradients = net.forward(x).a, net.gradients(x, y, loss="squared")
    epsilon = a[4] - y
    for layer in (4, 3, 2, 1):
        delta = epsilon * a[layer] * (1 - a[layer])
        assert_allclose(gradients.deltas[layer], delta, rtol=1e-11)
        epsilon = net.weights[layer - 1].T @ delta
    assert gradients.deltas[0] is None
    assert_allclose(gradients.inputs, epsilon, rtol=1e-11)


def test_course_digits(data_dir, backend, dtype):
    from scipy.io import loadmat

    stored, digits = loadmat(data_dir / "course/ex4weights.mat"), data_dir / "course/digits.npz"
    with np.load(digits) as arrays:
        X, y = arrays["X"], arrays["y"].ravel() - 1
    net = nnc.Network.from_theta([stored["Theta1"], stored["Theta2"]], backend=backend, dtype=dtype)
    assert (net.classify(X) == y).sum() == 4876  # 97.52%
    assert net.loss(X, y) == pytest.approx(0.287629, abs=5e-7)
    assert net.loss(X, y, l2=1 / 5000) == pytest.approx(0.383770, abs=5e-7)


def test_vanishing_gradient(backend):
    X, y = data(256, 8, 1)

    def first_over_last(net):
        weights = net.gradients(X, y).weights
        return np.linalg.norm(weights[0]) / np.linalg.norm(weights[-1])

    sigmoids, relus = (
        nnc.Network([8, *[32] * 10, 1], activation=name, seed=0, backend=backend)
        for name in ("sigmoid", "relu")
    )
    assert first_over_last(sigmoids) < 1e-4
    assert first_over_last(relus) > 0.05
    relus.fit(X, y, epochs=150)
    assert relus.loss(X, y) < 0.05 * y.var() / 2


def test_a_hidden_layer_needs_fewer_weights_than_all_pairs(backend):
    X = np.random.default_rng(0).normal(size=(2000, 100)) * np.r_[1, 1, np.full(98, 0.02)]
    inside = (X[:, :2] ** 2).sum(axis=1) < 1.4
    pairs = len(list(itertools.combinations_with_replacement(range(100), 2)))
    assert pairs == 5050

    def accuracy(net):
        net.fit(X[:1500], inside[:1500], epochs=20, optimizer=nnc.Adam(0.02))
        return (net.classify(X[1500:]) == inside[1500:]).mean()

    hidden = nnc.Network([100, 8, 1], output="sigmoid", seed=0, backend=backend)
    assert hidden.architecture.parameter_count < pairs / 6
    assert accuracy(hidden) > 0.93
    assert accuracy(nnc.Network([100, 1], output="sigmoid", seed=0, backend=backend)) < 0.65
