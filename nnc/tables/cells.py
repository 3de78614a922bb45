"""Single values of any Python type, and the number that a column makes of each."""

import re
from collections.abc import Sequence
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from math import inf, nan
from numbers import Real
from typing import Any

import numpy as np

from nnc.engine import Array
from nnc.tables import text
from nnc.tables.columns import Column
from nnc.tables.errors import CellError

_NUMBER_TYPES = (float, int, Real, Decimal, np.bool_)
_WHOLE_WITH_POINT = re.compile(r"(-?\d+)\.0")


def is_missing(value: Any) -> bool:
    """Return whether a value is None, NaN, NaT, pandas' NA, masked or blank."""
    if isinstance(value, str | bytes):
        return not value or value.isspace()
    if value is None or value is np.ma.masked or type(value).__name__ == "NAType":
        return True
    return bool(value != value)


def decoded(value: Any) -> Any:
    """Return bytes as text, and any other value as it is."""
    return value.decode(errors="replace") if isinstance(value, bytes) else value


def to_seconds(moments: Array) -> Array:
    """Return datetime64 as seconds since 1970, or timedelta64 as seconds; NaN for NaT."""
    spans = moments - np.datetime64(0, "s") if moments.dtype.kind == "M" else moments
    seconds: Array = spans / np.timedelta64(1, "s")
    return seconds


def quantity(value: Any) -> tuple[str, float]:
    """Return the kind of column that a value other than text belongs in, and its number there."""
    if isinstance(value, np.datetime64 | np.timedelta64):
        kind = "date" if isinstance(value, np.datetime64) else "duration"
        return kind, float(to_seconds(np.asarray(value)))
    if isinstance(value, bool | np.bool_):
        return "boolean", float(value)
    if isinstance(value, _NUMBER_TYPES):
        try:
            return "number", float(value)
        except OverflowError:
            return "number", inf
    if isinstance(value, date):
        moment = value if isinstance(value, datetime) else datetime.combine(value, time())
        return "date", text.seconds_since_1970(moment)
    if isinstance(value, timedelta):
        return "duration", value.total_seconds()
    if isinstance(value, time):
        return "duration", (
            value.hour * 60 + value.minute
        ) * 60 + value.second + value.microsecond / 1e6
    return "category", nan


def fits(found: str, kind: str) -> bool:
    """Return whether values of the kind `found` can stand in a column of `kind`."""
    return found == kind or (found in ("number", "boolean") and kind in ("number", "boolean"))


def read_quantities(values: Sequence[Any], kind: str, notation: str) -> tuple[list[float], str]:
    """Return a measured column's values as numbers, and the notation of any text among them."""
    values = [*map(decoded, values)]
    numbers = [nan] * len(values)
    written = []
    for position, value in enumerate(values):
        if isinstance(value, str):
            if not text.means_missing(value):
                written.append(position)
        elif not is_missing(value):
            found, numbers[position] = quantity(value)
            if not fits(found, kind):
                raise text.not_of_kind(value, kind)
    if written:
        parsed, notation = text.parse_column([values[p] for p in written], kind, notation)
        for position, number in zip(written, parsed, strict=True):
            numbers[position] = number
    return numbers, notation


def spell(value: Any) -> str:
    """Return a category's name. 3.0 and "3.0" are "3", since a gap turns integers to floats."""
    name = text.tidy(str(decoded(value)))
    whole = _WHOLE_WITH_POINT.fullmatch(name)
    return whole[1] if whole else name


def fold(name: str) -> str:
    """Return what two names share if they differ only in case, or in how a number is written."""
    number = text.parse_number(name) if name[:1].isdigit() and len(name) < 16 else None
    return name.casefold() if number is None else spell(number)


class CategoryIndex(dict[Any, float]):
    """From any value to its category's index; NaN if it is missing or was not seen in training."""

    def __init__(self, column: Column) -> None:
        spellings = [(name, index) for index, name in enumerate(column.categories)]
        spellings += column.aliases
        super().__init__({name: float(index) for name, index in spellings})
        self._folded: dict[str, float] = {}
        for name, index in spellings:
            if self._folded.setdefault(fold(name), float(index)) != index:
                self._folded[fold(name)] = nan  # no telling which was meant
        self._all_words = all(text.kind_of_text(name) == "category" for name in column.categories)
        self._example = column.categories[0]

    def __missing__(self, value: Any) -> float:
        if is_missing(value):
            return nan
        name = spell(value)
        index = self.get(name)
        if index is None:
            index = self._folded.get(fold(name))
        if index is not None:
            return index
        if self._all_words and not isinstance(value, str) and quantity(value)[0] != "category":
            raise CellError(value, f"is not text, unlike its categories ({self._example!r}, ...).")
        return nan
