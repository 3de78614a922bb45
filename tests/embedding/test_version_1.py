"""Files of format version 1, which every later release must open. Never write them again.

nnc 0.1.0 fitted them to made-up data, and gave the answers in expected.json.
"""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from subjects import outputs_of

import nnc

FOLDER = Path(__file__).with_name("version_1")
EXPECTED = json.loads((FOLDER / "expected.json").read_text())


def test_a_network_predicts_and_goes_on_training(backend):
    expected, net = EXPECTED["network"], nnc.load(FOLDER / "network.safetensors", backend=backend)
    X = expected["rows"]
    assert_allclose(net.predict(X), expected["outputs"], 1e-12)
    net.fit(X, expected["targets"], epochs=2, batch_size=4)
    assert_allclose(net.predict(X), expected["outputs_after_two_more_epochs"], 1e-10)


def test_a_network_in_c(library):
    expected, loaded = EXPECTED["network"], library.load(FOLDER / "network.safetensors")
    assert_allclose(loaded.run(expected["rows"]), expected["outputs"], 1e-12)


@pytest.mark.parametrize("name", ["classifier", "regression"])
def test_a_model(name, backend):
    expected, model = EXPECTED[name], nnc.load(FOLDER / f"{name}.safetensors", backend=backend)
    X = pd.DataFrame(expected["rows"], columns=expected["columns"])
    assert_allclose(outputs_of(model, X), expected["outputs"], 1e-5)
    assert model.classes.tolist() == expected["labels"]


@pytest.mark.parametrize("name", ["classifier", "regression"])
def test_a_model_in_c(name, library):
    expected, loaded = EXPECTED[name], library.load(FOLDER / f"{name}.safetensors")
    places = [loaded.find_column(column.encode()) for column in expected["columns"]]
    rows = np.array([[*map(loaded.read, places, row, strict=True)] for row in expected["rows"]])
    assert_allclose(loaded.run(rows), expected["outputs"], 1e-5)
