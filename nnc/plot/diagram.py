"""A network as circles and lines, with its weights, its bias units and one row's activations."""

from collections.abc import Iterable
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from matplotlib import colormaps
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.colors import to_rgba_array
from matplotlib.lines import Line2D

from nnc import options
from nnc.engine import Array
from nnc.plot import style
from nnc.plot.subject import Layers, largest, lengths, names_of

_MOST_LAYERS = 12  # a deeper network shows its two ends
_MOST_NUMBERS = 16  # lines between two layers that have their weights written on them
_CENTRED: dict[str, Any] = {"ha": "center", "va": "center"}


class _Column(NamedTuple):
    """A layer as drawn."""

    layer: int
    x: int
    units: Array  # those that are shown
    y: Array  # of each of them
    bias: float | None  # the y of the bias unit that feeds the next layer


def network(
    model: Any,
    row: Any = None,
    *,
    inputs: Iterable[Any] | None = None,
    outputs: Iterable[Any] | None = None,
    max_units: int = 10,
    member: int = 0,
    ax: Axes | None = None,
) -> Axes:
    """Draw the units and the weights between them. A small network has its numbers written in.

    Args:
        row: One row of X, whose activations fill the units.
        inputs, outputs: Names for the first and for the last layer's units.
        max_units: A wider layer shows its most active units or, without a row, those with the
            largest weights.
        member: Which network of an ensemble.
    """
    layers = Layers(model, member, inputs)
    sizes, notes = layers.network.sizes, layers.notes
    outputs = names_of("outputs", outputs, sizes[-1]) or layers.outputs
    a = None if row is None else layers.activations(row)
    columns = _lay_out(layers, a, options.whole("max_units", max_units))
    tallest = max(len(c.units) + (c.bias is not None) for c in columns)
    span = columns[-1].x
    width = min(2.1 * span + 1.2, 11) + 1.2 * bool(layers.inputs) + 0.6 * bool(outputs)
    ax = style.axes_or_new(ax, max(width, 4.6), 1.5 + min(0.85 * tallest, 2.6 + 0.24 * tallest))
    ax.set(xlim=(-0.2, span + 0.2), ylim=(-tallest / 2, tallest / 2), yticks=[])
    ax.spines[:].set_visible(False)
    ax.grid(False)

    # Sizes go by the room that the axes have, in points.
    box = ax.get_window_extent()
    across, down = np.array([box.width / (span + 0.4), box.height / tallest]) * 72 / ax.figure.dpi
    diameter = min(0.8 * down, 0.5 * across, 34)
    for before, after in pairwise(columns):
        if after.layer == before.layer + 1:
            _draw_weights(ax, layers, before, after, np.array([across, down]))
        else:
            skipped = f"⋯\n{after.layer - before.layer - 1:,}\nmore\nlayers"
            ax.text(before.x + 1, 0, skipped, size="small", **_CENTRED)
    for column in columns:
        _draw_units(ax, column, None if a is None else a[column.layer], sizes, diameter)
    _name_units(ax, columns[0], layers.inputs, "x", -diameter / 2 - 4)
    _name_units(ax, columns[-1], outputs, "ŷ", diameter / 2 + 4)
    _caption(ax, layers, columns, min(9, across / 6))
    if any(len(column.units) < sizes[column.layer] for column in columns):
        which = "the units with the largest weights" if a is None else "their most active units"
        notes.append(f"wide layers show {which}")
    style.note(ax, notes)
    _explain(ax, a is not None)
    return ax


def _lay_out(layers: Layers, a: list[Array] | None, max_units: int) -> list[_Column]:
    last = len(layers.weights)
    drawn = list(range(last + 1))
    if len(drawn) > _MOST_LAYERS:
        end = (_MOST_LAYERS - 1) // 2
        drawn = [*drawn[:end], -1, *drawn[-end:]]
    columns = []
    for x, layer in enumerate(drawn):
        if layer < 0:
            continue
        if a is not None:
            sizes = np.abs(a[layer]) if layer < last else a[layer]  # the largest output wins
        elif layer < last:
            sizes = lengths(layers.weights[layer], 0)
        else:
            sizes = lengths(layers.weights[-1], 1)
        units = largest(sizes, max_units)
        has_bias = layer < last and drawn[x + 1] > 0
        slots = len(units) + has_bias
        y = (slots - 1) / 2 - np.arange(slots)
        columns.append(_Column(layer, x, units, y[has_bias:], y[0] if has_bias else None))
    return columns


