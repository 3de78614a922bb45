"""The estimators' defaults beside the peers' recorded results, and at the extremes."""

import csv
import math
import os
import time
import warnings
from collections.abc import Iterator
from statistics import geometric_mean
from typing import Any

from bench import tables, workers
from bench.options import CORES, Options
from bench.report import Row, Seconds, Table, limited
from bench.tables import Score, over

SPLITS = (0, 1, 2)
PEERS = {"realmlp_td": "RealMLP", "lightgbm": "LightGBM", "sklearn_mlp": "scikit-learn"}


def _recorded(name: str, peer: str, splits: tuple[int, ...]) -> Score:
    with (tables.folder() / "peers.csv").open(newline="") as file:
        rows = [row for row in csv.DictReader(file) if (row["table"], row["peer"]) == (name, peer)]
    fields = ("error", "log_loss", "fit_cpu_s")
    wanted = [row for row in rows if int(row["split"]) in splits]
    return tables.mean([Score(*(float(row[key] or "nan") for key in fields)) for row in wanted])


def _measure(name: str, splits: tuple[int, ...]) -> tuple[Score, float]:
    """Return nnc's mean score, and scikit-learn's seconds on the first split."""
    import nnc

    warnings.filterwarnings("ignore", ".*converged")
    X, y, estimator = tables.read(name)
    classifies = estimator == "MLPClassifier"
    ours = [
        tables.score(getattr(nnc, estimator)(random_state=split).fit, X, y, classifies, split)
        for split in splits
    ]
    theirs = tables.sklearn_pipeline(X, estimator, {"random_state": 0})
    return tables.mean(ours), tables.score(theirs.fit, X, y, classifies, 0).seconds


def _beside_peers(options: Options) -> Iterator[Table]:
    splits = SPLITS[:1] if options.quick else SPLITS
    rows: list[Row] = []
    errors, margins, losses = [], [], []
    seconds = dict.fromkeys(("nnc", "RealMLP", "scikit-learn here", "scikit-learn there"), 0.0)
    for name in filter(options.wants_cell, tables.index()):
        ours, here = workers.shared(1).submit(_measure, name, splits).result()
        peers = {title: _recorded(name, peer, splits) for peer, title in PEERS.items()}
        real, boosted, plain = peers.values()
        errors.append(over(ours.error, real.error))
        margins.append(over(ours.error, max(real.error, min(boosted.error, plain.error))))
        row: Row = {"table": name, "nnc": round(ours.error, 4)}
        row |= {title: round(peer.error, 4) for title, peer in peers.items()}
        row["over RealMLP"] = round(errors[-1], 3)
        if not math.isnan(ours.log_loss):
            losses.append(over(ours.log_loss, boosted.log_loss))
            row["log loss over LightGBM"] = round(losses[-1], 3)
        rows.append(row | {"nnc's CPU time": Seconds(ours.seconds)})
        there = _recorded(name, "sklearn_mlp", (0,)).seconds
        for key, more in zip(seconds, (ours.seconds, real.seconds, here, there), strict=True):
            seconds[key] += more
    if not rows:
        return
    yield Table("Test error of the defaults", rows, [f"The mean of splits {splits}."])

    real_here = seconds["RealMLP"] * seconds["scikit-learn here"] / seconds["scikit-learn there"]
    measures = [
        ("error over RealMLP's, geometric mean", geometric_mean(errors), 1.0),
        ("worst table, over the worse of RealMLP and the better other peer", max(margins), 1.1),
        ("log loss over LightGBM's, geometric mean", geometric_mean(losses or [math.nan]), 1.0),
        ("CPU time over RealMLP's", seconds["nnc"] / real_here, 0.05),
    ]
    summary: list[Row] = [
        {"measure": text, "nnc": round(value, 3), **limited(value, limit)}
        for text, value, limit in measures
    ]
    times = ", ".join(f"{key} {value:,.1f} s" for key, value in seconds.items())
    note = f"RealMLP's recorded time is scaled to this CPU by scikit-learn's: {times}."
    yield Table("The defaults against their targets", summary, [note])


def _small() -> list[tuple[str, float, float]]:
    from sklearn.datasets import load_iris
    from sklearn.model_selection import cross_val_score

    import nnc

    scores = cross_val_score(nnc.MLPClassifier(random_state=0), *load_iris(return_X_y=True))
    return [("iris, 150 rows: cross-validated error", 1 - scores.mean(), 0.07)]


def _wide() -> list[tuple[str, float, float]]:
    import nnc
    from bench.cases import fashion_mnist

    model = nnc.MLPClassifier(random_state=0).fit(*fashion_mnist("train"))
    return [
        ("Fashion-MNIST, 784 columns: test error", 1 - model.score(*fashion_mnist("t10k")), 0.12)
    ]


def _friedman(X: Any) -> tuple[Any, Any]:
    """Return the values of scikit-learn's `make_friedman1` at X, and their gradients."""
    import numpy as np

    a, b, c, d, e = X.T[:5]
    slopes, wave = np.zeros_like(X), 10 * np.pi * np.cos(np.pi * a * b)
    slopes[:, :5] = np.column_stack(np.broadcast_arrays(wave * b, wave * a, 40 * (c - 0.5), 10, 5))
    return 10 * np.sin(np.pi * a * b) + 20 * (c - 0.5) ** 2 + 10 * d + 5 * e, slopes


def _surrogate() -> list[tuple[str, float, float]]:
    import numpy as np
    from sklearn.datasets import make_friedman1

    import nnc

    model = nnc.MLPRegressor(random_state=0).fit(*make_friedman1(20_000, random_state=0)).model_
    X = make_friedman1(5000, random_state=1)[0]
    y, slopes = _friedman(X)
    error = np.sqrt(np.mean((model.predict(X) - y) ** 2)) / y.std()
    slope_error = np.linalg.norm(model.jacobian(X)[:, 0] - slopes) / np.linalg.norm(slopes)
    return [
        ("Friedman 1, 20,000 rows: RMSE over the deviation", error, 0.005),
        ("Friedman 1: the Jacobian's relative RMS error", float(slope_error), 0.05),
    ]


def _tall() -> list[tuple[str, float, float]]:
    import numpy as np

    import nnc

    random = np.random.default_rng(0)
    X = random.random((2_020_000, 50), np.float32)
    truth = _friedman(X[:, :5])[0]
    y = truth + random.normal(size=len(X))
    start = time.perf_counter()
    model = nnc.MLPRegressor(random_state=0).fit(X[20_000:], y[20_000:])
    seconds = time.perf_counter() - start
    error = np.sqrt(np.mean((model.predict(X[:20_000]) - truth[:20_000]) ** 2))
    return [
        ("2 million noisy rows of 50 columns: seconds to fit", seconds, 180),
        ("the same: RMSE from the truth, over the noise", error, 0.1),
    ]


def _extremes(options: Options) -> Table:
    rows: list[Row] = []
    for case in (_small, _surrogate) if options.quick else (_small, _surrogate, _wide, _tall):
        for text, value, limit in workers.shared(len(CORES)).submit(case).result():
            rows.append({"case": text, "nnc": float(f"{value:.3g}"), **limited(value, limit)})
    return Table("The defaults at the extremes", rows)


def run(options: Options) -> Iterator[Table]:
    if options.wants_table("Test error of the defaults"):
        if "NNC_TEST_DATA" in os.environ:
            yield from _beside_peers(options)
        else:
            yield Table("Test error of the defaults", [], ["Skipped: NNC_TEST_DATA is not set."])
    if options.wants_table("The defaults at the extremes"):
        yield _extremes(options)
