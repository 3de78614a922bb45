"""The plane on which a model of many columns is drawn."""

from collections.abc import Callable, Sequence
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from nnc.engine import Array
from nnc.errors import InputError, InputTypeError
from nnc.plot.answers import Question
from nnc.plot.subject import lengths
from nnc.tables.columns import Column
from nnc.tables.errors import listing

_CANDIDATES = 64  # columns whose effect is measured: the widest, in the model's own scale
_PROBES = 128  # rows on which it is measured
_PLAINNESS = 0.1  # how much more faithful principal components must be, as they are harder to read


class Plane(NamedTuple):
    """Places rows on a plane, and turns places back into rows."""

    places: Array  # (rows, 2); NaN where a row lacks the value
    rows_at: Callable[[Array], Array]
    positions: tuple[int, ...] = ()  # of its two columns; none for principal components


def is_discrete(column: Column) -> bool:
    """Say whether the column has no values between the whole numbers."""
    return column.kind in ("category", "boolean")


def levels(column: Column) -> Sequence[str]:
    """Return the name of each value of a discrete column."""
    return column.categories or ("False", "True")


def choose_plane(question: Question, columns: Any) -> Plane:
    """Return the plane of the given columns; or else the one that tells most about the model."""
    typical = np.array([*map(_typical, question.rows.T, question.columns, strict=True)])
    if columns is not None:
        return _of_columns(question, typical, _positions(question.columns, columns))
    usable = [j for j, column in enumerate(question.columns) if column.kind != "ignored"]
    if len(usable) < 2:
        raise InputError("a decision boundary needs two columns, but the model reads only one")
    if len(usable) == 2:
        return _of_columns(question, typical, usable)

    # Each column in the unit in which the model sees it; a column without one is held still.
    units = np.array([c.scale * (c.is_measured and not is_discrete(c)) for c in question.columns])
    deviations = np.nan_to_num(question.rows - typical) / np.where(units > 0, units, np.inf)
    for j in np.flatnonzero([column.soft_clip for column in question.columns]):
        deviations[:, j] = np.clip(deviations[:, j], *question.columns[j].soft_clip * np.r_[-1, 1])
    widths = np.where(units > 0, lengths(deviations, 0), np.inf)
    widths[[not (column.scale or column.categories) for column in question.columns]] = -1
    candidates = sorted(usable, key=lambda j: -widths[j])[:_CANDIDATES]
    plane = _of_columns(question, typical, _most_telling(question, candidates))
    if np.count_nonzero(units) > 2 and len(deviations) > 2:
        principal = _of_components(typical, units, deviations)
        if faithfulness(question, principal) > faithfulness(question, plane) + _PLAINNESS:
            return principal
    return plane


def faithfulness(question: Question, plane: Plane) -> float:
    """Compare the model's answers for the rows with those at their places on the plane.

    For classes this is the share that agree. For values it is the share of variance explained.
    """
    placed = ~np.isnan(plane.places).any(axis=1)
    if not placed.any():
        return 0.0
    real = question.ask(question.rows[placed]).values
    flat = question.ask(plane.rows_at(plane.places[placed])).values
    if question.labels:
        return float(np.mean(real == flat))
    return max(0.0, 1 - float(np.mean((real - flat) ** 2) / (real.var() or 1)))


def _typical(values: Array, column: Column) -> float:
    values = values[~np.isnan(values)]
    if not len(values):
        return np.nan
    if is_discrete(column):
        found, counts = np.unique(values, return_counts=True)
        return float(found[counts.argmax()])
    return float(np.median(values))


def _positions(columns: Sequence[Column], wanted: Any) -> list[int]:
    if not isinstance(wanted, tuple | list) or len(wanted) != 2:
        raise InputTypeError(f"columns must be a pair of names or positions, not {wanted!r}")
    names, positions = [column.name for column in columns], []
    for key in wanted:
        if key is not None and key in names:
            positions.append(names.index(key))
        elif isinstance(key, Integral) and 0 <= int(key) < len(names):
            positions.append(int(key))
        else:
            known = f"0 to {len(names) - 1}" if names[0] is None else listing(names)
            raise InputError(f"there is no column {key!r}; the columns are {known}")
        if columns[positions[-1]].kind == "ignored":
            raise InputError(f"the model ignores column {key!r}, which held nothing to learn from")
    if positions[0] == positions[1]:
        raise InputError(f"columns must be two different columns, not {wanted!r}")
    return positions


def _most_telling(question: Question, candidates: list[int]) -> list[int]:
    """Return the two columns whose shuffling changes the model's answers most."""
    generator = np.random.default_rng(0)
    rows = generator.permutation(question.rows)[:_PROBES]
    before, effects = question.ask(rows), []
    for j in candidates:
        shuffled = rows.copy()
        shuffled[:, j] = np.roll(rows[:, j], 1)
        after = question.ask(shuffled)
        changes = np.abs(after.values - before.values)
        if question.labels:  # by how much the lead of the row's own class changes
            changes = np.abs(np.where(changes, -after.leads, after.leads) - before.leads)
        effects.append(np.minimum(changes, 5 if question.labels else np.inf).mean())
    return sorted(candidates[i] for i in np.argsort(effects, kind="stable")[-2:])


def _of_columns(question: Question, typical: Array, positions: list[int]) -> Plane:
    def rows_at(places: Array) -> Array:
        rows = np.tile(typical, (len(places), 1))
        for j, values in zip(positions, places.T, strict=True):
            column = question.columns[j]
            discrete = is_discrete(column)
            rows[:, j] = np.clip(values.round(), 0, len(levels(column)) - 1) if discrete else values
        return rows

    return Plane(question.rows[:, positions], rows_at, tuple(positions))


def _of_components(typical: Array, units: Array, deviations: Array) -> Plane:
    mean = deviations.mean(axis=0)
    centred = deviations - mean
    # Subspace iteration: a full decomposition of a wide table would take longer than all the rest.
    basis = np.random.default_rng(0).normal(size=(centred.shape[1], min(8, *centred.shape)))
    for _ in range(8):
        basis = np.linalg.qr(centred.T @ (centred @ basis))[0]
    directions = np.linalg.svd(centred @ basis, full_matrices=False)[2][:2] @ basis.T
    origin, steps = typical + mean * units, directions * units
    return Plane(centred @ directions.T, lambda places: origin + places @ steps)
