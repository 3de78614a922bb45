"""Batches of 1 to all rows, a few rows, `step`, tiny epochs, gradients and Jacobians."""

from collections.abc import Iterator
from dataclasses import replace

from bench.cases import GRID, LARGE, MEDIUM, SMALL, Case
from bench.compare import Comparison, compare
from bench.options import Options
from bench.report import Table

FULL_BATCH = 30_000
FOUR_ROWS = Case((2, 8, 1), "tanh", "sigmoid", 4, batches=1, epochs=10_000, note="10,000 epochs")
CONTROLLER = Case((6, 64, 64, 3), "tanh", "linear", 1, "jacobian")


def _batch_sizes(case: Case) -> list[Case]:
    return [
        *(replace(case, batch=size, note=f"batch {size}") for size in (1, 4, 16, 128, 2048)),
        replace(case, batch=FULL_BATCH, batches=1, epochs=2, note=f"all {FULL_BATCH:,} rows"),
    ]


def run(options: Options) -> Iterator[Table]:
    shapes = (SMALL, MEDIUM, LARGE)
    few = [case.on_rows(n, note=f"{n} rows") for case in shapes for n in (2, 3, 4, 8, 21, 64)]
    kept = [replace(case.on_rows(1), kept=True) for case in GRID]
    derivatives = [
        case.on_rows(rows, job, f"{job}, {rows:,} row{'s' * (rows > 1)}")
        for job in ("gradients", "backward")
        for case, rows in ((SMALL, 1), (SMALL, 100), (MEDIUM, 100), (LARGE, 1000))
    ]
    per_row = [replace(case, per_row=True) for case in derivatives]
    jacobians = [replace(CONTROLLER, sizes=s) for s in ((2, 90, 90, 50), (200, 300, 300, 1))]
    tables = [
        Comparison("Batch sizes, a training step", _batch_sizes(SMALL) + _batch_sizes(MEDIUM)),
        Comparison("Predicting a few rows", few),
        Comparison("One row, with the results kept", kept),
        Comparison("`step` on one row", [case.on_rows(1, "step") for case in shapes]),
        Comparison("An epoch of four rows", [FOUR_ROWS]),
        Comparison("`gradients` and `backward`, by the parameters", derivatives),
        Comparison("`gradients` and `backward`, by the inputs too", per_row),
        Comparison("`value_and_jacobian` of one row", [CONTROLLER, *jacobians]),
    ]
    return compare(tables, options)
