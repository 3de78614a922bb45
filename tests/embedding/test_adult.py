"""A default model of a real table gives the same probabilities wherever it runs."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from exported import run_here, run_on_cortex_m4
from numpy.testing import assert_allclose, assert_array_equal
from subjects import onnx_feeds, run, tool
from support import source_tree

import nnc

TRAINING_ROWS = 32561


@pytest.fixture(scope="module")
def adult(data_dir):
    """The estimator, and test rows with gaps and with unseen categories."""
    X = pd.read_csv(data_dir / "tabular" / "adult.csv.gz")
    y = X.pop("income")
    estimator = nnc.MLPClassifier(random_state=0).fit(X[:TRAINING_ROWS], y[:TRAINING_ROWS])
    rows = X[TRAINING_ROWS:].astype({"age": float}).reset_index(drop=True)
    assert rows.workclass[:100].isna().any()
    rows.loc[::9, "age"], rows.loc[::13, "native-country"] = np.nan, "Atlantis"
    return estimator, rows


def assert_same_probabilities(found, estimator, rows):
    assert_allclose(found, estimator.predict_proba(rows), rtol=0, atol=1e-5)


def test_after_load(adult, path):
    estimator, rows = adult
    estimator.save(path)
    assert_array_equal(nnc.load(path).predict_proba(rows), estimator.predict_proba(rows))


def test_in_a_c_program_that_reads_the_file(adult, path, tmp_path, library_path):
    estimator, rows = adult
    estimator.save(path)
    source = source_tree() / "examples" / "embedding" / "score.c"
    link = library_path, f"-Wl,-rpath,{Path(library_path).parent}"
    run(tool("cc"), f"-I{nnc.get_include()}", source, *link, "-o", tmp_path / "score")
    printed = run(tmp_path / "score", path, input=rows[rows.columns[::-1]].to_csv() + "\r\n \n")
    assert_same_probabilities(np.loadtxt(printed.splitlines(), delimiter=","), estimator, rows)


@pytest.mark.parametrize(("runner", "count"), [(run_here, 2000), (run_on_cortex_m4, 100)])
def test_in_exported_c(adult, tmp_path, runner, count):
    estimator, rows = adult[0], adult[1][:count]
    assert_same_probabilities(runner(tmp_path, estimator, rows), estimator, rows)


def test_in_onnx_runtime(adult, tmp_path):
    onnxruntime = pytest.importorskip("onnxruntime", reason="ONNX Runtime is not installed")
    estimator, rows = adult
    nnc.export_onnx(estimator, tmp_path / "adult.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "adult.onnx")
    [found] = session.run(["probabilities"], onnx_feeds(estimator.model_, rows))
    assert_same_probabilities(found, estimator, rows)
