"""Drawn networks, rows and tables, on which things that must agree are compared."""

import io
import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import polars as pl
import pytest
from frames import QUICK, fit
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from support import HIDDEN, OUTPUTS_AND_LOSSES, assert_same_bits, data, random_network

import nnc

OPTIMIZERS = [
    nnc.SGD(1e-3),
    nnc.SGD(1e-3, momentum=0.9, nesterov=True, weight_decay=0.1),
    nnc.Adam(1e-3, epsilon=1e-3, weight_decay=0.1, clip_norm=0.5),
]
LAYOUTS = [
    np.asfortranarray,
    lambda X: X[::-1, ::-1].copy()[::-1, ::-1],
    lambda X: np.repeat(X, 2, 1)[:, ::2],
    lambda X: X.astype(X.dtype.newbyteorder()),
    lambda X: np.frombuffer(b"\0" + X.tobytes(), X.dtype, offset=1).reshape(X.shape),
    lambda X: sparse.csc_array(X.astype("f8")),
    np.ndarray.tolist,
]


@st.composite
def problems(draw, widest=150, most_rows=300, dtypes=("float32", "float64")):
    """Return a network, its examples, and the keywords of its loss."""
    output, loss = draw(st.sampled_from(OUTPUTS_AND_LOSSES))
    sizes = draw(st.lists(st.integers(1, widest), min_size=2, max_size=4))
    sizes[-1] += output == "softmax"
    net = random_network(
        sizes,
        activation=[draw(st.sampled_from(HIDDEN)) for _ in sizes[2:]],
        output=output,
        dtype=draw(st.sampled_from(dtypes)),
        dropout=draw(st.sampled_from([0, 0.3])),
        backend="native",
    )
    X, y = data(draw(st.integers(1, most_rows)), sizes[0], sizes[-1])
    weights = draw(st.sampled_from([None, (np.arange(len(X)) + 1) % 3]))
    return net, X / 4, y, {"loss": loss, "l2": draw(st.floats(0, 0.1)), "sample_weight": weights}


fits = st.fixed_dictionaries(
    {
        "optimizer": st.sampled_from(OPTIMIZERS),
        "batch_size": st.none() | st.integers(16, 300),
        "shuffle": st.booleans(),
        "epochs": st.just(2),
    }
)


@given(problems(dtypes=["float64"]), fits)
def test_the_engines_train_alike(problem, options):
    net, X, y, loss = problem
    twin = net.copy(backend="reference")
    found, expected = (each.fit(X, y, **loss, **options).loss for each in (net, twin))
    assert_allclose(found, expected, rtol=1e-10)
    assert_allclose(net.predict(X), twin.predict(X), rtol=1e-9, atol=1e-11)


@given(problems(widest=20, most_rows=20))
def test_gradients_agree_with_finite_differences(problem):
    net, X, y, loss = problem
    report = nnc.check_gradients(net, X, y, **loss)
    assert report.ok, report


@given(problems(widest=400, most_rows=600), fits, st.integers(2, 9))
def test_threads_change_no_bit(problem, options, threads):
    net, X, y, loss = problem
    twin, usual, answers = net.copy(), nnc.info()["threads"], []
    try:
        for each, count in ((net, 1), (twin, threads)):
            nnc.set_num_threads(count)
            answers.append((each.fit(X, y, **loss, **options).loss, each.predict(X).tobytes()))
    finally:
        nnc.set_num_threads(usual)
    assert answers[0] == answers[1]
    assert_same_bits(net, twin)


@given(problems(), fits, st.sampled_from(LAYOUTS), st.sampled_from("?bBhHiIqQefd"))
def test_a_layout_or_a_type_changes_no_bit(problem, options, layout, element):
    net, X, y, loss = problem
    twin, X = net.copy(), (X > 0).astype(net.dtype)
    odd = layout(X.astype(element))
    assert_array_equal(net.jacobian(odd[:2]), net.jacobian(X[:2]))
    net.fit(odd, y, **loss, **options)
    twin.fit(X, y, **loss, **options)
    assert_same_bits(net, twin)
    assert_array_equal(net.predict(odd), net.predict(X))


@given(problems(widest=70, most_rows=70), fits)
def test_training_goes_on_across_a_file_or_a_pickle(tmp_path, problem, options):
    net, X, y, loss = problem
    net.fit(X, y, **loss, **options)
    net.save(tmp_path / "net")
    twins = nnc.load(tmp_path / "net").copy(backend="native"), pickle.loads(pickle.dumps(net))
    for each in (net, *twins):
        each.fit(X, y, **loss, **options)
    for twin in twins:
        assert_same_bits(net, twin)


ROWS = 40
CELLS = [
    st.floats(-(2**40), 2**40, width=32, allow_subnormal=False),
    st.integers(-(2**40), 2**40),
    st.booleans(),
    st.sampled_from(["red", "Green", "dark blue", "é"]),
    st.dates(pd.Timestamp("1900").date(), pd.Timestamp("2100").date()).map(pd.Timestamp),
]


@st.composite
def tables(draw):
    """Return a frame of any kinds of columns, with gaps, whose first column is informative."""
    random = np.random.default_rng(draw(st.integers(0, 99)))
    columns = {"signal": np.linspace(-1, 1, ROWS)}
    for j, cells in enumerate(draw(st.lists(st.sampled_from(CELLS), min_size=1, max_size=4))):
        values = draw(st.lists(cells, min_size=1, max_size=9)) + [None] * draw(st.booleans())
        columns[f"column {j}"] = [values[i] for i in random.permutation(ROWS) % len(values)]
    return pd.DataFrame(columns)


@pytest.mark.filterwarnings("ignore::nnc.TableWarning", "ignore:.*constant")
@settings(max_examples=25)
@given(tables(), st.sampled_from(["regression", "classification"]))
def test_a_table_gives_the_same_answers_by_every_way(tmp_path, X, task):
    y = X.signal if task == "regression" else X.signal.round().astype(int)
    model = fit(X, y, task, recipe=replace(QUICK, epochs=5))

    def answers(model, X):
        return model.predict(X) if task == "regression" else model.predict_proba(X)

    model.save(tmp_path / "model")
    expected = answers(model, X)
    for twin in (nnc.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        assert_array_equal(answers(twin, X), expected)
    text = pd.read_csv(io.StringIO(X.to_csv(index=False)), dtype=str)
    for form in (X[X.columns[::-1]], X.to_dict("records"), pl.from_pandas(X), text):
        assert_allclose(model.encode(form), model.encode(X), rtol=1e-15)
    assert_allclose([model.encode(row) for row in X.to_dict("records")], model.encode(X), rtol=0)
    parts = model.columns, model.target, model.architecture, model.members
    assert_allclose(answers(nnc.Model(*parts, backend="reference"), X), expected, atol=1e-5)
