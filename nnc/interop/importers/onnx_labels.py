"""The end of a classifier's graph, where probabilities become labels."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from nnc.engine import Array
from nnc.interop.importers.chain import (
    Apply,
    Dense,
    Rescale,
    Rescaling,
    Step,
    argument,
    meet,
    split,
)
from nnc.interop.importers.errors import UnsupportedModelError
from nnc.interop.importers.signal import Signal, Traced


@dataclass(frozen=True, eq=False)
class Decision:
    """The label of the largest of `scores`; or with no `labels`, whether each is above ½."""

    scores: Step
    labels: Array | None


@dataclass(frozen=True, eq=False)
class Labelled:
    """Probabilities, each under its label."""

    scores: Step
    labels: Array


def interpret(outputs: dict[str, Any]) -> Traced:
    """Return the one function that a graph's outputs are all views of."""
    decisions = [value for value in outputs.values() if isinstance(value, Decision)]
    steps = {name: v.in_order() for name, v in outputs.items() if isinstance(v, Signal)}
    steps |= {name: v.scores for name, v in outputs.items() if isinstance(v, Labelled)}
    if not steps and not decisions:
        raise UnsupportedModelError("no output of the graph is a dense network's")
    named: list[Decision | Labelled] = [*decisions]
    named += [value for value in outputs.values() if isinstance(value, Labelled)]
    if not named:
        main = next(iter(steps.values()))
        _require_all(outputs, {name for name, step in steps.items() if _same(step, main)})
        return Traced(main)

    main, labels = named[0].scores, named[0].labels
    if labels is not None and isinstance(split(main)[0], Dense):
        # The largest score is the largest probability, whether or not the graph computes that.
        shown = (step for step in steps.values() if argument(step, "softmax") is main)
        main = next(shown, Apply(main.width, main, "softmax"))
    ends = ("sigmoid",) if labels is None else ("softmax", "Concat")
    if not any(argument(main, name) for name in ends):
        kind = "a sigmoid's" if labels is None else "a softmax's"
        raise UnsupportedModelError(f"ArgMax, Binarizer or ZipMap takes values other than {kind}")

    def agrees(name: str, value: Any) -> bool:
        if isinstance(value, Signal):
            return _same(steps[name], main) or _is_column(steps[name], main)
        if isinstance(value, Labelled):
            return value.scores is main and (labels is None or np.array_equal(value.labels, labels))
        if isinstance(value, Decision):
            return value.scores is named[0].scores and np.array_equal(value.labels, labels)  # type: ignore[arg-type]
        return isinstance(value, np.ndarray) and (labels is None or np.array_equal(value, labels))

    _require_all(outputs, {name for name, value in outputs.items() if agrees(name, value)})
    return Traced(main, labels=labels, multilabel=labels is None)


def _same(a: Step, b: Step) -> bool:
    found = meet(a, b)
    return found is not None and Rescaling.same_as(*found[1])


def _is_column(step: Step, of: Step) -> bool:
    if not isinstance(step, Rescale) or step.parent is not of:
        return False
    return step.width == 1 and step.by.scale[0] == 1 and step.by.offset[0] == 0


def _require_all(outputs: dict[str, Any], understood: set[str]) -> None:
    if extra := [name for name in outputs if name not in understood]:
        raise UnsupportedModelError(
            f"the graph has the extra output {extra[0]!r}, but a network has one; "
            "onnx.utils.extract_model can keep the one that you want"
        )
