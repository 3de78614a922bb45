"""One view of every kind of table. Nothing is copied until a block of rows is asked for."""

import sys
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from numbers import Integral
from typing import Any, NamedTuple, Protocol

import numpy as np

from nnc.arrays import canonical_csr, is_sparse
from nnc.engine import Array
from nnc.tables.cells import to_seconds
from nnc.tables.columns import Name
from nnc.tables.errors import CellError, TableError, TableTypeError, listing

_BLOCK_CELLS = 2**19  # 4 MB of float64
_KINDS = {"b": "boolean", "M": "date", "m": "duration"} | dict.fromkeys("iuf", "number")


class Source(Protocol):
    """One column."""

    @property
    def kind(self) -> str:
        """The kind that its type declares, or "" for text and objects."""

    def numbers(self, rows: slice) -> Array:
        """Return the values of a declared quantity, with NaN for those that are missing."""

    def distinct(self, rows: slice) -> tuple[Array, list[Any]]:
        """Return a code for each row, and the values that the codes index, from either end."""


class Table(NamedTuple):
    """Rows and columns, whatever holds them."""

    shape: tuple[int, int]
    names: tuple[Name, ...] | None
    source: Callable[[int], Source]  # the column at a position
    first_row: Callable[[], Sequence[Any]]
    matrix: Any = None  # the whole table, if it is an array of numbers or a SciPy CSR matrix

    @property
    def is_sparse(self) -> bool:
        """Whether `matrix` is sparse."""
        return is_sparse(self.matrix)

    def blocks(self, width: int | None = None) -> Iterator[slice]:
        """Cut the rows into runs of which `width` columns, by default all, take little memory."""
        step = max(64, _BLOCK_CELLS // max(width or self.shape[1], 8))
        for start in range(0, self.shape[0], step):
            yield slice(start, min(start + step, self.shape[0]))


def _factorise(values: list[Any]) -> tuple[Array, list[Any]]:
    try:
        index = {value: code for code, value in enumerate(dict.fromkeys(values))}
    except TypeError:
        raise not_a_cell(values) from None
    return np.fromiter(map(index.__getitem__, values), np.intp, len(values)), list(index)


class _NotACellError(CellError):
    def at(self, column: str, row: int | None = None) -> TableError:
        return TableTypeError(*super().at(column, row).args)


def not_a_cell(values: Sequence[Any]) -> CellError:
    """Return the error for the list, dict or array that is among some values."""
    value = next((v for v in values if type(v).__hash__ is None), values[0])
    return _NotACellError(
        value, "is not one value: each argument must be a string, a number, a boolean or a date."
    )


class ArraySource:
    """A 1-D NumPy array."""

    def __init__(self, values: Array) -> None:
        _refuse_complex(values.dtype)
        self.values = values
        self.kind = _KINDS.get(values.dtype.kind, "")

    def numbers(self, rows: slice) -> Array:
        values = self.values[rows]
        values = to_seconds(values) if values.dtype.kind in "Mm" else values
        if isinstance(values, np.ma.MaskedArray):
            values = np.ma.filled(values.astype(np.float64), np.nan)
        return np.asarray(values)

    def distinct(self, rows: slice) -> tuple[Array, list[Any]]:
        values = self.values[rows]
        if not self.kind or isinstance(values, np.ma.MaskedArray):
            return _factorise(values.tolist())
        found, codes = np.unique(values, return_inverse=True)
        return codes, list(found) if values.dtype.kind in "Mm" else found.tolist()


class _PandasSource:
    """An extension array of pandas'."""

    def __init__(self, values: Any) -> None:
        self._values = values
        declared = str(values.dtype).startswith(("category", "dictionary"))
        self.kind = "category" if declared else _KINDS.get(values.dtype.kind, "")

    def numbers(self, rows: slice) -> Array:
        values = self._values[rows]
        if self.kind in ("date", "duration"):
            unit = f"{values.dtype.kind}8[us]"
            return to_seconds(values.to_numpy(unit, na_value=np.array("NaT", unit)[()]))
        return np.asarray(values.to_numpy(np.float64, na_value=np.nan))

    def distinct(self, rows: slice) -> tuple[Array, list[Any]]:
        try:
            codes, found = self._values[rows].factorize()
        except NotImplementedError:  # as for Arrow's lists
            return _factorise(self._values[rows].tolist())
        return codes, [*found.tolist(), None]  # a gap has the code -1


def _pandas_source(series: Any) -> Source:
    if isinstance(series.dtype, np.dtype):
        return ArraySource(series.to_numpy())
    return _PandasSource(series.array)


class _NarwhalsSource:
    """A column of Polars', Arrow's or any other library that narwhals knows."""

    def __init__(self, series: Any) -> None:
        import narwhals.stable.v2 as nw

        self._series = series
        dtype = series.dtype
        self._is_text = dtype in (nw.String, nw.Categorical, nw.Enum)
        needs_cast = dtype in (nw.Boolean, nw.Decimal, nw.Int128, nw.UInt128)
        self._float = nw.Float64 if needs_cast else None
        kinds: dict[Any, str] = {
            nw.Boolean: "boolean",
            nw.Date: "date",
            nw.Datetime: "date",
            nw.Duration: "duration",
            nw.Categorical: "category",
            nw.Enum: "category",
        }
        self.kind = "number" if dtype.is_numeric() else kinds.get(type(dtype), "")

    def numbers(self, rows: slice) -> Array:
        series = self._series[rows]
        values = (series.cast(self._float) if self._float else series).to_numpy()
        return ArraySource(values).numbers(slice(None))

    def distinct(self, rows: slice) -> tuple[Array, list[Any]]:
        series = self._series[rows]
        if self._is_text and series.implementation.is_pyarrow():
            values = series.to_arrow()
            # Its own dictionary may hold values that no row has.
            coded = (values.dictionary_decode() if self.kind else values).dictionary_encode()
            return coded.indices.fill_null(-1).to_numpy(), [*coded.dictionary.to_pylist(), None]
        if self._is_text and series.implementation.is_polars():
            import polars as pl

            values = series.to_polars()
            found = [name for name in values.unique(maintain_order=True) if name is not None]
            codes = values.cast(pl.Enum(found)).to_physical()
            codes = codes.cast(pl.Int32).fill_null(-1) if codes.has_nulls() else codes
            return codes.to_numpy(), [*found, None]
        return _factorise(series.to_list())


def is_pandas(X: object, class_name: str) -> bool:
    """Return whether X is a pandas "DataFrame" or "Series", without importing pandas."""
    return isinstance(X, getattr(sys.modules.get("pandas"), class_name, ()))


def open_table(X: Any) -> Table:
    """Open a frame, a matrix, a dict of columns, or a list of rows (lists or dicts)."""
    if isinstance(X, Table):
        return X
    if isinstance(X, np.ndarray):
        return _open_array(X)
    if is_pandas(X, "DataFrame"):
        # Not through narwhals, which hides the values of object columns, and is slow on one row.
        return _open_pandas(X)
    if is_sparse(X):
        return _open_sparse(X)
    if isinstance(X, Mapping):
        return table_of_columns(list(X), [open_column(values) for values in X.values()])
    if isinstance(X, list | tuple):
        if X and all(isinstance(row, Mapping) for row in X):
            names = list(dict.fromkeys(name for row in X for name in row))
            return open_table({name: [row.get(name) for row in X] for name in names})
        return _open_array(as_array(X))
    import narwhals.stable.v2 as nw

    in_partitions = hasattr(X, "npartitions") and hasattr(X, "columns")  # Dask's
    frame = None if in_partitions else nw.from_native(X, pass_through=True)
    if isinstance(frame, nw.DataFrame):
        names = frame.columns
        return Table(
            frame.shape,
            _checked_names(names),
            lambda position: _NarwhalsSource(frame.get_column(names[position])),
            lambda: frame.head(1).rows()[0],  # `row` takes Arrow twice as long
        )
    if in_partitions or isinstance(frame, nw.LazyFrame):
        raise TableTypeError(
            f"X is a lazy {type(X).__name__}. Collect or compute it, or pass it in partitions."
        )
    if not hasattr(X, "__array__"):
        raise TableTypeError(f"Expected a table or an array, got {type(X).__name__}.")
    return _open_array(np.asarray(X))


def open_column(values: Any) -> tuple[Source, int]:
    """Open one column, and count its rows."""
    if is_pandas(values, "Series"):
        return _pandas_source(values), len(values)
    if not isinstance(values, np.ndarray | list | tuple):
        import narwhals.stable.v2 as nw

        series = nw.from_native(values, series_only=True, pass_through=True)
        if isinstance(series, nw.Series):
            return _NarwhalsSource(series), len(series)
        if is_pandas(getattr(values, "dtype", None), "CategoricalDtype"):
            return _PandasSource(values), len(values)
    array = as_array(values)
    if array.ndim != 1:
        raise TableError(f"Expected a column of values, got something of shape {array.shape}.")
    return ArraySource(array), len(array)


def as_array(values: Any) -> Array:
    """Return an array in which every value has kept its type, as NumPy alone would not."""
    if not isinstance(values, list | tuple):
        array: Array = np.asanyarray(values)
        return array
    try:
        array = np.asarray(values)
    except ValueError:
        lengths = sorted({len(row) if hasattr(row, "__len__") else 1 for row in values})
        raise TableError(f"The rows are ragged: their lengths are {listing(lengths)}.") from None
    return np.array(values, object) if array.dtype.kind in "US" else array


def _refuse_complex(dtype: np.dtype[Any]) -> None:
    if dtype.kind == "c":
        raise TableTypeError("Complex data not supported: split it into real columns.")


def _refuse_other_than_2d(shape: tuple[int, ...]) -> None:
    if len(shape) != 2:
        raise TableError(
            f"Expected a 2-D table, got shape {shape}. Reshape your data: X.reshape(-1, 1) if it "
            "is one column, X.reshape(1, -1) if it is one row, X.reshape(len(X), -1) for images."
        )


def _checked_names(labels: Sequence[Any]) -> tuple[Name, ...]:
    names = tuple(
        n if type(n) is str else int(n) if isinstance(n, Integral) else str(n) for n in labels
    )
    if len(set(names)) < len(names):
        repeated = [name for name, count in Counter(names).items() if count > 1]
        raise TableError(f"More than one column is named {listing(repeated)}.")
    return names


def _open_array(X: Array) -> Table:
    if X.dtype.names and X.ndim == 1:
        return open_table({name: X[name] for name in X.dtype.names})
    _refuse_other_than_2d(X.shape)
    _refuse_complex(X.dtype)
    masked = np.ma.is_masked(X)
    array = X if masked else np.asarray(X)
    plain = array.dtype.kind in "biuf" and array.dtype.char != "g" and not masked
    return Table(
        (array.shape[0], array.shape[1]),
        None,
        lambda position: ArraySource(array[:, position]),
        lambda: list(array[0]) if array.dtype.kind in "Mm" else array[0].tolist(),
        array if plain else None,
    )


def _open_pandas(frame: Any) -> Table:
    return Table(
        frame.shape,
        _checked_names(frame.columns.tolist()),
        lambda position: _pandas_source(frame.iloc[:, position]),
        lambda: frame.to_numpy(object)[0].tolist(),
    )


def _open_sparse(X: Any) -> Table:
    _refuse_other_than_2d(X.shape)
    _refuse_complex(X.dtype)
    matrix = canonical_csr(X)
    return Table(
        matrix.shape,
        None,
        lambda position: ArraySource(matrix[:, [position]].toarray()[:, 0]),
        lambda: matrix[:1].toarray()[0].tolist(),
        matrix,
    )


def table_of_columns(labels: list[Any], columns: list[tuple[Source, int]]) -> Table:
    """Join opened columns."""
    lengths = sorted({length for _, length in columns}) or [0]
    if len(lengths) > 1:
        raise TableError(f"The columns differ in length: they have {listing(lengths)} rows.")

    def first_row() -> list[Any]:
        cells = (source.distinct(slice(1)) for source, _ in columns)
        return [values[codes[0]] for codes, values in cells]

    shape = (lengths[0], len(columns))
    return Table(shape, _checked_names(labels), lambda position: columns[position][0], first_row)
