"""The losses that users name, and the outputs that each suits."""

from dataclasses import dataclass

from nnc import options
from nnc.engine import ACTIVATIONS, Objective
from nnc.errors import InputError, InputTypeError


@dataclass(frozen=True)
class Huber:
    """`½ e²` for an error `e` up to `delta`, and `delta · (|e| − ½ delta)` beyond."""

    delta: float = 1.0

    def __post_init__(self) -> None:
        options.settle(self, delta=options.real("delta", self.delta, positive=True))


@dataclass(frozen=True)
class Quantile:
    """The pinball loss: each unit too low costs `q`, and each unit too high `1 − q`."""

    q: float = 0.5

    def __post_init__(self) -> None:
        options.settle(self, q=options.real("q", self.q, positive=True, below=1))


type Loss = str | Huber | Quantile

_OUTPUTS = {
    "squared": ACTIVATIONS,
    "cross_entropy": ("softmax", "sigmoid"),
    "absolute": ("linear",),
    "huber": ("linear",),
    "quantile": ("linear",),
    "poisson": ("exp",),
}
_DEFAULT_PARAMETERS = {"huber": Huber.delta, "quantile": Quantile.q}


def objective_for(output: str, loss: Loss | None = None, l2: float = 0.0) -> Objective:
    """Return the function to minimise, if `loss` suits the output activation."""
    if loss is None:
        loss = "cross_entropy" if output in _OUTPUTS["cross_entropy"] else "squared"
    if isinstance(loss, Huber):
        name, parameter = "huber", loss.delta
    elif isinstance(loss, Quantile):
        name, parameter = "quantile", loss.q
    elif isinstance(loss, str):
        name = options.choice("loss", loss, _OUTPUTS)
        parameter = _DEFAULT_PARAMETERS.get(name, 0.0)
    else:
        raise InputTypeError(
            f"loss must be a name, a Huber or a Quantile, not {loss!r}; "
            "for a loss of your own, use backward and apply"
        )
    if output not in _OUTPUTS[name]:
        suited = " or ".join(map(repr, _OUTPUTS[name]))
        raise InputError(f"the {name} loss needs output={suited}, not {output!r}")
    return Objective(name, parameter, options.real("l2", l2))
