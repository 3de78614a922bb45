"""Columns and targets of any scale, dense or sparse."""

import tracemalloc
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from frames import QUICK, fit, r2
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from support import assert_same_in_any_batch

from nnc import TableError
from nnc.tables import sources, spread
from nnc.tables.columns import Column

X = np.random.default_rng(0).normal(size=(300, 3))
Y = X[:, 0] * X[:, 1] + X[:, 2]
PLAIN = replace(QUICK, robust=False, soft_clip=0.0)
RECIPES = pytest.mark.parametrize("recipe", [QUICK, PLAIN], ids=["robust", "plain"])
MATRICES = arrays(
    np.float64,
    st.tuples(st.integers(1, 90), st.integers(1, 4)),
    elements=st.sampled_from([0.0, np.nan]) | st.integers(-50, 50).map(float),
)


def measure(matrix, robust):
    return spread.measure(sources.open_table(matrix), [Column()] * matrix.shape[1], None, robust)


@given(MATRICES)
def test_moments_are_numpys(matrix):
    measured = measure(matrix, robust=False)
    for j, column in enumerate(matrix.T):
        values = column[~np.isnan(column)]
        assert measured.present[j] == len(values)
        if len(values):
            found = measured.centre[j], measured.scale[j]
            assert_allclose(found, (values.mean(), values.std()), atol=1e-12)


@given(MATRICES, st.booleans())
def test_sparse_measures_as_dense(matrix, robust):
    for a, b in zip(
        measure(matrix, robust), measure(sparse.csr_array(matrix), robust), strict=True
    ):
        assert_allclose(a, b, atol=1e-12)


def test_blocks_and_samples_measure_as_the_whole(monkeypatch):
    monkeypatch.setattr(sources, "_BLOCK_CELLS", 4000)
    monkeypatch.setattr(spread, "_SAMPLE_CELLS", 8000)
    rows = np.arange(40_000.0)
    matrix = np.column_stack([rows, rows % 20, rows == 7, 1e200 * rows])
    assert_allclose(measure(matrix, False).scale[:3], matrix[:, :3].std(axis=0))
    robust = measure(matrix, True)
    assert_allclose(robust.centre[:2], [20_000, 9.5], rtol=0.06)
    assert_allclose(robust.scale[[0, 1, 3]], [20_000, 10, 2e204], rtol=0.11)
    assert robust.scale[2] > 0


@RECIPES
def test_as_good_as_on_scaled_data(recipe):
    expected = fit(X, Y, recipe=recipe).predict(X)
    raw = X * [1e-3, 5e6, 100] + [0, 1e7, 1.7e9]
    predicted = fit(raw, 3e5 + 1e3 * Y, recipe=recipe).predict(raw)
    assert_allclose((predicted - 3e5) / 1e3, expected, atol=1e-3)


@RECIPES
@pytest.mark.parametrize("constant", [2024, 0.1, [0.3, 0.1 + 0.2] * 150])
def test_a_constant_column_has_no_effect(recipe, constant):
    frame = pd.DataFrame(X).assign(year=constant)
    model = fit(frame, Y, recipe=recipe)
    assert r2(model, frame, Y) > 0.85
    assert_array_equal(model.predict(frame.assign(year=1e12)), model.predict(frame))


@pytest.mark.parametrize("outlier", [1e20, -1e300, np.finfo(float).max])
def test_an_outlier_saturates(outlier):
    dirty = X.copy()
    dirty[:2, 0] = outlier, -outlier
    model = fit(dirty, Y)
    assert r2(model, X[2:], Y[2:]) > 0.85
    far = [np.sign(outlier) * 1e6, *X[0, 1:]]
    assert model.predict(dirty[0]) == pytest.approx(model.predict(far), rel=1e-5)


