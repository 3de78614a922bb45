"""Reads tables and single rows as float64: one number for each of a model's columns."""

import struct
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from math import nan
from operator import itemgetter
from typing import Any, NoReturn

import numpy as np

from nnc.arrays import READABLE_CODES, sparse_rows
from nnc.engine import Array, Rows
from nnc.tables import text
from nnc.tables.cells import CategoryIndex, fits, read_quantities
from nnc.tables.columns import Column, Name, title
from nnc.tables.errors import CellError, TableError, listing
from nnc.tables.sources import Source, Table, not_a_cell

INFINITE = "is infinite. Correct it, or make it a missing value (NaN)."
# Other types may convert to floats and be none: NumPy's dates, durations, text and complex numbers.
_PLAIN_TYPES = frozenset(
    {float, int, bool, type(None), *(np.dtype(c).type for c in READABLE_CODES)}
)


def _loosely(name: object) -> str:
    return text.tidy(str(name)).casefold()


def match_columns(
    columns: Sequence[Column], names: Sequence[Name] | None, width: int
) -> Sequence[int]:
    """Return where each column is in a table: by name if both have names, else by position.

    An ignored column may be absent, and is then at -1. Columns that are not asked for do no harm.
    """
    if names is None or columns[0].name is None:
        if width != len(columns):
            raise TableError(
                f"X has {width} features, but Model is expecting {len(columns)} features as input."
            )
        return range(width)
    exact: dict[Name | None, int] = {name: position for position, name in enumerate(names)}
    positions = [exact.get(column.name, -1) for column in columns]
    if -1 not in positions:
        return positions
    spare: dict[str, list[int]] = {}
    for position in set(range(width)) - set(positions):
        spare.setdefault(_loosely(names[position]), []).append(position)
    absent = []
    for index, column in enumerate(columns):
        if positions[index] < 0:
            alike = spare.pop(_loosely(column.name), [])
            if len(alike) == 1:
                positions[index] = alike[0]
            elif column.kind != "ignored":
                absent.append(column.name)
    if absent:
        raise TableError(
            f"X lacks the column{'s' * (len(absent) > 1)} {listing(absent)}, which the model was "
            f"fitted on. It has {listing(names)}."
        )
    return positions


def read_column(
    source: Source, rows: slice, column: Column, called: str, index: CategoryIndex | None = None
) -> Array:
    """Return a block of one column as numbers. `called` is its name in a message."""
    if fits(source.kind, column.kind) and index is None:
        return source.numbers(rows)
    values: list[Any] = []
    try:
        codes, values = source.distinct(rows)
        if index is None:
            numbers = read_quantities(values, column.kind, column.notation)[0]
        else:
            numbers = [index[value] for value in values]
    except CellError as error:
        code = next((code for code, value in enumerate(values) if value is error.value), None)
        row = None if code is None else rows.start + int(np.argmax(codes == code))
        raise error.at(called, row) from None
    return np.array(numbers, np.float64)[codes]


def _read_quantity(column: Column, value: Any) -> float:
    return read_quantities((value,), column.kind, column.notation)[0][0]


