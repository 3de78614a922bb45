"""A running average of a network's parameters over the epochs of a fit."""

from nnc.engine import Architecture, Array, Engine, Parameters


class Average:
    """Averages over about the latest `share` of the epochs so far, however many those become.

    Steps at a high rate scatter the parameters around a good fit, and their mean lies nearer to it.
    """

    def __init__(self, engine: Engine, architecture: Architecture, share: float) -> None:
        self._engine, self._architecture, self._share = engine, architecture, share
        self._epochs = 0
        self._mean: Array | None = None
        self.latest: Parameters | None = None

    def __call__(self, parameters: Parameters) -> Parameters:
        """Take in the end of an epoch, and return the average."""
        self._epochs += 1
        values, span = parameters.values(), self._share * self._epochs
        if self._mean is None or span <= 1:
            self._mean = values
        else:
            self._mean += (values - self._mean) / span
        self.latest = self._engine.Parameters(self._architecture, self._mean)
        return self.latest
