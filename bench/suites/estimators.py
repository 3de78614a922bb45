"""Estimators on real tables: fit beside scikit-learn's pipeline, one row, and two million rows."""

import ctypes
import os
import time
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from bench import tables, timing, workers
from bench.options import CORES, Options
from bench.report import Bytes, Ratio, Row, Seconds, Table, limited, on_threads
from bench.suites.large import _status

# scikit-learn's own defaults, without its early end.
SETTINGS: dict[str, Any] = {
    "hidden_layer_sizes": (100,),
    "batch_size": 200,
    "max_iter": 200,
    "n_iter_no_change": float("inf"),
    "random_state": 0,
}
QUICK_EPOCHS = 20
ROW_LIMIT, FRAME_LIMIT = Seconds(10e-6), Seconds(1e-3)
ROW_TABLES = ("adult", "california_housing", "spambase")
LARGE_ROWS, LARGE_COLUMNS, SPARE_BYTES = 2_000_000, 50, 100e6


def _load(name: str) -> tuple[Any, Any, str]:
    """Return shuffled X and y, and the name of the estimator's class."""
    X, y, estimator = tables.read(name)
    X = X.sample(frac=1, random_state=0)
    return X.reset_index(drop=True), y[X.index].reset_index(drop=True), estimator


def _fit(name: str, options: Options) -> tuple[Row, bool]:
    """Return the times, and whether both learned about as much."""
    import nnc

    warnings.filterwarnings("ignore", ".*converged")
    X, y, estimator = _load(name)
    settings = SETTINGS | ({"max_iter": QUICK_EPOCHS} if options.quick else {})
    split = len(X) * 4 // 5
    models = {
        "nnc": getattr(nnc, estimator)(**settings),
        "scikit-learn": tables.sklearn_pipeline(X, estimator, settings),
    }
    timers = {key: timing.timer(model.fit, X[:split], y[:split]) for key, model in models.items()}
    best = timing.race(timers, 2)
    ours, theirs = (model.score(X[split:], y[split:]) for model in models.values())
    row: Row = {"table": name, "rows": f"{split:,}", **{k: Seconds(t) for k, t in best.items()}}
    row["ratio"] = Ratio(best["scikit-learn"] / best["nnc"])
    row["test scores"] = f"{ours:.3f}, {theirs:.3f}"
    return row, ours > theirs - 0.05


def _fits(options: Options, threads: int) -> Table:
    names = [name for name in tables.index() if options.wants_cell(name)]
    results = [workers.shared(threads).submit(_fit, name, options).result() for name in names]
    rows = [row for row, _ in results]
    epochs = QUICK_EPOCHS if options.quick else SETTINGS["max_iter"]
    notes = [
        f"100 hidden units, batches of 200, {epochs} epochs; from the frame, encoding included."
    ]
    faults = [f"{row['table']}: nnc's score is lower" for row, alike in results if not alike]
    return Table(on_threads("Estimator's fit", threads), rows, notes, faults, len(rows))


def _one_row(name: str, options: Options) -> list[Row]:
    import polars as pl
    import pyarrow as pa  # type: ignore[import-untyped]

    import nnc
    from nnc.backend import engine_of

    X, y, estimator = _load(name)
    model = getattr(nnc, estimator)(max_iter=2, random_state=0).fit(X, y).model_
    frame = X[:1].copy()
    forms = {
        "array": frame.to_numpy()[0],
        "dict": frame.to_dict("records")[0],
        "pandas": frame,
        "Polars": pl.from_pandas(frame),
        "Arrow": pa.Table.from_pandas(frame),
    }
    scaled = next(model.verification_cases(frame))[1].X[0]
    timers = {form: timing.timer(model.predict, row) for form, row in forms.items()}
    network = engine_of().Parameters(model.architecture, model.members[0].copy())
    timers["network"] = timing.timer(network.predict, scaled)
    best = timing.race(timers, options.rounds)
    networks = Seconds(best["network"] * len(model.members))
    return [
        {
            "table": f"{name}, {X.shape[1]} columns",
            "row as": form,
            "networks": networks,
            "predict": Seconds(best[form]),
            "added": Seconds(max(0.0, best[form] - networks)),
            **limited(
                best[form] - networks, ROW_LIMIT if form in ("array", "dict") else FRAME_LIMIT
            ),
        }
        for form in forms
    ]


def _mixed_table(rows: int) -> tuple[Any, Any]:
    """Return a frame with floats, gaps, integers, booleans, dates, text and categoricals."""
    import numpy as np
    import pandas as pd

    random = np.random.default_rng(0)
    words = pd.array([f"word {i}" for i in range(12)], "str")
    makers = [
        lambda: random.normal(size=rows),
        lambda: random.lognormal(size=rows),
        lambda: random.random(rows, np.float32),
        lambda: np.where(random.random(rows) < 0.1, np.nan, random.normal(size=rows)),
        lambda: random.integers(1000, size=rows),
        lambda: random.random(rows) < 0.3,
        lambda: (
            np.datetime64("2020-01-01", "s") + random.integers(10**8, size=rows).astype("m8[s]")
        ),
        lambda: words.take(random.integers(12, size=rows)),
        lambda: words.take(random.integers(5, size=rows)),
        lambda: pd.Categorical.from_codes(random.integers(12, size=rows), words),
    ]
    X = pd.DataFrame({f"x{j}": makers[j % 10]() for j in range(LARGE_COLUMNS)}, copy=False)
    return X, X["x0"] * X["x10"] + (X["x7"] == "word 1") + 0.1 * random.normal(size=rows)


def _large(rows: int, library: str) -> Row:
    import polars as pl
    import pyarrow as pa

    import nnc

    X, y = _mixed_table(rows)
    X = pl.from_pandas(X) if library == "Polars" else X
    estimator = nnc.MLPRegressor(max_iter=1, random_state=0)
    estimator.fit(X[:20_000], y[:20_000])  # loads what is imported on first use
    # Memory that has been freed but kept would hide what the fit takes.
    pa.default_memory_pool().release_unused()
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")
    before, start = _status("VmRSS"), time.perf_counter()
    estimator.fit(X, y)
    seconds, extra = time.perf_counter() - start, Bytes(_status("VmHWM") - before)
    return {
        "frame": library,
        "rows": f"{rows:,}",
        "time": Seconds(seconds),
        "a row": Seconds(seconds / rows),
        "extra memory": extra,
        **limited(extra, Bytes(4 * rows * LARGE_COLUMNS + SPARE_BYTES)),
    }


def _large_tables(options: Options) -> Iterator[Row]:
    for library in filter(options.wants_cell, ("pandas", "Polars")):
        for rows in (LARGE_ROWS // 4, LARGE_ROWS):
            with workers.start(CORES[: max(options.threads)]) as fresh:
                yield fresh.submit(_large, rows, library).result()


def run(options: Options) -> Iterator[Table]:
    title = f"One epoch of the default estimator on {LARGE_COLUMNS} mixed columns"
    if options.wants_table(title):
        yield Table(on_threads(title, max(options.threads)), list(_large_tables(options)))
    if not os.environ.get("NNC_TEST_DATA"):
        yield Table("Estimators on real tables", [], ["Skipped: NNC_TEST_DATA is not set."])
        return
    if options.wants_table(title := "Model.predict on one row"):
        jobs = [workers.shared(1).submit(_one_row, name, options) for name in ROW_TABLES]
        yield Table(title, [row for job in jobs for row in job.result()])
    for threads in options.threads:
        if options.wants_table(on_threads("Estimator's fit", threads)):
            yield _fits(options, threads)
