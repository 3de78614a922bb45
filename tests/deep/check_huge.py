"""Arrays of more than 2³¹ elements. It takes about 9 GB of memory, so only .ci/deep runs it.

Pages of zeros that are only read take no memory, so the rows that matter are the last few.
"""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import nnc

WIDTH = 1024
ROWS = 2**32 // WIDTH + 3  # past an unsigned index too
LAST = np.random.default_rng(0).integers(1, 9, (3, WIDTH))


def zeros_but_the_last(dtype, order="C", rows=ROWS):
    X = np.zeros((rows, WIDTH), dtype, order)
    X[-3:] = LAST
    return X


@pytest.mark.parametrize(
    ("dtype", "order", "rows"),
    [("u1", "C", ROWS), ("u1", "F", ROWS), ("f4", "C", ROWS // 2 + 3)],
)
def test_rows(dtype, order, rows):
    X, net = zeros_but_the_last(dtype, order, rows), nnc.Network([WIDTH, 1], seed=0)
    assert X.size > 2**31
    outputs = net.predict(X)
    assert_array_equal(outputs[-3:], net.predict(LAST))
    assert not outputs[:-3].any()
    found, expected = net.loss(X, np.zeros(rows)), net.loss(LAST, np.zeros(3))
    assert_allclose(found * rows, expected * 3, rtol=1e-5)


def test_a_bad_value_at_the_end_is_named():
    X = zeros_but_the_last("f4", rows=ROWS // 2 + 3)
    X[-1, -1] = np.nan
    with pytest.raises(nnc.InputError, match=f"row {len(X) - 1}, column {WIDTH - 1}"):
        nnc.Network([WIDTH, 1]).predict(X)


def test_a_shuffled_epoch_meets_each_row_once():
    net = nnc.Network([WIDTH, 1], seed=0)
    options = {"epochs": 1, "batch_size": 4096, "optimizer": nnc.SGD(1e-30), "verbose": False}
    expected = net.loss(LAST, np.zeros(3))
    history = net.fit(zeros_but_the_last("u1"), np.zeros(ROWS), **options)
    assert_allclose(history.loss[0] * ROWS, expected * 3, rtol=1e-5)


def test_more_rows_than_an_int32_counts():
    rows = 2**31 + 3
    X, net = np.zeros((rows, 1), "u1"), nnc.Network.from_weights([[[1]]], [[0]], dtype="f4")
    X[-1] = 4
    assert net.loss(X, np.broadcast_to(np.float32(0), (rows, 1))) * rows == pytest.approx(8)


@pytest.mark.parametrize("result", ["predict", "jacobian"])
def test_results(result):
    rows = ROWS // 2 + 3
    net = nnc.Network([1, WIDTH], output="tanh", seed=0)
    X = np.zeros((rows, 1), "f4")
    X[-3:] = LAST[:, :1]
    if result == "jacobian":
        net, X = nnc.Network([WIDTH, 1], output="softplus"), zeros_but_the_last("u1", rows=rows)
    found = getattr(net, result)(X)
    assert found.size > 2**31
    assert_array_equal(found[-4:], getattr(net, result)(X[-4:]))


def test_a_sparse_matrix():
    X = sparse.vstack([sparse.csr_array((ROWS // 2, WIDTH)), sparse.csr_array(LAST)], "csr")
    net = nnc.Network([WIDTH, 1], seed=0)
    assert_array_equal(net.predict(X)[-3:], net.predict(LAST))
