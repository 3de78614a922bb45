"""Tables of results. A figure's class says how it is printed; in JSON it is a plain number."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from statistics import geometric_mean

Row = dict[str, str | float]


def _digits(value: float) -> str:
    return f"{value:,.0f}" if value >= 99.95 else f"{value:#.3g}"


class Seconds(float):
    def __str__(self) -> str:
        for unit, scale in (("s", 1), ("ms", 1e3), ("µs", 1e6)):
            if self * scale >= 1:
                return f"{_digits(self * scale)} {unit}"
        return f"{_digits(self * 1e9)} ns"


class Ratio(float):
    def __str__(self) -> str:
        return f"{self:.2f}×"


class Share(float):
    def __str__(self) -> str:
        return f"{self:.0%}"


class Flops(float):
    def __str__(self) -> str:
        return f"{self / 1e9:,.0f} GFLOP/s"


class Bytes(float):
    def __str__(self) -> str:
        return f"{self / 1e6:,.1f} MB"


@dataclass
class Table:
    """Rows keyed by column. Any `faults`, such as wrong outputs, make the command fail."""

    title: str
    rows: list[Row]
    notes: list[str] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)
    averaged: int = 0  # the rows, from the first, whose ratios are summed up below the table

    def ratios(self) -> dict[str, float]:
        """Return the ratios that are averaged, under their rows' first cells."""
        rows = (row for row in self.rows[: self.averaged] if "ratio" in row)
        return {str(next(iter(row.values()))): float(row["ratio"]) for row in rows}

    def _summary(self) -> list[str]:
        if not (ratios := self.ratios()):
            return []
        worst = min(ratios, key=ratios.__getitem__)
        mean = Ratio(geometric_mean(ratios.values()))
        return [f"Geometric mean **{mean}**; worst cell **{Ratio(ratios[worst])}** ({worst})."]

    def _names(self) -> list[str]:
        """Merge the rows' columns, keeping the order of each."""
        names: list[str] = []
        for row in self.rows:
            place = len(names)
            for name in reversed(row):
                if name not in names:
                    names.insert(place, name)
                place = names.index(name)
        return names

    def markdown(self) -> str:
        """Return the table, aligned so that it reads in a terminal too."""
        columns = []
        for name in self._names():
            cells = [name, *(str(row.get(name, "")) for row in self.rows)]
            width = max(3, *map(len, cells))
            is_text = any(isinstance(row.get(name), str) for row in self.rows)
            head, *body = (cell.ljust(width) if is_text else cell.rjust(width) for cell in cells)
            columns.append([head, "-" * (width - 1) + ("-" if is_text else ":"), *body])
        grid = "\n".join(f"| {' | '.join(line)} |" for line in zip(*columns, strict=True))
        faults = (f"**Fault:** {fault}" for fault in self.faults)
        return (
            "\n\n".join([f"### {self.title}", grid, *self._summary(), *self.notes, *faults]) + "\n"
        )


def against_fastest(ours: float, peers: Mapping[str, float]) -> Row:
    """Return the columns that name the fastest peer and say how many times faster nnc is."""
    if not peers:
        return {}
    fastest = min(peers, key=peers.__getitem__)
    return {"fastest peer": fastest, "ratio": Ratio(peers[fastest] / ours)}


def limited(value: float, limit: float) -> Row:
    """Return the columns that hold a figure against the most that it should be."""
    return {"limit": limit, "within": "yes" if value <= limit else "**no**"}


def on_threads(title: str, threads: int) -> str:
    """Add the number of threads to a title."""
    return f"{title}, {threads} thread{'s' * (threads > 1)}"
