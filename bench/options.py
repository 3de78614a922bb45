"""What the command line asked for."""

import os
from dataclasses import dataclass

from bench.contenders import PEERS

CORES = tuple(sorted(os.sched_getaffinity(0)))


@dataclass(frozen=True)
class Options:
    """Every suite's `run` is handed one of these."""

    quick: bool = False
    threads: tuple[int, ...] = tuple(sorted({1, len(CORES)}))
    peers: tuple[str, ...] = (*PEERS, "reference")
    cells: tuple[str, ...] = ()
    tables: tuple[str, ...] = ()
    seed: int = 0

    @property
    def rounds(self) -> int:
        """How many timings each figure is the best of."""
        return 3 if self.quick else 5

    def wants_cell(self, label: str) -> bool:
        """Tell whether one of the label's comma-separated parts was asked for."""
        return not self.cells or any(part in self.cells for part in label.split(", "))

    def wants_table(self, title: str) -> bool:
        """Tell whether the title holds some text that was asked for."""
        return not self.tables or any(text.lower() in title.lower() for text in self.tables)
