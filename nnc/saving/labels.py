"""Class labels as text, with the names of their types."""

from collections.abc import Callable
from datetime import date, datetime, time
from decimal import Decimal
from typing import Any

_READERS: dict[str, Callable[[str], Any]] = {
    "bool": {"False": False, "True": True}.__getitem__,
    "int": int,
    "float": float,
    "str": str,
    "bytes": lambda text: text.encode(errors="surrogateescape"),
    "Decimal": Decimal,
    "date": date.fromisoformat,
    "datetime": datetime.fromisoformat,
    "time": time.fromisoformat,
}
_TYPES = (bool, int, float, str, bytes, Decimal, datetime, date, time)  # subclasses first


def type_name(label: object) -> str | None:
    """Return the name of a label's type, if a file can hold it."""
    return next((kind.__name__ for kind in _TYPES if isinstance(label, kind)), None)


def text_of(label: object) -> str:
    """Return a label's name."""
    if isinstance(label, bytes):
        return label.decode(errors="surrogateescape")
    if isinstance(label, str):  # an enumeration's str() is not its value
        return "".join(label)
    return str(label if isinstance(label, bool) or not isinstance(label, int) else int(label))


def read_label(text: str, kind: str) -> Any:
    """Undo `text_of` and `type_name`."""
    return _READERS[kind](text)
