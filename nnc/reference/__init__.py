"""The reference engine: the arithmetic of `docs/networks.md` in plain NumPy, formula by formula.

Read it in this order: `activations`, `losses`, `network`, `optimizer`. The other modules get rows
in (`rows`, `input_stage`) and average several networks (`ensemble`).
"""

from nnc.reference.ensemble import Ensemble
from nnc.reference.network import Parameters
from nnc.reference.optimizer import Trainer
from nnc.reference.rows import scale_rows

__all__ = ["Ensemble", "Parameters", "Trainer", "isa", "scale_rows", "set_threads", "threads"]


def isa() -> str:
    """Say that NumPy chooses the instructions."""
    return "numpy"


def threads() -> int:
    """Return 1: this engine starts no threads, though NumPy's matrix product may."""
    return 1


def set_threads(count: int) -> None:
    """Do nothing, as there are no threads to limit."""
