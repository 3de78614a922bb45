"""One row's result is filled again once its caller lets go. Nobody else may ever notice."""

import warnings
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import nnc

X = np.random.default_rng(0).standard_normal((40, 3), np.float32)


@pytest.fixture
def net():
    return nnc.Network([3, 5, 3], seed=0)


def test_a_loop_needs_only_two_arrays(net):
    results, other_arrays = set(), []
    for x in X:
        y = net.predict(x)
        results.add(id(y))
        other_arrays.append(np.empty(3))  # which would take the place of a freed one
    assert len(results) == 2


@pytest.mark.parametrize(
    "hold",
    [lambda y: y, lambda y: y[::-1][::-1], memoryview, np.from_dlpack, lambda y: y.flat],
    ids=["itself", "view", "buffer", "dlpack", "iterator"],
)
def test_a_result_that_is_held_never_changes(net, hold):
    held = [hold(net.predict(x)) for x in X]
    np.testing.assert_array_equal([np.array(each) for each in held], net.predict(X))


def test_a_weak_reference_never_sees_another_result(net):
    first = weakref.ref(net.predict(X[0]))
    second = net.predict(X[1])
    assert first() is not second
    net.predict(X[2])
    assert first() is None


def test_a_finalizer_may_predict(net):
    seen = []
    for x in X:
        weakref.finalize(net.predict(x), lambda: seen.append(net.predict(X[0])))
    assert len(seen) > 30
    np.testing.assert_array_equal(seen, net.predict(X[[0] * len(seen)]))


@pytest.mark.parametrize(
    "alter",
    [
        lambda y: y.setflags(write=False),
        lambda y: setattr(y, "shape", (3, 1)),
        lambda y: setattr(y, "shape", (3,)),
        lambda y: setattr(y, "dtype", np.int32),
        lambda y: setattr(y, "dtype", y.dtype.newbyteorder()),
        lambda y: setattr(y, "strides", (0, 0)),
        lambda y: y.resize((1, 2), refcheck=False),
    ],
    ids=["read-only", "column", "flat", "type", "byte order", "strides", "size"],
)
def test_an_altered_result_is_not_used_again(net, alter):
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        alter(net.predict(X[:1]))
    y = net.predict(X[1:2])
    assert y.flags.writeable
    np.testing.assert_array_equal(y, net.predict(X)[1:2], strict=True)


def test_a_result_can_be_the_next_input(net):
    x, both = X[0], X[[0, 0]]
    for _ in range(5):
        x, both = net.predict(net.predict(x)), net.predict(net.predict(both))
    np.testing.assert_array_equal(x, both[0])


def test_a_model_and_its_network_keep_their_own_types(net):
    model = nnc.Model.from_network(net)
    for _ in range(2):
        assert net.predict(X[:1]).dtype == np.float32
        assert model.predict(X[:1]).dtype == np.float64


def test_threads_get_their_own_results():
    net = nnc.Network([3, 600, 600, 3], seed=0)  # large enough to release the GIL
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda x: net.predict(x).tolist(), np.tile(X, (10, 1))))
    np.testing.assert_array_equal(results, np.tile(net.predict(X), (10, 1)))
