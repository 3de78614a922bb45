"""Line charts: the loss by epoch, and the gradient by layer. Several may share their axes."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.ticker import LogLocator, MaxNLocator

from nnc.engine import Array
from nnc.errors import InputError, InputTypeError
from nnc.history import History
from nnc.losses import Loss
from nnc.network import Network
from nnc.plot import style
from nnc.plot.subject import lengths
from nnc.unwrap import require_fitted, unwrap
from nnc.verification.cases import cases_of

_LEADS, _FOLLOWS = "nnc-first-line", "nnc-other-line"  # the ids of a series' lines
_MOST_MARKERS = 25


def history(history: Any, *, label: object = None, ax: Axes | None = None) -> Axes:
    """Draw the training and the validation loss by epoch, and mark the lowest of the latter.

    Args:
        history: What `Network.fit` returned, or a fitted estimator.
        label: Names this fit, where several are drawn on one `ax`.
    """
    loss, validation = _losses(history)
    ax = style.axes_or_new(ax, 6.4, 4)
    series = _Series(ax, label, alone=not validation)
    series.draw(np.array(loss), "training")
    if validation:
        # A warm start may have brought the first validation data.
        epochs = np.arange(len(loss) - len(validation), len(loss))
        colour = series.draw(np.array(validation), "validation", epochs)
        best = int(np.argmin(validation))
        text = f"lowest: {validation[best]:.3g} in epoch {epochs[best]}"
        star = {"marker": "*", "markersize": 13, "mec": style.ink(), "mew": 0.7, "linestyle": ""}
        series.add([epochs[best]], [validation[best]], text, color=colour, **star)

    drawn = series.all_values()
    if drawn.min() > 0 and drawn.max() > 20 * drawn.min():
        ax.set_yscale("log")
        if drawn.max() < 2000 * drawn.min():  # too few powers of ten to read values by
            ax.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
            ax.yaxis.set_major_formatter("{x:g}")
            ax.yaxis.set_minor_formatter("")
    else:
        ax.set_yscale("linear")
    series.finish("epoch", "loss")
    return ax


def _losses(source: Any) -> tuple[list[float], list[float]]:
    if isinstance(source, History):
        loss, validation = source.loss, source.validation_loss
    elif hasattr(source, "loss_curve_"):
        loss, validation = source.loss_curve_, getattr(source, "validation_loss_curve_", None) or []
    else:
        require_fitted(source)
        raise InputTypeError(
            f"this {type(source).__name__} holds no history; pass what Network.fit returned, "
            "or a fitted estimator"
        )
    if not loss:
        raise InputError("the history is empty: no epoch has ended")
    return loss, validation


def gradient_flow(
    model: Any,
    X: Any,
    y: Any,
    *,
    loss: Loss | None = None,
    sample_weight: Any = None,
    label: object = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the root mean square of the loss's gradient by each layer's weights and biases.

    A line that climbs by orders of magnitude from left to right is a vanishing gradient. An
    ensemble's members are pooled.

    Args:
        loss, sample_weight: As in `Network.loss`; for a `Network` only.
        label: Names this network, where several are drawn on one `ax`.
    """
    sizes = _gradient_sizes(unwrap(model), X, y, loss, sample_weight)
    ax = style.axes_or_new(ax, 6.4, 4)
    series = _Series(ax, label)
    for values, name in zip(sizes, ("weights", "biases"), strict=True):
        colour = series.draw(np.where(values > 0, values, np.nan), name)
        if len(dead := np.flatnonzero(values == 0)):  # a logarithmic axis has no place for these
            floor: dict[str, Any] = {
                "transform": ax.get_xaxis_transform(),
                "clip_on": False,
                "linestyle": "",
            }
            marker: dict[str, Any] = {
                "marker": "x" if name == "weights" else "+",
                "markersize": 9,
                "mew": 2,
            }
            series.add(dead, 0 * dead, f"{name}: exactly 0", color=colour, **floor, **marker)

    drawn = series.all_values()
    drawn = np.log10(drawn[drawn > 0]) if (drawn > 0).any() else np.zeros(1)
    # At least three decades, so that a healthy network looks as level as it is.
    margin = max(1.5 - np.ptp(drawn) / 2, 0.06 * np.ptp(drawn))
    ax.set_ylim(*10.0 ** np.clip([drawn.min() - margin, drawn.max() + margin], -323, 308))
    ax.set_yscale("log")
    ax.set_xlim(-0.5, max(sizes.shape[1] - 0.5, ax.dataLim.x1 + 0.5))
    series.finish("layer of weights, from the input to the output", "gradient (root mean square)")
    return ax


