"""The progress bar of a fit."""

from __future__ import annotations

import sys
import time
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from nnc.history import History

_QUIET_SECONDS = 1.0


def _someone_is_watching() -> bool:
    in_notebook = "ipykernel" in sys.modules
    return in_notebook or (hasattr(sys.stderr, "isatty") and sys.stderr.isatty())


class Progress:
    """Shows a bar at once, never, or (for None) once a fit in a terminal or notebook runs long."""

    __slots__ = ("_bar", "_epochs", "_opens_at", "_verbose")

    def __init__(self, epochs: int, verbose: bool | None) -> None:
        self._epochs, self._verbose = epochs, verbose
        self._opens_at = time.monotonic() + _QUIET_SECONDS if verbose is None else 0.0
        self._bar: Any = None

    def show(self, history: History, share_of_epoch: float = 0.0) -> None:
        """Report the epochs that have ended, and how far the next has come."""
        if self._verbose is False or time.monotonic() < self._opens_at:
            return
        if not self._verbose and not _someone_is_watching():
            self._verbose = False
            return
        done = history.epochs + share_of_epoch
        if self._bar is None:
            from tqdm import tqdm

            layout = "{l_bar}{bar}| epoch {n:.1f}/{total} [{elapsed}<{remaining}{postfix}]"
            self._bar = tqdm(total=self._epochs, initial=done, bar_format=layout, miniters=0)
        latest = {"loss": history.loss, "validation": history.validation_loss}
        figures = (f"{name} {losses[-1]:.4g}" for name, losses in latest.items() if losses)
        self._bar.set_postfix_str(", ".join(figures), refresh=False)
        self._bar.n = done
        self._bar.update(0)

    def close(self) -> None:
        """Leave the bar, if there is one, at its last state."""
        if self._bar is not None:
            self._bar.close()
