"""What must be refused, and never crash: sizes past the limits, and objects that are not whole."""

import sys

import numpy as np
import pytest
from scipy import sparse
from support import data, random_network, run_python

import nnc
from nnc import _native
from nnc.engine import Examples, Objective, Scaling

CAPPED = """
import itertools, resource, numpy as np, nnc
from nnc.recipe import Recipe
resource.setrlimit(resource.RLIMIT_AS, (2**30, 2**30))
resource.setrlimit(resource.RLIMIT_CPU, (20, 20))
def wide(*shape):
    return np.broadcast_to(np.float32(1), shape)
def refused(call, *arguments, error=nnc.errors.TooLargeError, **keywords):
    try:
        call(*arguments, **keywords)
    except error:
        return
    raise SystemExit(f"{call} was not refused")
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces a cap on memory")
def test_past_a_limit_nothing_is_built_first():
    code = """
for sizes in ([1] * 1026, itertools.repeat(1), [2**24 + 1, 1], [2**24, 128], [2**62, 2**62]):
    refused(nnc.Network, sizes)
for units, inputs in ((1, 2**24 + 1), (2**16, 2**16)):
    refused(nnc.Network.from_weights, [wide(units, inputs)], [wide(units)])
    refused(nnc.Network.from_theta, [wide(units, inputs + 1)])
refused(nnc.Network.from_weights, [wide(1, 1)] * 1025, [wide(1)] * 1025)
for hidden in ((2**24 + 1,), (2**16, 2**16), (1,) * 1024):
    refused(nnc.fit_model, np.eye(9), np.arange(9.0), "regression", recipe=Recipe(hidden))

# Within the limits but not the memory, the error is ordinary and the network lives on.
refused(nnc.Network, [2**15, 2**14], error=(MemoryError, nnc.errors.TooLargeError))
net = nnc.Network([2, 3, 2])
for call in (net.predict, net.jacobian, net.forward):
    refused(call, wide(2**40, 2), error=MemoryError)
net.step([1, 2], [3, 4])
"""
    done = run_python(CAPPED + code, OPENBLAS_NUM_THREADS="1")
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("name", ["memory.max", "memory/memory.limit_in_bytes"])
def test_a_containers_memory_is_a_limit(name, tmp_path, monkeypatch):
    (tmp_path / "memory").mkdir()
    (tmp_path / name).write_text("100000000\n")
    monkeypatch.setattr("nnc.architecture._CGROUPS", tmp_path)
    with pytest.raises(nnc.errors.TooLargeError, match=r"only 0\.1 GB"):
        nnc.Network([5000, 5000])


def test_an_engines_object_that_was_never_initialised():
    X, y = data()
    net, hollow = random_network(backend="native"), _native.Parameters.__new__(_native.Parameters)
    whole, scaling = net.learner.parameters, Scaling(*np.ones((3, 4)))
    rule = net.learner.optimizer.rule
    for call in (
        hollow.values,
        *(lambda f=f: f(X) for f in (hollow.predict, hollow.jacobian, hollow.trace, hollow.scores)),
        lambda: hollow.loss(Examples(X, y), Objective("squared")),
        lambda: hollow.gradient(Examples(X, y), Objective("squared"), True),
        lambda: _native.Trainer(hollow),
        lambda: _native.Trainer(None),
        lambda: _native.Trainer(whole).apply(hollow, whole.values(), rule, 0.1),
        lambda: _native.Trainer(whole).apply(None, whole.values(), rule, 0.1),
        lambda: _native.Ensemble(scaling, [hollow], y[0], y[0]),
        lambda: _native.Ensemble(scaling, [whole, hollow], y[0], y[0]),
        lambda: _native.Ensemble.__new__(_native.Ensemble).predict(X),
        lambda: _native.scale_rows(Scaling(*np.ones((3, 0))), X[:, :0], np.empty((50, 0))),
    ):
        with pytest.raises((AttributeError, TypeError, ValueError)):
            call()


@pytest.fixture(params=["network", "model"])
def subject(request, backend):
    net = random_network(backend=backend)
    return net if request.param == "network" else nnc.Model.from_network(net, centre=1)


@pytest.mark.parametrize("form", [sparse.csr_array, sparse.csc_matrix])
@pytest.mark.parametrize(
    ("indices", "indptr"),
    [
        ([0, 4], [0, 1, 2, 2, 2]),
        ([-1, 0], [0, 1, 2, 2, 2]),
        ([2**32, 1], [0, 1, 2, 2, 2]),
        ([0, 1], [0, 10**9, 2, 2, 2]),
        ([0, 1], [0, 10**9, 0, 0, 0]),
    ],
)
def test_a_malformed_sparse_matrix(subject, form, indices, indptr):
    X = form(np.diag([1.0, 1, 0, 0]))
    assert X.has_canonical_format
    X.indices, X.indptr = np.array(indices), np.array(indptr)
    with pytest.raises(nnc.InputError, match="sparse matrix is malformed"):
        subject.predict(X)


@pytest.mark.parametrize(
    ("indices", "end"), [([0, 4], 2), ([-1, 0], 2), ([0, 1], 10**9), ([0, 1, 2], 3)]
)
def test_a_malformed_sparse_row(subject, indices, end):
    X = sparse.csr_array([[1.0, 1, 0, 0]])
    X.indices, X.indptr = np.array(indices), np.array([0, end])
    with pytest.raises(nnc.InputError, match="sparse matrix is malformed"):
        subject.predict(X)


@pytest.mark.parametrize("rows", [1, 50])
def test_a_sparse_matrix_whose_columns_were_merged_in_place(subject, rows):
    X = sparse.csr_array(data(rows)[0])
    assert X.has_canonical_format
    X.indices[:] = np.array([3, 1, 3, 0])[X.indices]
    indices = X.indices.copy()
    np.testing.assert_allclose(subject.predict(X), subject.predict(X.toarray()), atol=1e-6)
    np.testing.assert_array_equal(X.indices, indices)


def test_malformed_sparse_targets():
    y = sparse.csr_array(np.eye(9))
    y.indices[-1] = 10**9
    with pytest.raises(nnc.InputError, match="sparse matrix is malformed"):
        nnc.fit_model(np.eye(9), y, "classification")