def _draw_weights(ax: Axes, layers: Layers, before: _Column, after: _Column, room: Array) -> None:
    W = layers.weights[before.layer][np.ix_(after.units, before.units)]
    theta = np.column_stack([layers.biases[before.layer][after.units], W]).ravel()
    start, end = (y.ravel() for y in np.meshgrid(np.append(before.bias or 0, before.y), after.y))
    # Large biases must not make all the weights look faint.
    share = np.minimum(np.abs(theta) / (np.abs(W).max() or np.abs(theta).max() or 1), 1)
    few = len(theta) <= _MOST_NUMBERS
    # Among many lines the weak ones must fade, or they hide the strong.
    strength = share if few else share**2
    colours = to_rgba_array(np.where(theta < 0, style.NEGATIVE, style.POSITIVE).tolist())
    colours[theta == 0] = to_rgba_array(style.GREY)
    colours[:, 3] = 0.45 + 0.55 * strength if few else 0.15 + 0.8 * strength
    order = np.argsort(share, kind="stable")
    lines = LineCollection(
        [[(before.x, start[i]), (after.x, end[i])] for i in order],
        colors=colours[order],
        linewidths=(0.6 + 2.4 * strength if few else 0.4 + 1.8 * strength)[order],
        linestyles=["--" if theta[i] < 0 else "-" for i in order],
        zorder=1,
    )
    ax.add_collection(lines, autolim=False)
    # At this share of the way from the wider end, the lines are evenly spaced and none cross.
    gap = 1 / (min(len(before.units) + 1, len(after.units)) + 1)
    along = gap if len(before.units) + 1 >= len(after.units) else 1 - gap
    if few and W.size == layers.weights[before.layer].size and (gap * room > (28, 11)).all():
        backing = {"facecolor": style.paper(), "edgecolor": "none", "pad": 0.8}
        for value, y in zip(theta, start + along * (end - start), strict=True):
            text = style.number(value)
            ax.text(before.x + along, y, text, size=8, bbox=backing, zorder=2, **_CENTRED)


def _draw_units(
    ax: Axes, column: _Column, a: Array | None, sizes: tuple[int, ...], diameter: float
) -> None:
    x, font = column.x, min(9, diameter / 3)
    outline: dict[str, Any] = {"edgecolors": style.ink(), "zorder": 3, "clip_on": False}
    fills: Any = [style.paper()]
    if a is not None:
        # Against 1 where that is the most a unit can give, so that a faint layer looks faint.
        shades = np.abs(np.nan_to_num(a[column.units]))
        shades = shades / max(shades.max(), 1)
        fills = colormaps["Greys"](0.8 * shades)
        for y, value, shade in zip(column.y, a[column.units], shades, strict=True):
            if font >= 5:
                text = style.number(round(float(value), 2))
                colour = "white" if shade > 0.7 else "black"
                size = min(font, 1.35 * diameter / len(text))
                ax.text(x, y, text, size=size, color=colour, zorder=4, **_CENTRED)
    elif 0 < column.layer < len(sizes) - 1 and font >= 5:
        for y, unit in zip(column.y, column.units, strict=True):
            ax.text(x, y, f"#{unit}", size=0.9 * font, alpha=0.7, zorder=4, **_CENTRED)
    ax.scatter(np.full(len(column.y), x), column.y, diameter**2, facecolors=fills, **outline)
    if column.bias is not None:
        side = 0.72 * diameter
        ax.scatter(x, column.bias, side**2, marker="s", facecolors=[style.paper()], **outline)
        ax.text(x, column.bias, "+1", size=font, zorder=4, **_CENTRED)


def _name_units(
    ax: Axes, column: _Column, names: list[str] | None, symbol: str, offset: float
) -> None:
    for unit, y in zip(column.units, column.y, strict=True):
        ax.annotate(
            style.shown(names[unit]) if names else f"{symbol}[{unit}]",
            (column.x, y),
            (offset, 0),
            textcoords="offset points",
            ha="right" if offset < 0 else "left",
            va="center",
            size="small",
            **style.LITERAL,
        )


def _caption(ax: Axes, layers: Layers, columns: list[_Column], font: float) -> None:
    """Write each layer's activation and size under it."""
    architecture = layers.network.architecture
    kinds, captions = ("input", *architecture.activations), []
    for column in columns:
        count, size = len(column.units), architecture.sizes[column.layer]
        units = f"{count} of {size:,}" if count < size else f"{size} unit{'s' * (size > 1)}"
        captions.append(f"{kinds[column.layer]}\n{units}")
    ax.set_xticks([column.x for column in columns], captions, size=font, **style.LITERAL)
    ax.tick_params(length=0)


def _explain(ax: Axes, has_activations: bool) -> None:
    entries: list[tuple[Artist, str]] = [
        (Line2D([], [], color=style.POSITIVE, linewidth=2), "weight > 0"),
        (Line2D([], [], color=style.NEGATIVE, linewidth=2, linestyle="--"), "weight < 0"),
    ]
    if has_activations:
        dot = Line2D([], [], color="0.3", marker="o", markersize=8, linestyle="")
        entries.append((dot, "active"))
    # Above the axes proper there would be no room for the user's title.
    low, high = ax.get_ylim()
    ax.set_ylim(low, high + 0.09 * (high - low))
    style.legend(ax, entries, loc="upper center", ncols=3, borderaxespad=0, columnspacing=1.2)
