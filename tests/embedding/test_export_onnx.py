"""Exported graphs are valid, and ONNX Runtime gives nnc's answers."""

import numpy as np
import pandas as pd
import pytest
from frames import fit
from numpy.testing import assert_allclose, assert_array_equal
from subjects import (
    HOSTILE,
    TASKS,
    fitted,
    hostile_model,
    new_rows,
    odd_model,
    onnx_feeds,
    outputs_of,
    table,
)
from support import HIDDEN, assert_close, assert_same_bits, data, random_network

import nnc
from nnc.engine import ACTIVATIONS

onnx = pytest.importorskip("onnx", reason="onnx is not installed")
onnxruntime = pytest.importorskip("onnxruntime", reason="ONNX Runtime is not installed")


@pytest.fixture
def session_for(tmp_path):
    def export(model):
        nnc.export_onnx(model, tmp_path / "m.onnx")
        onnx.checker.check_model(tmp_path / "m.onnx", full_check=True)
        return onnxruntime.InferenceSession(tmp_path / "m.onnx")

    return export


@pytest.mark.parametrize("output", ACTIVATIONS)
def test_a_network(session_for, output, dtype):
    net = random_network(activation="tanh", output=output, dtype=dtype)
    session, tolerance = session_for(net), 30 * np.finfo(dtype).eps
    for rows in (0, 1, 50):
        X = data(rows)[0].astype(dtype)
        [found] = session.run(["output"], {"input": X})
        assert_close(found, net.predict(X), tolerance, tolerance)


@pytest.mark.parametrize("activation", HIDDEN)
def test_an_activation_over_its_range(session_for, activation, dtype):
    net = nnc.Network.from_weights([[[1]]], [[0]], output=activation, dtype=dtype)
    z = np.r_[np.linspace(-12, 12, 999), -1e30, -800, -90, 90, 800, 1e30].astype(dtype)[:, None]
    tolerance = 30 * np.finfo(dtype).eps
    [found] = session_for(net).run(None, {"input": z})
    assert_allclose(found, net.predict(z), tolerance, tolerance)


def test_a_network_comes_back_through_from_onnx(tmp_path):
    net = random_network((4, *[5] * 8, 3), activation=HIDDEN[1:], output="softmax")
    nnc.export_onnx(net, tmp_path / "m.onnx")
    back = nnc.from_onnx(tmp_path / "m.onnx")
    assert back.architecture == net.architecture
    assert_same_bits(back, net)


@pytest.mark.parametrize("task", TASKS)
def test_a_model(session_for, task, dtype):
    model, X = fitted(task, dtype), new_rows()
    session = session_for(model)
    assert [value.name for value in session.get_inputs()] == [*X.columns.drop("empty")]
    *labels, found = session.run(None, onnx_feeds(model, X))
    tolerance = 100 * np.finfo(dtype).eps
    assert_close(found, outputs_of(model, X), tolerance, tolerance)
    if model.target.labels:
        assert_array_equal(labels[0], model.predict(X))


@pytest.mark.parametrize("names", [["city", "floor"], ["rooms"]], ids=str)
def test_only_categories_or_only_numbers(session_for, names):
    X, y = table()
    model, X = fit(X[names], y), new_rows()[names]
    [found] = session_for(model).run(["values"], onnx_feeds(model, X))
    assert_allclose(found, outputs_of(model, X), 1e-5)


@pytest.mark.parametrize("labels", [[False, True], [1.0, 2.5], np.uint8([1, 200])], ids=str)
def test_labels_keep_their_kind_and_a_tie_goes_to_the_second(session_for, labels):
    net = nnc.Network.from_weights([[[1]]], [[0]], output="sigmoid")
    session = session_for(nnc.Model.from_network(net, labels=labels))
    [found] = session.run(["label"], {"x0": np.array([[-1.0], [0.0]])})
    assert [(type(v), v) for v in found.tolist()] == [
        (type(v), v) for v in np.array(labels).tolist()
    ]


def test_an_odd_model(session_for):
    model, X = odd_model()
    [found] = session_for(model).run(["probabilities"], onnx_feeds(model, X))
    assert_allclose(found, model.predict_proba(X), atol=1e-13)
    assert found.max() < 1


def test_only_a_column_with_a_soft_clip_saturates(session_for):
    plain = nnc.Model.from_network(nnc.Network.from_weights([np.eye(2)], [[0, 0]], dtype="f4"))
    columns = plain.columns[0], plain.columns[1]._replace(soft_clip=3.0)
    session = session_for(nnc.Model(columns, plain.target, plain.architecture, plain.members))
    feeds = {"x0": np.array([[1e12], [1e39]]), "x1": np.array([[-1e200], [0]])}
    assert_allclose(session.run(None, feeds)[0], [[1e12, -3], [np.nan, np.nan]], 1e-6)


def test_a_row_that_nnc_refuses_gives_nan(session_for):
    net = random_network((1, 5, 1), output="sigmoid")
    session = session_for(nnc.Model.from_network(net, labels=[0, 1]))
    [found] = session.run(["probabilities"], {"x0": np.array([[np.nan], [np.inf], [1.0]])})
    assert np.isnan(found).tolist() == [[True, True], [True, True], [False, False]]


def test_names_stay_text_and_never_collide(session_for):
    model = hostile_model()
    X = pd.DataFrame(data(len(HOSTILE), len(HOSTILE))[0], columns=HOSTILE)
    X[HOSTILE[0]] = HOSTILE
    labels, found = session_for(model).run(None, onnx_feeds(model, X))
    assert_allclose(found, model.predict_proba(X), atol=1e-6)
    assert labels.tolist() == model.predict(X).tolist()

    names = ["values", "constant_0", "Concat_0", "values_"]
    model, X = nnc.Model.from_network(random_network(), names=names), data()[0]
    [found] = session_for(model).run(None, dict(zip(names, X.T[:, :, None], strict=True)))
    assert_allclose(found, model.predict(X), atol=1e-5)
