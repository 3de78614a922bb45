"""What a model answers across a plane, under the rows that it was asked about."""

import math
from collections.abc import Callable, Iterable
from datetime import UTC, datetime
from typing import Any

import numpy as np
from matplotlib import dates, patheffects
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator

from nnc import options
from nnc.engine import Array
from nnc.errors import InputError
from nnc.plot import style
from nnc.plot.answers import Question
from nnc.plot.plane import Plane, choose_plane, faithfulness, is_discrete, levels
from nnc.plot.subject import Layers, column_name, largest, lengths, names_of
from nnc.tables.columns import Column
from nnc.unwrap import unwrap

_FINEST, _COARSEST = 300, 60  # places a side
_PRODUCTS = 2e10  # what the grid may cost, in multiplications
_BLOCK_VALUES = 2**21
_MOST_LINES, _MOST_MARKED_LINES = 32, 8
_MOST_LISTED = 40  # classes in the legend
_MOST_TICKS = 25


def decision_boundary(
    model: Any,
    X: Any,
    y: Any = None,
    *,
    columns: Any = None,
    hidden_lines: bool = False,
    classes: Iterable[Any] | None = None,
    output: int | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the region of each class, or a regression's values, under the rows of X.

    A model of more than two columns is cut by a plane, and a note says how well that stands for it.

    Args:
        columns: The names or positions of the two columns to draw. The others are held at their
            median or commonest value. By default, the two that change the answers most, or the
            first two principal components if those show the model much better.
        hidden_lines: Also draw where `z` of each unit of the first layer is zero. If they are few,
            ticks mark the side on which it is positive.
        classes: Names for the classes.
        output: Draw the value of this output, in place of the classes.
    """
    model = unwrap(model)
    layers = Layers(model, 0, None) if options.flag("hidden_lines", hidden_lines) else None
    question = Question(model, X, y, output)
    if classes is not None and not question.labels:
        raise InputError("classes were named, but this picture shows values, not classes")
    labels = names_of("classes", classes, len(question.labels or ())) or question.labels
    plane = choose_plane(question, columns)
    grid = _Grid(question, plane)
    answers = grid.map(lambda rows: np.column_stack(question.ask(rows)))

    ax = style.axes_or_new(ax, 6.6 + 0.8 * (len(labels or ()) > 20), 5)
    places = grid.drawn(plane.places + grid.jitter)
    if labels:
        winners = answers[..., 0].astype(int)
        _draw_regions(ax, grid, winners, answers[..., 1])
        entries = _draw_classes(ax, places, question.y, winners, labels)
        if len(labels) > len(style.COLOURS):
            _name_regions(ax, grid, winners, labels)
    else:
        _draw_values(ax, grid, answers[..., 0], places, question)
        entries = []
    if layers is not None:
        entries.append(
            _draw_hidden_lines(ax, grid, layers, style.ink() if labels else style.NEGATIVE)
        )
    if entries and labels:
        beside = {"loc": "upper left", "bbox_to_anchor": (1.01, 1), "borderaxespad": 0}
        style.legend(ax, entries, ncols=-(-len(entries) // 21), columnspacing=0.5, **beside)
    elif entries:
        style.legend(ax, entries, loc="upper right").set_frame_on(True)

    ax.set(xlim=grid.x[[0, -1]], ylim=grid.y[[0, -1]])
    ax.grid(False)
    for k, axis in enumerate((ax.xaxis, ax.yaxis)):
        if plane.positions:
            _label(axis, grid.columns[k], plane.positions[k])
        else:
            axis.set_label_text(f"principal component {k + 1}")
    style.note(ax, _notes(question, plane, grid))
    return ax


class _Grid:
    """Places that cover the rows.

    Attributes:
        x, y: Its lines, in the axes' units.
        jitter: Spreads the rows of one category across its band.
    """

    def __init__(self, question: Question, plane: Plane) -> None:
        self._plane = plane
        self.columns = [question.columns[j] for j in plane.positions] or [Column(), Column()]
        self.limits = np.array([*map(_limits, plane.places.T, self.columns, strict=True)])
        architecture = question.model.architecture
        cost = architecture.parameter_count * len(getattr(question.model, "members", "1"))
        cost += 100 * architecture.sizes[0]  # making a row costs more than multiplying it
        side = int(np.clip(math.sqrt(_PRODUCTS / cost), _COARSEST, _FINEST))
        self._lines = np.linspace(self.limits[:, 0], self.limits[:, 1], side)
        self._block = max(1, _BLOCK_VALUES // sum(architecture.sizes))
        self.x, self.y = self.drawn(self._lines).T
        shifts = np.random.default_rng(0).uniform(-0.35, 0.35, plane.places.shape)
        self.jitter = shifts * np.array([is_discrete(column) for column in self.columns])

    def drawn(self, places: Array) -> Array:
        """Turn places into the axes' units, which for a date are matplotlib's days."""
        is_date = np.array([column.kind == "date" for column in self.columns])
        epoch = dates.date2num(datetime.fromtimestamp(0, UTC))  # type: ignore[no-untyped-call]
        return np.where(is_date, epoch + places / 86400, places)

    def map(self, function: Callable[[Array], Array], every: int = 1) -> Array:
        """Return (y, x, values) from a function of rows, on every so many of the grid's lines."""
        lines = self._lines[self.some(every)]
        places = np.stack(np.meshgrid(*lines.T), axis=-1).reshape(-1, 2)
        blocks = (places[i : i + self._block] for i in range(0, len(places), self._block))
        values = np.concatenate([function(self._plane.rows_at(block)) for block in blocks])
        return values.reshape(len(lines), len(lines), -1)

    def some(self, every: int) -> Array:
        """Return the indices of every so many lines, and of the last."""
        return np.union1d(np.arange(0, len(self.x), every), [len(self.x) - 1])


def _limits(values: Array, column: Column) -> tuple[float, float]:
    if is_discrete(column):
        return -0.5, len(levels(column)) - 0.5
    values = values[~np.isnan(values)]
    if not len(values):
        raise InputError(f"column {column.name!r} has no value in X, so no row can be drawn")
    # A wild value would squeeze all the others into a line.
    low, high = np.quantile(
        values, [0.02, 0.98], method="nearest" if len(values) > 25 else "linear"
    )
    if low < high:
        values = values[(values >= low - 2 * (high - low)) & (values <= high + 2 * (high - low))]
    margin = (0.08 if len(values) > 25 else 0.3) * np.ptp(values) or max(0.5, 1e-6 * abs(low))
    return values.min() - margin, values.max() + margin


def _draw_regions(ax: Axes, grid: _Grid, winners: Array, leads: Array) -> None:
    leads = np.maximum(leads, 1e-9)  # a tie still has a winner
    for winner in np.unique(winners):
        field = np.where(winners == winner, leads, -leads)
        colour = style.look(winner)[0]
        ax.contourf(grid.x, grid.y, field, [0, 2 * field.max()], colors=[colour], alpha=0.2)
        if field.min() < 0:
            ax.contour(grid.x, grid.y, field, [0], colors=[style.ink()], linewidths=1, zorder=2.5)


def _dots(count: int) -> dict[str, Any]:
    """Return how to draw so many rows: the more, the smaller."""
    return {"s": float(np.clip(500 / math.sqrt(count), 10, 90)), "linewidths": 0.4, "zorder": 2}


def _draw_classes(
    ax: Axes, places: Array, y: Array | None, winners: Array, labels: list[Any]
) -> list[tuple[Artist, str]]:
    """Draw the rows, and return the legend's entries."""
    dots, present = _dots(len(places)), np.unique(winners)
    size = dots["s"]
    if y is None:
        ax.scatter(*places.T, color=style.GREY, edgecolors=style.paper(), **dots)
    else:
        found, counts = np.unique(y.astype(int), return_counts=True)
        for index in found[np.argsort(-counts, kind="stable")]:  # a rare class lies on top
            colour, marker = style.look(index)
            mine = places[y == index]
            dots["s"] = size * style.MARKER_AREAS[marker]
            ax.scatter(*mine.T, color=colour, marker=marker, edgecolors=style.paper(), **dots)
        present = np.union1d(present, found)
    entries: list[tuple[Artist, str]] = []
    for index in present if len(present) <= _MOST_LISTED else ():
        colour, marker = style.look(index)
        key = Line2D([], [], color=colour, marker=marker, linestyle="")
        entries.append((key, style.shown(labels[index], 20)))
    return entries


def _name_regions(ax: Axes, grid: _Grid, winners: Array, labels: list[Any]) -> None:
    """Write each class in its region, as colours repeat."""
    halo = [patheffects.withStroke(linewidth=2.5, foreground=style.paper())]
    for winner in np.unique(winners):
        cells = np.argwhere(winners == winner)
        if len(cells) > winners.size / 500:
            row, column = cells[lengths(cells - np.median(cells, axis=0), 1).argmin()]
            name = style.shown(labels[winner], 12)
            text = ax.text(grid.x[column], grid.y[row], name, ha="center", va="center", zorder=4)
            text.set(size="small", weight="bold", path_effects=halo, clip_on=True, **style.LITERAL)


def _draw_values(ax: Axes, grid: _Grid, values: Array, places: Array, question: Question) -> None:
    # The scale is that of the rows: far from them the model may answer anything.
    seen = question.ask(question.rows).values if question.y is None else question.y
    low, high = np.quantile(np.asarray(seen, np.float64), [0.01, 0.99])
    margin = 0 if low < high else max(0.5, abs(low) / 100)
    steps = MaxNLocator(12).tick_values(low - margin, high + margin)
    values = np.clip(values, 2 * steps[0] - steps[1], 2 * steps[-1] - steps[-2])
    filled = ax.contourf(grid.x, grid.y, values, steps, cmap="viridis", extend="both")
    fill: dict[str, Any] = {"color": style.GREY}
    if question.y is not None:
        fill = {"c": question.y, "cmap": "viridis", "vmin": steps[0], "vmax": steps[-1]}
    ax.scatter(places[:, 0], places[:, 1], edgecolors="white", **fill, **_dots(len(places)))
    several = question.model.architecture.sizes[-1] > 1
    name = f"output {question.output}" if several else "prediction"
    style.colour_bar(ax, filled, name if question.y is None else f"{name}; dots show y")


def _draw_hidden_lines(ax: Axes, grid: _Grid, layers: Layers, colour: Any) -> tuple[Artist, str]:
    """Draw the first layer's lines, and return their entry in the legend."""
    count = len(layers.biases[0])
    sizes = lengths(layers.weights[0], 1)
    if len(layers.weights) > 1:
        sizes = sizes * lengths(layers.weights[1], 0)
    units = largest(sizes, _MOST_LINES)
    # A straight line needs few places. Only a Model's input stage can bend it.
    every = 5 if layers.model.architecture.inputs is None else 1
    z = grid.map(lambda rows: layers.first_sums(rows)[:, units], every)
    x, y, few = grid.x[grid.some(every)], grid.y[grid.some(every)], count <= _MOST_MARKED_LINES
    looks: dict[str, Any] = {"linewidths": 0.9 if few else 0.6, "alpha": 0.7 if few else 0.45}
    for field in np.moveaxis(z, -1, 0):
        if field.min() < 0 < field.max():
            line = ax.contour(x, y, field, [0], colors=[colour], zorder=1.5, **looks)
            if few:
                line.set(
                    path_effects=[patheffects.withTickedStroke(spacing=14, angle=90, length=0.3)]
                )
            else:
                line.set(linestyle="--")
    key = Line2D([], [], color=colour, linewidth=0.8, alpha=0.7, linestyle="-" if few else "--")
    if few:
        key.set(marker=2, markersize=4)
    label = "a unit's z = 0"
    if len(units) < count:
        label += f"\n(strongest {len(units)}\nof {count:,})"
    if len(getattr(layers.model, "members", "1")) > 1:
        label += "\nin member 0"
    return key, label


def _label(axis: Axis, column: Column, position: int) -> None:
    name = style.shown(column_name(column, position), 50)
    axis.set_label_text(name + " (seconds)" * (column.kind == "duration"), **style.LITERAL)
    if column.kind == "date":
        locator = dates.AutoDateLocator(maxticks=8)  # type: ignore[no-untyped-call]
        axis.set_major_locator(locator)
        axis.set_major_formatter(dates.ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]
    elif is_discrete(column):
        names = levels(column)
        ticks = range(0, len(names), -(-len(names) // _MOST_TICKS))
        texts = [style.shown(names[i], 16) for i in ticks]
        crowded = axis is axis.axes.xaxis and len(texts) * max(map(len, texts)) > 45
        axis.set_ticks(ticks, texts, rotation=90 * crowded, **style.LITERAL)


def _notes(question: Question, plane: Plane, grid: _Grid) -> list[str]:
    notes = []
    if others := sum(column.kind != "ignored" for column in question.columns) - 2:
        share = faithfulness(question, plane)
        held = "the other column is" if others == 1 else f"the other {others:,} columns are"
        notes.append(
            f"{held} held at typical values"
            if plane.positions
            else f"a plane through {others + 2:,} columns"
        )
        notes.append(
            f"{share:.0%} of the rows lie in the region of their predicted class"
            if question.labels
            else f"it shows {share:.0%} of the variance of the rows' predictions"
        )
    low, high = grid.limits.T
    drawn = int(((plane.places >= low) & (plane.places <= high)).all(axis=1).sum())
    if drawn < question.total:
        notes.append(f"{drawn:,} of {question.total:,} rows are drawn")
    return notes
