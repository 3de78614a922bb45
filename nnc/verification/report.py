"""The result of a verification."""

from typing import NamedTuple

import numpy as np

from nnc.engine import Array


class Check(NamedTuple):
    """How far one kind of quantity lay from what was expected."""

    name: str
    error: float  # the largest; absolute, or relative to the largest value if that is above 1
    share: float  # of its own tolerance, for the value that used most; above 1 is a failure
    where: str  # that value's place

    @property
    def ok(self) -> bool:
        """Whether every value kept within its tolerance."""
        return self.share <= 1


class Report:
    """A table of checks. It is true if all of them passed."""

    def __init__(self, title: str) -> None:
        self.title = title
        self._checks: dict[str, Check] = {}

    @property
    def checks(self) -> tuple[Check, ...]:
        """One check for each kind of quantity."""
        return tuple(self._checks.values())

    @property
    def ok(self) -> bool:
        """Whether every check passed."""
        return all(check.ok for check in self.checks)

    @property
    def max_error(self) -> float:
        """The largest error of any check."""
        return max(check.error for check in self.checks)

    def compare(
        self,
        name: str,
        found: Array | float,
        expected: Array | float,
        tolerance: Array | float,
        where: str = "",
    ) -> None:
        """Add values to the check `name`. NaN on either side is an infinite error."""
        with np.errstate(all="ignore"):
            errors = np.where(found == expected, 0, np.abs(np.subtract(found, expected)))
            error = np.max(errors) / max(1, np.max(np.abs(expected)))
            share = np.max(np.where(errors == 0, 0, errors / tolerance))
        error, share = (np.inf if np.isnan(x) else float(x) for x in (error, share))
        old = self._checks.get(name, Check(name, 0.0, 0.0, where))
        worst = (share, where) if share > old.share else (old.share, old.where)
        self._checks[name] = Check(name, max(error, old.error), *worst)

    def __bool__(self) -> bool:
        return self.ok

    def __repr__(self) -> str:
        lines = [
            f"{self.title}: {'ok' if self.ok else 'FAILED'}",
            f"  {'':<18}{'max error':>10}{'of tolerance':>14}",
        ]
        for check in self.checks:
            share = f"{check.share:.1%}" if check.share < 10 else f"{check.share:.3g}x"
            verdict = "" if check.ok else f"  FAILED {check.where}".rstrip()
            lines.append(f"  {check.name:<18}{check.error:>10.1e}{share:>14}{verdict}")
        return "\n".join(lines)
