"""The real tables, their splits, and how a fit of one is scored."""

import json
import os
import time
from pathlib import Path
from typing import Any, NamedTuple


def folder() -> Path:
    return Path(os.environ["NNC_TEST_DATA"], "tabular")


def index() -> dict[str, dict[str, Any]]:
    return {entry["name"]: entry for entry in json.loads((folder() / "index.json").read_text())}


def read(name: str) -> tuple[Any, Any, str]:
    """Return X, y, and the name of the estimator's class."""
    import pandas as pd  # type: ignore[import-untyped]

    entry, X = index()[name], pd.read_csv(folder() / f"{name}.csv.gz")
    y = X.pop(entry["target"])
    return X, y, "MLPClassifier" if entry["task"] == "classification" else "MLPRegressor"


def sklearn_pipeline(X: Any, estimator: str, settings: dict[str, Any]) -> Any:
    """Return what scikit-learn needs to do the same job: impute, encode, and scale both sides."""
    from sklearn import neural_network
    from sklearn.compose import TransformedTargetRegressor, make_column_transformer
    from sklearn.impute import SimpleImputer
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OneHotEncoder, StandardScaler

    numbers = list(X.select_dtypes("number"))
    encoding = make_column_transformer(
        (make_pipeline(SimpleImputer(), StandardScaler()), numbers),
        remainder=OneHotEncoder(handle_unknown="ignore", sparse_output=False),
    )
    network = getattr(neural_network, estimator)(**settings)
    if estimator == "MLPRegressor":
        network = TransformedTargetRegressor(network, transformer=StandardScaler())
    return make_pipeline(encoding, network)


class Score(NamedTuple):
    error: float  # the share misclassified, or the RMSE over the test targets' deviation
    log_loss: float  # NaN for regression
    seconds: float  # of CPU, to fit


def score(fit: Any, X: Any, y: Any, classifies: bool, split: int) -> Score:
    """Fit to four fifths of the rows, by `fit(X, y)`, and test on the rest."""
    import numpy as np
    from sklearn.metrics import log_loss

    order = np.random.RandomState(split).permutation(len(X))
    train, test = np.split(order, [len(X) * 4 // 5])
    start = time.process_time()
    model = fit(X.iloc[train], y.iloc[train])
    seconds, X, y = time.process_time() - start, X.iloc[test], y.iloc[test].to_numpy()
    if not classifies:
        return Score(
            float(np.sqrt(np.mean((model.predict(X) - y) ** 2)) / y.std()), np.nan, seconds
        )
    loss = log_loss(y, model.predict_proba(X))
    return Score(float(np.mean(model.predict(X) != y)), float(loss), seconds)


def mean(scores: list[Score]) -> Score:
    return Score(*(sum(values) / len(values) for values in zip(*scores, strict=True)))


def over(ours: float, theirs: float) -> float:
    """Compare two errors, in a way that a nearly solved table does not dominate."""
    return (ours + 0.01) / (theirs + 0.01)
