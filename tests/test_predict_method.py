"""`Network.predict` is a method in C, which must behave as the Python one behind it."""

import inspect
import pickle
import sys
import weakref

import numpy as np
import pytest

import nnc

X = np.linspace(-1, 1, 6, dtype=np.float32).reshape(2, 3)


@pytest.fixture
def net(backend):
    return nnc.Network([3, 5, 2], seed=0, backend=backend)


def test_every_form_of_the_call_gives_the_same(net):
    expected = net.forward(X).a[-1]
    for result in (
        net.predict(X),
        net.predict(X, None),
        net.predict(X, out=None),
        net.predict(X=X),
        net.predict(X.tolist()),
        nnc.Network.predict(net, X),
        pickle.loads(pickle.dumps(net.predict))(X),
    ):
        np.testing.assert_array_equal(result, expected)
    for call in (
        lambda out: net.predict(X, out),
        lambda out: net.predict(X, out=out),
        lambda out: net.predict(out=out, X=X),
        lambda out: net.predict(X, **{"".join(["o", "ut"]): out}),
    ):
        out = np.empty_like(expected)
        assert call(out) is out
        np.testing.assert_array_equal(out, expected)


@pytest.mark.parametrize(
    ("arguments", "keywords", "message"),
    [
        ((), {}, "missing 1 required"),
        ((X, None, None), {}, "4 were given"),
        ((X,), {"into": None}, "unexpected keyword argument 'into'"),
        ((X, None), {"out": None}, "multiple values"),
    ],
)
def test_a_wrong_call_gets_pythons_message(net, arguments, keywords, message):
    with pytest.raises(TypeError, match=message):
        net.predict(*arguments, **keywords)


def test_help_shows_its_parameters(net):
    assert list(inspect.signature(net.predict).parameters) == ["X", "out"]
    assert inspect.getdoc(net.predict).startswith("Return the output layer")


def test_a_subclass_can_wrap_it():
    class Doubled(nnc.Network):
        def predict(self, X):
            return 2 * super().predict(X)

    plain, doubled = nnc.Network([3, 2], seed=0), Doubled([3, 2], seed=0)
    np.testing.assert_array_equal(doubled.predict(X), 2 * plain.predict(X))


def test_a_network_that_was_never_built_raises():
    with pytest.raises(AttributeError, match="_learner"):
        nnc.Network.__new__(nnc.Network).predict(X)


def test_calls_keep_no_references(net):
    out, bad = np.empty((2, 2), np.float32), X * np.float32("nan")
    watched = X, out, bad, net, net.learner.parameters
    before = [sys.getrefcount(each) for each in watched]
    result = weakref.ref(net.predict(X))
    net.predict(X, out=out)
    net.predict(X=X)
    with pytest.raises(nnc.InputError):
        net.predict(bad)
    assert result() is None
    assert [sys.getrefcount(each) for each in watched] == before
