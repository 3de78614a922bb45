"""What is known about a column: plain data, ready for JSON."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Literal, NamedTuple

import numpy as np

from nnc.engine import Input, Scaling

type Kind = Literal["number", "boolean", "date", "duration", "category", "ignored"]
type Name = str | int

# Brings any deviation to zero in float32, and unlike infinity is a number in C, JSON and ONNX.
_SILENCING_SCALE = 1e300
_shared_input = lru_cache(Input)  # a wide table has thousands of the same


class Column(NamedTuple):
    """One column of the user's, which is one float64 for the engines; NaN if it is missing.

    A boolean is 0 or 1, a date its seconds since 1970 in UTC, a duration its seconds, and a
    category its index. An ignored column held nothing to learn from, and is always NaN.
    """

    name: Name | None = None  # None where columns go by position
    kind: Kind = "number"
    centre: float = 0.0
    scale: float = 1.0  # 0 if it never varied, so that its value has no effect
    soft_clip: float = 0.0
    flags_missing: bool = False
    embedded: bool = False  # whether the networks also learn waves of it
    categories: tuple[str, ...] = ()
    aliases: tuple[tuple[str, int], ...] = ()  # other spellings met in training, with their index
    notation: str = ""  # how numbers or dates were written as text, if that mattered

    @property
    def input(self) -> Input:
        """How the engines' input stage takes it."""
        return _shared_input(len(self.categories), self.flags_missing, self.embedded)

    @property
    def is_measured(self) -> bool:
        """Whether it is a quantity, with a centre and a scale."""
        return self.kind not in ("category", "ignored")

    @property
    def is_continuous(self) -> bool:
        """Whether it is a quantity that may take more than two values."""
        return self.is_measured and self.kind != "boolean"

    def __repr__(self) -> str:
        defaults = self._field_defaults
        shown = (f"{k}={v!r}" for k, v in self._asdict().items() if k == "kind" or v != defaults[k])
        return f"Column({', '.join(shown)})"


def title(name: Name | None, position: int) -> str:
    """Return what a message calls a column."""
    return f"Column {position if name is None else name!r}"


def scaling_of(columns: Sequence[Column]) -> Scaling:
    """Return the columns' scaling as the engines take it."""
    return Scaling(
        np.array([column.centre for column in columns], np.float64),
        np.array([column.scale or _SILENCING_SCALE for column in columns], np.float64),
        np.array([column.soft_clip for column in columns], np.float64),
    )


def inputs_of(columns: Sequence[Column]) -> tuple[Input, ...]:
    """Return the input stage that takes the columns."""
    return tuple(column.input for column in columns)
