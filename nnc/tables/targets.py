"""What a model predicts: labels or values, and how the networks' outputs stand for them."""

import warnings
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple, Self

import numpy as np

from nnc.arrays import canonical_csr, find_outside, is_sparse
from nnc.engine import Array, Scaling
from nnc.tables import text
from nnc.tables.cells import is_missing, spell
from nnc.tables.columns import Column
from nnc.tables.detect import detect_column
from nnc.tables.encoding import read_column
from nnc.tables.errors import CellError, TableError, TableWarning, brief, listing
from nnc.tables.sources import (
    ArraySource,
    Table,
    as_array,
    open_column,
    open_table,
    table_of_columns,
)

type Task = Literal["regression", "binary", "multiclass", "multilabel"]


class Target(NamedTuple):
    """Plain data. A prediction is `offset + scale · output`, for each output.

    A binary task has one output, the probability of its second label. The others have one for each
    label, or for each value. With a single label, that probability is always 1.
    """

    task: Task
    scale: tuple[float, ...]
    offset: tuple[float, ...]
    labels: tuple[Any, ...] = ()
    label_dtype: str = ""  # NumPy's name for the type of the labels that `predict` returns

    @classmethod
    def of_labels(cls, labels: Array) -> Self:
        """Return the target that chooses one of `labels`."""
        count = len(labels)
        plain = labels.astype(str) if labels.dtype.kind in "MS" else labels
        plain = plain.astype(np.int64) if labels.dtype.kind == "m" else plain
        outputs = 1 if count == 2 else count
        return cls(
            "binary" if count == 2 else "multiclass",
            (float(count > 1),) * outputs,
            (float(count == 1),) * outputs,
            tuple(v.item() if isinstance(v, np.generic) else v for v in plain.tolist()),
            labels.dtype.str,
        )

    @classmethod
    def of_flags(cls, count: int, dtype: Any = np.int64) -> Self:
        """Return the target that says yes or no to each of `count` labels."""
        ones, zeros = (1.0,) * count, (0.0,) * count
        return cls("multilabel", ones, zeros, tuple(range(count)), np.dtype(dtype).str)

    @property
    def outputs(self) -> int:
        """How many outputs the networks have."""
        return len(self.scale)

    @property
    def classes(self) -> Array:
        """The labels as an array."""
        dtype = np.int64 if self.task == "multilabel" else np.dtype(self.label_dtype or object)
        return np.fromiter(self.labels, object, len(self.labels)).astype(dtype)

    @property
    def scaling(self) -> Scaling:
        """What brings values to the scale of the networks' outputs."""
        scale = np.array([scale or 1.0 for scale in self.scale])
        return Scaling(np.array(self.offset), scale, np.zeros(self.outputs))


class Answers(NamedTuple):
    """Targets as read: class indices (rows,), or else (rows, outputs) in the user's units."""

    target: Target
    y: Array
    missing: Array  # the rows that have a gap in y; their entries there are 0


def _open(y: Any) -> Table:
    if y is None:
        raise TableError("Fitting requires y to be passed, but the target y is None.")
    if is_sparse(y):
        y = canonical_csr(y).toarray()
    if isinstance(y, list | tuple):
        y = as_array(y)
    if len(getattr(y, "shape", ())) > 1:
        table = open_table(y)
        if not table.shape[1]:
            raise TableError("y has no columns.")
        return table
    return table_of_columns([0], [open_column(y)])


def _numbers(table: Table, kind: Literal["number", "boolean"]) -> tuple[Array, Array]:
    """Return the table as a matrix, and its rows that have gaps."""
    columns = []
    for position in range(table.shape[1]):
        called = "y" if table.shape[1] == 1 else f"Column {position} of y"
        source = table.source(position)
        column = detect_column(table, source, None, Column(kind=kind), called)
        values = read_column(source, slice(0, table.shape[0]), column, called)
        for row in np.flatnonzero(np.isinf(values))[:1]:
            raise CellError(float(values[row]), "is infinite.").at(called, int(row))
        columns.append(values if values.dtype.char != "g" else values.astype(np.float64))
    y = columns[0][:, None] if len(columns) == 1 else np.column_stack(columns)
    missing = np.flatnonzero(np.isnan(y).any(axis=1))
    return np.nan_to_num(y) if len(missing) else y, missing


def _require_outputs(count: int, known: Target) -> None:
    expected = known.outputs if known.task in ("regression", "multilabel") else 1
    if count != expected:
        raise TableError(f"y has {count} columns, but the model was fitted on {expected}.")


