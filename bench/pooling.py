"""One table from several runs of it."""

from collections.abc import Sequence
from dataclasses import replace
from statistics import geometric_mean, median, mode
from typing import Any

from bench.report import Ratio, Row, Table


def _typical(values: Sequence[Any]) -> Any:
    """Return the median figure, in its class, or the commonest text."""
    if any(isinstance(value, str) for value in values):
        return mode(values)
    return type(values[0])(median(values))


def _typical_row(rows: Sequence[Row]) -> Row:
    return {name: _typical([row[name] for row in rows if name in row]) for name in rows[0]}


def pooled(runs: Sequence[Table]) -> Table:
    """Return the medians, with the range of the runs' means, and the faults of any run."""
    note = f"Medians of {len(runs)} runs."
    if means := [geometric_mean(ratios.values()) for run in runs if (ratios := run.ratios())]:
        note += f" Their means went from {Ratio(min(means))} to {Ratio(max(means))}."
    return replace(
        runs[0],
        rows=[_typical_row(rows) for rows in zip(*(run.rows for run in runs), strict=True)],
        notes=[*runs[0].notes, note],
        faults=[fault for run in runs for fault in run.faults],
    )
