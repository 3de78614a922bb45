"""What is raised about a table."""

from collections.abc import Sequence
from reprlib import Repr

from nnc.errors import InputError, InputTypeError

_BRIEF = Repr()
_BRIEF.maxstring = _BRIEF.maxother = 80
_BRIEF.maxlist = 8


class TableError(InputError):
    """A table cannot be read as it stands."""


class TableTypeError(TableError, InputTypeError):
    """A table, or a value in it, is of a type that cannot be read."""


class TableWarning(UserWarning):
    """A table was read in a way that its owner should know of."""


class CellError(TableError):
    """One value cannot be read. Whoever knows its column and row reports it with `at`."""

    def __init__(self, value: object, cause: str) -> None:
        super().__init__(value, cause)
        self.value, self.cause = value, cause

    def at(self, column: str, row: int | None = None) -> TableError:
        """Return the error for the user."""
        place = "" if row is None else f" in row {row}"
        return TableError(f"{column} has {brief(self.value)}{place}, which {self.cause}")


def brief(value: object) -> str:
    """Quote a user's value, at a length that fits a message."""
    return _BRIEF.repr(value)


def listing(values: Sequence[object]) -> str:
    """Quote the first few of a user's values."""
    return brief(list(values))[1:-1]