def _gradient_sizes(model: Any, X: Any, y: Any, loss: Loss | None, sample_weight: Any) -> Array:
    """Return (2, layers): the sizes of the weights' gradients, then of the biases'."""
    if y is None:
        raise InputError("a gradient needs the targets y")
    if isinstance(model, Network):
        # In float32 a gradient that vanishes or explodes would leave the range, and the picture.
        wide = model.copy(dtype="float64")
        found = wide.gradients(X, y, loss=loss, sample_weight=sample_weight, per_row=False)
        members = [(found.weights, found.biases)]
    else:
        members = [
            learner.architecture.split(learner.parameters.gradient(rows, objective, False).values)
            for learner, rows, objective in cases_of(model, X, y, loss, 0.0, sample_weight)
            if objective is not None
        ]
    sizes = [[[_rms(array.ravel()) for array in kind] for kind in member] for member in members]
    return _rms(np.array(sizes))


def _rms(values: Array) -> Array:
    return np.asarray(lengths(values, 0) / np.sqrt(len(values)))


class _Series:
    """The lines of one call: the first solid, the second dashed.

    Without a label they take two colours. With one they share a colour, as others will join them.
    """

    def __init__(self, ax: Axes, label: object, alone: bool = False) -> None:
        self._ax, self._label, self._alone, self._count = ax, label, alone, 0
        self._index = sum(line.get_gid() == _LEADS for line in ax.lines)

    def draw(self, values: Array, name: str, x: Array | None = None) -> str:
        """Draw the next line, and return its colour."""
        first, few = not self._count, len(values) <= _MOST_MARKERS
        colour, marker = style.look(self._index)
        if not first and self._label is None:
            colour = style.look(self._index + 1)[0]
        leads = first or self._label is None
        self.add(
            np.arange(len(values)) if x is None else x,
            values,
            name,
            gid=_LEADS if leads else _FOLLOWS,
            color=colour,
            linestyle="-" if first else "--",
            linewidth=1.8 if leads else 1.1,
            marker=marker if few or self._label is not None else "",
            markersize=5,
            markevery=1 if few else len(values) // 10,
            markerfacecolor=colour if first else style.paper(),
        )
        self._count += 1
        return colour

    def add(self, x: Any, y: Any, name: str, gid: str = _FOLLOWS, **looks: Any) -> None:
        """Draw marks that belong to the series."""
        if self._label is not None:
            name = style.shown(self._label) + ("" if self._alone else f", {name}")
        (line,) = self._ax.plot(x, y, gid=gid, **looks)
        line.set_label(name)

    def _lines(self) -> list[Line2D]:
        return [line for line in self._ax.lines if line.get_gid() in (_LEADS, _FOLLOWS)]

    def all_values(self) -> Array:
        """Return the finite values of this series and of those before it."""
        values = np.concatenate([np.asarray(line.get_ydata(), float) for line in self._lines()])
        return np.asarray(values[np.isfinite(values)])

    def finish(self, across: str, up: str) -> None:
        """Label the axes, and list every series."""
        ax = self._ax
        ax.set(xlabel=across, ylabel=up)
        ax.xaxis.set_major_locator(
            MaxNLocator(12, integer=True, steps=[1, 2, 5, 10], min_n_ticks=1)
        )
        ax.grid(alpha=0.25)
        ax.spines[["top", "right"]].set_visible(False)
        style.legend(ax, [(line, str(line.get_label())) for line in self._lines()], loc="best")
