"""Finds the networks inside whatever kind of model is to be checked."""

from typing import Any

import numpy as np

from nnc.arrays import as_rows, require_finite
from nnc.engine import Examples, Objective
from nnc.errors import InputError, InputTypeError
from nnc.examples import as_examples
from nnc.losses import Loss, objective_for
from nnc.network import Network
from nnc.training import Learner
from nnc.unwrap import require_fitted

# Without targets, the objective is None and the examples' y means nothing.
type Case = tuple[Learner, Examples, Objective | None]


def cases_of(
    model: Any, X: Any, y: Any, loss: Loss | None, l2: float, sample_weight: Any
) -> list[Case]:
    """Return each network of a `Network`, a `Model` or a fitted estimator, with its examples."""
    require_fitted(model)
    model = getattr(model, "model_", model)
    has_options = loss is not None or l2 or sample_weight is not None
    if has_options and (y is None or not isinstance(model, Network)):
        raise InputError("loss, l2 and sample_weight need a Network and its targets")
    if isinstance(model, Network):
        if y is None:
            objective, examples = None, Examples(as_rows(X, model.sizes[0])[0], np.empty(0))
        else:
            objective = objective_for(model.output, loss, l2)
            examples, _ = as_examples(model.architecture, objective.loss, X, y, sample_weight)
        require_finite("X", examples.X, model.dtype)
        cases = [(model.learner, examples, objective)]
    elif hasattr(model, "verification_cases"):
        cases = list(model.verification_cases(X, y))
    else:
        raise InputTypeError(
            f"expected a Network, a Model or a fitted estimator, not {type(model).__name__}"
        )
    if not cases[0][1].size:
        raise InputError("X has no rows, so there is nothing to check")
    return cases


def some_of(examples: Examples, start: int, count: int) -> Examples:
    """Return a run of the examples, still read in place."""
    positions = np.arange(start, min(start + count, examples.size), dtype=np.int64)
    rows = positions if examples.indices is None else examples.indices[positions]
    return examples._replace(indices=rows)
