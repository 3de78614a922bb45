"""The best constant prediction: where the networks start, and what they must beat."""

from collections.abc import Sequence

import numpy as np

from nnc.engine import Architecture, Array, Examples, Objective
from nnc.fitting.holdout import among
from nnc.tables.dataset import Dataset
from nnc.training import Learner

_JUDGED_ROWS = 4096
_WORTHWHILE_GAIN = 0.002  # as a share of the constant's loss


def constant_scores(data: Dataset, y: Array, objective: Objective, output: str) -> Array:
    """Return the last layer's z that fits the encoded targets best without any input."""
    if objective.loss in ("absolute", "huber", "quantile"):
        level = objective.parameter if objective.loss == "quantile" else 0.5
        return np.asarray(np.quantile(y if data.keep is None else y[data.keep], level, axis=0))
    weights = data.weights
    if output == "softmax":
        mean = np.bincount(y, weights, data.target.outputs) / (data.size * data.mean_weight)
    elif weights is None:
        mean = y.mean(axis=0, dtype=np.float64)
    else:
        mean = np.einsum("i,ij->j", weights, y, dtype=np.float64) / (data.size * data.mean_weight)
    if output == "linear":
        return np.asarray(mean)
    floor = 0.01 / data.size  # what never occurs gets a very low score, but a finite one
    scores = np.log(mean + floor)
    return np.asarray(scores - np.log1p(floor - mean) if output == "sigmoid" else scores)


class Baseline:
    """The loss of constant scores on a member's validation rows, or else on some training rows.

    Attributes:
        bar: The loss below which a network has clearly learned something.
    """

    def __init__(
        self,
        learner: Learner,
        scores: Array,
        objective: Objective,
        training: Examples,
        validation: Examples | None,
    ) -> None:
        examples = validation or _some_of(training)
        # A constant is a layer without weights.
        layer = Architecture(
            (1, len(scores)), learner.architecture.activations[-1:], np.dtype("f8")
        )
        constant = learner.engine.Parameters(layer, np.append(np.zeros(len(scores)), scores))
        nothing = np.broadcast_to(0.0, (examples.X.shape[0], 1))
        self.loss = constant.loss(examples._replace(X=nothing, scaling=None), objective)
        perfect = _least_poisson_loss(examples) if objective.loss == "poisson" else 0.0
        # Even on noise, the best of many epochs gains a little on the rows that chose it.
        luck = min(0.2, 2 / examples.size) if validation else 0.0
        self.bar = self.loss - (_WORTHWHILE_GAIN + luck) * (self.loss - perfect)
        self._learner, self._examples, self._objective = learner, examples, objective

    def compare(self) -> tuple[float, float, float]:
        """Return the learner's present loss, the constant's, and the bar."""
        return self._learner.parameters.loss(self._examples, self._objective), self.loss, self.bar


def _some_of(examples: Examples) -> Examples:
    if examples.size <= _JUDGED_ROWS:
        return examples
    chosen = np.sort(np.random.default_rng(0).integers(examples.size, size=_JUDGED_ROWS))
    return among(examples, chosen if examples.indices is None else examples.indices[chosen])


def _least_poisson_loss(examples: Examples) -> float:
    rows = slice(None) if examples.indices is None else examples.indices
    y = examples.y[rows].astype(np.float64)
    losses = (y - y * np.log(np.where(y > 0, y, 1))).sum(axis=1)
    weights = None if examples.weights is None else examples.weights[rows]
    return float(np.average(losses, weights=weights))


def doubt_about(comparisons: Sequence[tuple[float, float, float]], validated: bool) -> str:
    """Return a warning if the members are no better than a constant, or else ""."""
    reached, constant, bar = np.mean(comparisons, axis=0).tolist()
    if reached <= bar:
        return ""
    return (
        "The fit is no better than a constant prediction, or not clearly: its "
        f"{'validation' if validated else 'training'} loss is {reached:.4g}, against "
        f"{constant:.4g}. X may say nothing about y, or training may need more epochs or another "
        "learning rate."
    )
