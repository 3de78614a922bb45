"""The optimisers' settings. They hold no state: a network keeps its own moments."""

from dataclasses import KW_ONLY, dataclass
from typing import Any

from nnc import options
from nnc.engine import Rule
from nnc.errors import InputError
from nnc.schedules import Schedule


def _settle_shared(settings: SGD | Adam) -> None:
    rate, limit = settings.learning_rate, settings.clip_norm
    options.settle(
        settings,
        learning_rate=rate if isinstance(rate, Schedule) else options.real("learning_rate", rate),
        weight_decay=options.real("weight_decay", settings.weight_decay),
        clip_norm=None if limit is None else options.real("clip_norm", limit, positive=True),
    )


@dataclass(frozen=True)
class SGD:
    """Stochastic gradient descent, as `torch.optim.SGD`, except that biases never decay.

    A gradient longer than `clip_norm`, over all parameters together, is scaled to that length.
    """

    learning_rate: float | Schedule
    momentum: float = 0.0
    nesterov: bool = False
    weight_decay: float = 0.0
    _: KW_ONLY
    clip_norm: float | None = None

    def __post_init__(self) -> None:
        _settle_shared(self)
        options.settle(
            self,
            momentum=options.real("momentum", self.momentum, below=1),
            nesterov=options.flag("nesterov", self.nesterov),
        )
        if self.nesterov and not self.momentum:
            raise InputError("nesterov=True needs a momentum above 0")

    def rule(self) -> Rule:
        """Return the update as the engines take it."""
        clip_norm = self.clip_norm or 0.0
        return Rule(False, self.momentum, 0.0, 0.0, self.nesterov, self.weight_decay, clip_norm)


@dataclass(frozen=True)
class Adam:
    """Adam with decoupled weight decay, as `torch.optim.AdamW`, except that biases never decay.

    A gradient longer than `clip_norm`, over all parameters together, is scaled to that length.
    """

    learning_rate: float | Schedule = 1e-3
    beta1: float = 0.9
    beta2: float = 0.999
    epsilon: float = 1e-8
    weight_decay: float = 0.0
    _: KW_ONLY
    clip_norm: float | None = None

    def __post_init__(self) -> None:
        _settle_shared(self)
        options.settle(
            self,
            beta1=options.real("beta1", self.beta1, below=1),
            beta2=options.real("beta2", self.beta2, below=1),
            epsilon=options.real("epsilon", self.epsilon, positive=True),
        )

    def rule(self) -> Rule:
        """Return the update as the engines take it."""
        clip_norm = self.clip_norm or 0.0
        return Rule(True, self.beta1, self.beta2, self.epsilon, False, self.weight_decay, clip_norm)


@dataclass(frozen=True)
class LBFGS:
    """SciPy's L-BFGS on the full batch. An epoch is one iteration, with its line search.

    It remembers `memory` steps, within one fit. It stops early once no gradient component exceeds
    `tolerance`, the loss stops falling, or an iteration ends past `max_evaluations` gradients.
    """

    memory: int = 10
    tolerance: float = 1e-7
    max_evaluations: int | None = None

    def __post_init__(self) -> None:
        most = self.max_evaluations
        options.settle(
            self,
            memory=options.whole("memory", self.memory, most=1000),
            tolerance=options.real("tolerance", self.tolerance),
            max_evaluations=None if most is None else options.whole("max_evaluations", most),
        )


type Optimizer = SGD | Adam | LBFGS


def to_plain(settings: Any) -> Any:
    """Return an optimiser or a schedule as dictionaries of numbers and names."""
    if not isinstance(settings, (SGD, Adam, LBFGS, Schedule)):
        return settings
    fields = {name: to_plain(value) for name, value in vars(settings).items()}
    return {"kind": type(settings).__name__, **fields}


def from_plain(data: Any) -> Any:
    """Undo `to_plain`."""
    if not isinstance(data, dict):
        return data
    kinds: list[type] = [Schedule]
    for kind in kinds:
        kinds += kind.__subclasses__()
    by_name = {kind.__name__: kind for kind in (*kinds, SGD, Adam, LBFGS)}
    fields = {name: from_plain(value) for name, value in data.items()}
    return by_name[options.choice("the kind of settings", fields.pop("kind"), by_name)](**fields)