class Encoder:
    """Reads for one list of columns. Immutable."""

    def __init__(self, columns: Sequence[Column]) -> None:
        self.columns = columns
        self._indices = {j: CategoryIndex(c) for j, c in enumerate(columns) if c.categories}
        # Whether an array of numbers is already what the engines read.
        self.takes_numbers = all(column.is_measured for column in columns)
        self._has_times = any(column.kind in ("date", "duration") for column in columns)
        self._keys = [j if c.name is None else c.name for j, c in enumerate(columns)]
        self._values_of = itemgetter(*self._keys)
        self._pack = struct.Struct(f"{len(columns)}d").pack
        self._readers = [
            (j, self._reader(j))
            for j, c in enumerate(columns)
            if c.kind not in ("number", "boolean")
        ]

    def _reader(self, position: int) -> Callable[[Any], float]:
        column = self.columns[position]
        if column.categories:
            return self._indices[position].__getitem__
        return partial(_read_quantity, column) if column.is_measured else lambda value: nan

    def _title(self, position: int) -> str:
        return title(self.columns[position].name, position)

    def named_row(self, row: Mapping[Any, Any]) -> Array:
        """Read one row whose values go by name, or by position if the columns have no names."""
        try:
            if type(row) is dict:  # a defaultdict would make up values
                values = self._values_of(row)
                return self.row(values if len(self._keys) > 1 else [values])
        except KeyError:
            pass
        named = [c._replace(name=key) for c, key in zip(self.columns, self._keys, strict=True)]
        return self._pick(list(row.values()), match_columns(named, list(row), len(row)))

    def array_row(self, X: Array) -> Array:
        """Read an array of one row, 1-D or 2-D, and keep its shape."""
        if X.dtype.kind in "iuf" and self._has_times:  # which an array of numbers gives in seconds
            match_columns(self.columns, None, X.size)
            filled = np.ma.filled(X.astype(np.float64), nan)
            return self._look_up(np.asarray(filled).reshape(1, -1)).reshape(X.shape)
        values = list(X.flat) if X.dtype.kind in "Mm" else X.tolist()
        row = self.row(values[0] if X.ndim == 2 and X.dtype.kind not in "Mm" else values)
        return row if X.ndim == 1 else row[None]

    def first_row(self, table: Table) -> Array:
        """Read a table's first row, at a fraction of the cost of visiting each column."""
        positions = match_columns(self.columns, table.names, table.shape[1])
        return self._pick(table.first_row(), positions)

    def _pick(self, values: Sequence[Any], positions: Sequence[int]) -> Array:
        return self.row([values[position] if position >= 0 else None for position in positions])

    def row(self, values: Sequence[Any]) -> Array:
        """Read one row whose values are in order."""
        numbers = list(values)
        try:
            for position, read in self._readers:
                numbers[position] = read(numbers[position])
            if not _PLAIN_TYPES.issuperset(map(type, numbers)):
                raise TypeError
            try:
                return np.frombuffer(self._pack(*numbers))
            except struct.error:
                return np.frombuffer(self._pack(*[nan if v is None else v for v in numbers]))
        except struct.error, CellError, TypeError, IndexError, OverflowError:
            return self._row_with_care(values)

    def _row_with_care(self, values: Sequence[Any]) -> Array:
        """Read a row that has text or unusual gaps in its columns of numbers, or a mistake."""
        if len(values) != len(self.columns):
            match_columns(self.columns, None, len(values))
        numbers = list(values)
        for position, value in enumerate(values):
            try:
                if type(value).__hash__ is None and value is not np.ma.masked:
                    raise not_a_cell([value])
                if self.columns[position].kind != "number" or type(value) is not float:
                    numbers[position] = self._reader(position)(value)
            except CellError as error:
                raise error.at(self._title(position)) from None
        return np.array(numbers, np.float64)

    def whole(self, table: Table) -> Rows | None:
        """Return the table itself, if the engines can read it in place."""
        if table.matrix is None or not self.takes_numbers:
            return None
        match_columns(self.columns, None, table.shape[1])
        matrix: Rows = sparse_rows(table.matrix) if table.is_sparse else table.matrix
        return matrix

    def blocks(self, table: Table) -> Iterator[tuple[slice, Array]]:
        """Yield runs of rows, each with a dense block that is valid until the next."""
        positions = match_columns(self.columns, table.names, table.shape[1])
        if table.matrix is not None:
            for rows in table.blocks():
                block = table.matrix[rows].toarray() if table.is_sparse else table.matrix[rows]
                yield rows, block if self.takes_numbers else self._look_up(block)
            return
        used = [j for j, column in enumerate(self.columns) if column.kind != "ignored"]
        sources = [table.source(positions[j]) for j in used]
        buffer = None
        for rows in table.blocks(len(self.columns)):
            count = rows.stop - rows.start
            if buffer is None:
                buffer = np.full((len(self.columns), count), np.nan)
            for j, source in zip(used, sources, strict=True):
                column, index = self.columns[j], self._indices.get(j)
                buffer[j, :count] = read_column(source, rows, column, self._title(j), index)
            yield rows, buffer[:, :count].T

    def _look_up(self, block: Array) -> Array:
        """Read an array of numbers, some of which name categories."""
        block = block.astype(np.float64)
        for j, column in enumerate(self.columns):
            if not column.is_measured:
                found, codes = np.unique(block[:, j], return_inverse=True)
                try:
                    block[:, j] = np.array([*map(self._reader(j), found.tolist())])[codes]
                except CellError as error:
                    raise error.at(self._title(j)) from None
        return block

    def explain(self, X: Rows, first_row: int | None, error: Exception) -> NoReturn:
        """Raise the reason why an engine found encoded rows not to be finite."""
        if isinstance(X, np.ndarray):
            X = np.atleast_2d(X)
            places = np.argwhere(np.isinf(X))[:1].tolist()
            found = [(row, position, X[row, position]) for row, position in places]
        else:
            found = [
                (
                    int(np.searchsorted(X.indptr, place, "right")) - 1,
                    X.indices[place],
                    X.data[place],
                )
                for place in np.flatnonzero(np.isinf(X.data))[:1]
            ]
        for row, position, value in found:
            place = None if first_row is None else first_row + int(row)
            raise CellError(float(value), INFINITE).at(self._title(int(position)), place) from None
        raise TableError(
            "The model's output is not finite: X has values far beyond those it was fitted on, "
            "or a missing value that this model cannot take."
        ) from error
