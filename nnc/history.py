"""The record of a fit, and the decision at each epoch's end whether to go on."""

import math
from collections.abc import Callable
from threading import Event

import numpy as np

from nnc.engine import Examples, Objective, Parameters


class History:
    """What one fit did.

    Attributes:
        loss: The training loss of each epoch, L2 penalty included.
        validation_loss: The loss on the validation data after each epoch, without the penalty.
        best_epoch: The index of the lowest validation loss, or None without validation data.
        stopped_by: "epochs", "patience", "callback" or "cancel"; or, from L-BFGS, "convergence"
            or "evaluations". It is None while the fit runs.
    """

    def __init__(self) -> None:
        self.loss: list[float] = []
        self.validation_loss: list[float] = []
        self.best_epoch: int | None = None
        self.stopped_by: str | None = None

    @property
    def epochs(self) -> int:
        """How many epochs have ended."""
        return len(self.loss)

    def __repr__(self) -> str:
        parts = [f"{self.epochs} epochs"]
        if self.loss:
            parts.append(f"loss {self.loss[0]:.4g} to {self.loss[-1]:.4g}")
        if self.best_epoch is not None:
            best = self.validation_loss[self.best_epoch]
            parts.append(f"best validation loss {best:.4g} in epoch {self.best_epoch}")
        if self.stopped_by not in (None, "epochs"):
            parts.append(f"stopped by {self.stopped_by}")
        return f"<History: {', '.join(parts)}>"


# Called after each epoch. If it returns True, the fit stops.
type Callback = Callable[[History], object]


class Monitor:
    """Keeps the history and the best parameters, and says when to stop."""

    def __init__(
        self,
        objective: Objective,
        validation: Examples | None,
        patience: int | None,
        tolerance: float,
        callback: Callback | None,
        cancel: Event | None,
        average: Callable[[Parameters], Parameters] | None,
    ) -> None:
        self.history = History()
        self.best: Parameters | None = None  # what the fit is to end with, if not the last
        self.needs_each_epoch = not (
            validation is None and patience is None and callback is None and average is None
        )
        self._average = average
        self._objective, self._validation, self._callback = objective, validation, callback
        self._patience, self._tolerance, self._cancel = patience, tolerance, cancel
        self._lowest, self._stale_epochs = math.inf, 0

    def should_stop(self) -> bool:
        """Say whether an epoch was the last, or another thread has cancelled the fit."""
        if self.history.stopped_by is None and self._cancel is not None and self._cancel.is_set():
            self.history.stopped_by = "cancel"
        return self.history.stopped_by is not None

    def end_epoch(self, parameters: Parameters, loss: float) -> None:
        """Record an epoch, and set `history.stopped_by` if it is to be the last."""
        history, watched = self.history, loss
        if self._average is not None:
            parameters = self._average(parameters)
            self.best = parameters if self._validation is None else self.best
        if self._validation is not None:
            watched = parameters.loss(self._validation, self._objective._replace(l2=0.0))
            history.validation_loss.append(watched)
            if watched < self._lowest:
                history.best_epoch = history.epochs
                self.best = None if self._patience is None else parameters
        history.loss.append(loss)
        improved = watched < self._lowest - self._tolerance
        self._stale_epochs = 0 if improved else self._stale_epochs + 1
        self._lowest = min(self._lowest, watched)
        # Only a boolean stops the fit, and not what a logging call happens to return.
        answer = None if self._callback is None else self._callback(history)
        if answer is True or answer is np.True_:
            history.stopped_by = "callback"
        elif self._patience is not None and self._stale_epochs >= self._patience:
            history.stopped_by = "patience"
