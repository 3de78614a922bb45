"""Checks of single arguments. Each returns the value as a plain Python type."""

import math
from collections.abc import Collection
from numbers import Real
from typing import Any

import numpy as np

from nnc.errors import InputError, InputTypeError


def whole(name: str, value: Any, least: int = 1, most: int = 2**63 - 1) -> int:
    """Return an integer from `least` to `most`."""
    if type(value) is not int:
        if not isinstance(value, np.integer):
            raise InputTypeError(f"{name} must be an integer, not {value!r}")
        value = int(value)
    if not least <= value <= most:
        bound = f"at least {least}" if value < least else f"at most {most}"
        raise InputError(f"{name} must be {bound}, not {value}")
    return int(value)


def real(name: str, value: Any, *, positive: bool = False, below: float = math.inf) -> float:
    """Return a finite number that is not negative."""
    if type(value) is not float and (isinstance(value, bool) or not isinstance(value, Real)):
        raise InputTypeError(f"{name} must be a number, not {value!r}")
    number = float(value)
    if not 0 <= number < below or (positive and number == 0):
        lower = "above 0" if positive else "at least 0"
        upper = "finite" if below == math.inf else f"below {below:g}"
        raise InputError(f"{name} must be {lower} and {upper}, not {value}")
    return number


def flag(name: str, value: object) -> bool:
    """Return True or False."""
    if not isinstance(value, (int, np.bool_)) or value not in (0, 1):
        raise InputTypeError(f"{name} must be True or False, not {value!r}")
    return bool(value)


def choice(name: str, value: object, choices: Collection[str]) -> str:
    """Return one of some names."""
    if isinstance(value, str) and value in choices:
        return str(value)
    error = InputError if isinstance(value, str) else InputTypeError
    raise error(f"{name} must be one of {', '.join(choices)}; not {value!r}")


def settle(settings: object, **checked: object) -> None:
    """Store checked values in a frozen dataclass that is being built."""
    vars(settings).update(checked)