def read_values(y: Any, known: Target | None) -> Answers:
    """Read the targets of a regression. A new target is not yet scaled."""
    values, missing = _numbers(_open(y), "number")
    count = values.shape[1]
    target = known or Target("regression", (0.0,) * count, (0.0,) * count)
    _require_outputs(count, target)
    return Answers(target, values, missing)


def read_labels(y: Any, known: Target | None, classes: Any = None) -> Answers:
    """Read a classification's targets. The labels are `known`'s, `classes`, or those in y."""
    table = _open(y)
    if known is not None:
        _require_outputs(table.shape[1], known)
    if table.shape[1] > 1:
        return _read_flags(table, known)
    codes, found = _factorise_labels(table)
    target = known or _target_of(table, found)
    if classes is not None:
        declared = _open(list(classes) if isinstance(classes, set | range) else classes)
        target = _target_of(declared, _factorise_labels(declared)[1])
        if known is not None and set(known.labels) != set(target.labels):
            raise TableError(
                f"classes has {listing(target.labels)}, but was {listing(known.labels)} before."
            )
        target = known or target
    indices = np.array([*_indices_of(found, target), 0], np.int32)[codes]
    return Answers(target, indices, np.flatnonzero(codes < 0))


def _read_flags(table: Table, known: Target | None) -> Answers:
    advice = "Several columns of y are yes-or-no labels; fit a model for each column of classes."
    try:
        flags, missing = _numbers(table, "boolean")
    except TableError as error:
        raise TableError(f"{error} {advice}") from None
    for row, column in np.argwhere((flags != 0) & (flags != 1))[:1]:
        raise TableError(
            f"Unknown label type: y has {flags[row, column]} in row {row}, column {column}. "
            + advice
        )
    dtype = flags.dtype if flags.dtype.kind in "biu" else np.int64
    return Answers(known or Target.of_flags(table.shape[1], dtype), flags, missing)


def _factorise_labels(table: Table) -> tuple[Array, list[Any]]:
    """Return a code for each row, -1 for a gap, and the labels that the codes index."""
    source = table.source(0)
    codes = np.empty(table.shape[0], np.int32)
    index: dict[Any, int] = {}
    for rows in table.blocks(1):
        try:
            local, values = source.distinct(rows)
        except CellError as error:
            raise error.at("y") from None
        for value in values if source.kind != "category" else ():
            if isinstance(value, float) and not (value.is_integer() or is_missing(value)):
                raise TableError(
                    f"Unknown label type: continuous. y has {value}, which is no class. Use a "
                    "regressor, or turn the classes into text."
                )
        found = [-1 if is_missing(v) else index.setdefault(v, len(index)) for v in values]
        codes[rows] = np.array(found, np.int32)[local]
    return codes, list(index)


def _target_of(table: Table, found: list[Any]) -> Target:
    try:
        ordered = sorted(found)
    except TypeError:
        kinds = {type(label): label for label in found}
        raise TableError(
            f"Unknown label type: y mixes types, as in {listing([*kinds.values()])}. Give it one."
        ) from None
    source = table.source(0)
    if isinstance(source, ArraySource) and source.values.dtype != object:
        return Target.of_labels(np.array(ordered, source.values.dtype))
    if all(isinstance(label, int | float | np.number | np.bool_) for label in ordered):
        return Target.of_labels(np.array(ordered))
    _warn_of_lookalikes(ordered)
    return Target.of_labels(np.fromiter(ordered, object, len(ordered)))


def _warn_of_lookalikes(labels: Sequence[Any]) -> None:
    first: dict[str, Any] = {}
    for label in labels:
        name = text.tidy(str(label))
        # A single letter's case is often the very thing to predict.
        other = first.setdefault(name.casefold() if len(name) > 1 else name, label)
        if other != label:
            warnings.warn(
                f"y has both {brief(other)} and {brief(label)}, which are different classes. "
                "If they mean the same, spell them alike.",
                TableWarning,
                stacklevel=2,
            )
            return


def _indices_of(found: Sequence[Any], target: Target) -> list[int]:
    """Look labels up by value, or failing that by name: a partition may have "1" for 1."""
    classes = list(target.classes)
    index = {spell(label): position for position, label in enumerate(classes)}
    index |= {label: position for position, label in enumerate(classes)}
    indices = [index.get(label, index.get(spell(label), -1)) for label in found]
    if -1 in indices:
        raise TableError(
            f"y has {brief(found[indices.index(-1)])}, which is not among the model's classes: "
            f"{listing(target.labels)}."
        )
    return indices


def require_counts(y: Array) -> None:
    """Refuse targets that the Poisson loss cannot take."""
    if place := find_outside(y, 0, np.inf):
        raise TableError(f"y has {y[place]} in row {place[0]}, but a Poisson count is at least 0.")