def test_equal_quartiles_give_way_to_another_measure():
    rare = np.where(np.arange(300) % 10, 0, 5000 + 100 * X[:, 0])
    rare[0] = 1e20
    model = fit(rare[:, None], rare > 0)
    assert model.columns[0].scale == pytest.approx(5000, rel=0.05)
    assert_allclose(model.predict([[0], [5000]]), [0, 1], atol=0.05)


@pytest.mark.parametrize("form", [np.array, pd.DataFrame, sparse.csc_array, np.ndarray.tolist])
def test_infinity_is_an_error_that_names_its_place(form):
    dirty = X.copy()
    dirty[7, 2] = -np.inf
    with pytest.raises(TableError, match="Column 2 has -inf in row 7"):
        fit(form(dirty), Y)
    with pytest.raises(TableError, match="Column 2 has -inf in row 7"):
        fit(X, Y).predict(form(dirty))
    with pytest.raises(TableError, match="Column 2 has -inf, which"):
        fit(X, Y).predict(dirty[7])


@pytest.mark.parametrize(
    "form",
    [
        np.asfortranarray,
        lambda a: a.astype(">f8"),
        lambda a: a.astype(np.int8),
        lambda a: a.astype(np.float16),
        lambda a: a.astype(np.longdouble),
        lambda a: a.astype(object),
        lambda a: a.astype(str),
        lambda a: a.astype(bytes),
        lambda a: a[::-1].copy()[::-1],
        lambda a: np.ma.masked_array(a),
        lambda a: a.tolist(),
        sparse.csr_matrix,
        sparse.coo_array,
        lambda a: sparse.lil_array(a.astype(np.int8)),
        lambda a: pd.DataFrame(a).astype(pd.SparseDtype(float, 0)),
    ],
)
def test_every_layout_of_an_array(form):
    whole = (X * 2).round()
    model = fit(whole, Y)
    assert_array_equal(model.predict(form(whole)), model.predict(whole))
    assert_allclose(fit(form(whole), Y).predict(whole), model.predict(whole), atol=1e-4)


def test_a_masked_value_is_missing():
    masked = np.ma.masked_greater(X, 1.5)
    filled = masked.filled(np.nan)
    model = fit(masked, Y)
    assert_array_equal(model.predict(masked), fit(filled, Y).predict(filled))
    assert_same_in_any_batch(
        [model.predict(row) for row in masked[:30]], model.predict(filled[:30])
    )


def test_that_a_value_is_missing_can_be_learned():
    gaps = np.arange(300) % 3 == 0
    frame = np.where(gaps[:, None], np.nan, X[:, :1])
    assert_array_equal(fit(frame, gaps, "classification").predict(frame), gaps)


@RECIPES
def test_a_sparse_matrix_is_never_made_dense(recipe):
    rows, width = 4000, 5000
    random = np.random.default_rng(0)
    places = np.arange(rows).repeat(3), random.integers(width, size=3 * rows)
    matrix = sparse.coo_array((np.ones(3 * rows), places), (rows, width)).tocsr()
    y = matrix[:, : width // 2].sum(axis=1) > 1
    tracemalloc.start()
    model = fit(matrix, y, "classification", recipe=replace(recipe, epochs=2, batch_size=64))
    accuracy = np.mean(model.predict(matrix) == y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert accuracy > 0.8
    assert peak < rows * width  # a quarter of a float32 copy


@RECIPES
@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_a_bag_of_words_keeps_its_zeros_and_its_weights(recipe, form):
    words = np.zeros((300, 200))
    words[np.arange(300), np.arange(300) % 200] = 0.25
    words[:, 0], words[:, 1] = 5000 * (words[:, 0] > 0), 70 + X[:, 0]
    large, dense, *rare = fit(form(words), X[:, 0], recipe=recipe).columns
    assert {(column.centre, column.scale) for column in rare} == {(0, 1)}
    assert (large.centre, large.scale) == (0, pytest.approx(5000))
    assert dense.centre == pytest.approx(70, abs=0.3)
