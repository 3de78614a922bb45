"""The first layer's weights: an image for each unit, or one matrix if the inputs are no image."""

import math
import re
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Rectangle

from nnc import options
from nnc.engine import Array
from nnc.errors import InputError, InputTypeError
from nnc.plot import style
from nnc.plot.subject import Layers, largest, lengths, names_of

_SMALLEST_IMAGE = 8  # pixels a side; fewer inputs are seldom an image
_MOST_INPUTS = 40  # rows of a matrix, each with its name
_MOST_NUMBERS = 60  # cells of a matrix that has its values written in
_FRAME: dict[str, Any] = {"fill": False, "color": "0.7", "linewidth": 0.5, "clip_on": False}


def weights(
    model: Any,
    *,
    shape: Sequence[int] | None = None,
    inputs: Iterable[Any] | None = None,
    units: Iterable[Any] | None = None,
    max_units: int = 40,
    member: int = 0,
    ax: Axes | None = None,
) -> Axes:
    """Draw the weights into each unit of the first layer: blue if positive, red if negative.

    Args:
        shape: The `(height, width)` of the inputs as an image; or `(inputs,)` for one matrix. By
            default they are an image if their number is a square of at least 64, and their names,
            if any, differ only in digits.
        inputs, units: Names for the inputs, and for the first layer's units.
        max_units: A wider layer shows the units with the largest weights.
        member: Which network of an ensemble.
    """
    layers = Layers(model, member, inputs)
    W, notes = layers.weights[0], layers.notes
    names = names_of("units", units, len(W)) or (len(layers.weights) == 1 and layers.outputs)
    pixels = layers.pixels
    image = _image_shape(shape, len(pixels), layers.inputs and [layers.inputs[i] for i in pixels])
    if image and len(pixels) < W.shape[1]:
        W = W[:, pixels]
        notes.append("without the weights of the columns' waves and gaps")
    chosen = largest(lengths(W, 1), options.whole("max_units", max_units))
    if len(chosen) < len(W):
        notes.append(f"the {len(chosen)} of {len(W):,} units with the largest weights")
    labels = [style.shown(names[unit], 12) if names else str(unit) for unit in chosen]
    if image:
        ax = _draw_images(ax, W[chosen].reshape(-1, *image), labels)
    else:
        ax = _draw_matrix(ax, W[chosen].T, labels, layers.inputs, notes)
    style.note(ax, notes)
    return ax


def _image_shape(shape: Any, width: int, names: list[str] | None) -> tuple[int, ...]:
    """Return (height, width), or nothing for a matrix."""
    if shape is None:
        side = math.isqrt(width)
        alike = len({re.sub(r"\d", "", name) for name in names or ()}) <= 1
        return (side, side) if side * side == width and side >= _SMALLEST_IMAGE and alike else ()
    if not isinstance(shape, tuple | list) or len(shape) not in (1, 2):
        raise InputTypeError(f"shape must be (height, width) or (inputs,), not {shape!r}")
    sides = tuple(options.whole("each side in shape", side) for side in shape)
    if math.prod(sides) != width:
        raise InputError(f"shape {sides} holds {math.prod(sides)} values, not the {width} inputs")
    return sides if len(sides) == 2 else ()


def _paint(ax: Axes, values: Array, **placing: Any) -> float:
    """Show values on a scale that is white at zero, and return where the scale ends."""
    sizes = np.abs(values[~np.isnan(values)])
    # A few large weights would leave all the others white.
    clips = len(sizes) > 1000 and np.quantile(sizes, 0.998) > 0
    limit = float(np.quantile(sizes, 0.998 if clips else 1)) or 1.0
    image = ax.imshow(
        values, cmap="RdBu", vmin=-limit, vmax=limit, interpolation="nearest", **placing
    )
    style.colour_bar(ax, image, "weight", extend="both" if clips else "neither")
    ax.grid(False)
    ax.spines[:].set_visible(False)
    return limit


def _draw_images(ax: Axes | None, images: Array, labels: list[str]) -> Axes:
    count, height, width = images.shape
    # Of the grids that are a little wider than tall, the one with the fewest empty places.
    ideal = math.sqrt(1.8 * count * height / width)
    across = min(range(1, count + 1), key=lambda n: abs(n - ideal) + 0.3 * (-count % n))
    down = -(-count // across)
    beside, above = math.ceil(width / 10), math.ceil(height / 4)  # the gaps, in pixels
    mosaic = np.full((down * (height + above), across * (width + beside) - beside), np.nan)
    inches = min(1.2 + 1.3 * across, 6.6)
    ax = style.axes_or_new(ax, inches + 1.4, min(inches * len(mosaic) / mosaic.shape[1], 8) + 0.6)
    for place, (image, label) in enumerate(zip(images, labels, strict=True)):
        top, left = place // across * (height + above) + above, place % across * (width + beside)
        mosaic[top : top + height, left : left + width] = image
        ax.add_patch(Rectangle((left, top), width, height, **_FRAME))
        ax.text(left + width / 2, top, label, ha="center", va="bottom", size=8, **style.LITERAL)
    _paint(ax, mosaic, extent=(0, mosaic.shape[1], len(mosaic), 0))
    ax.set(xticks=[], yticks=[])
    return ax


def _draw_matrix(
    ax: Axes | None, matrix: Array, labels: list[str], inputs: list[str] | None, notes: list[str]
) -> Axes:
    """Draw (inputs, units), so that the inputs' names read across."""
    chosen = largest(lengths(matrix, 1), _MOST_INPUTS)
    if len(chosen) < len(matrix):
        notes.append(f"the {len(chosen)} of {len(matrix):,} inputs with the largest weights")
    matrix = matrix[chosen]
    down, across = matrix.shape
    ax = style.axes_or_new(ax, min(3.4 + 0.5 * across, 8.5), min(1.8 + 0.3 * down, 7.5))
    limit = _paint(ax, matrix, aspect="auto")
    names = [style.shown(inputs[i]) if inputs else f"x[{i}]" for i in chosen]
    ax.set_yticks(range(down), names, size="small", **style.LITERAL)
    turn = 90 if across * (1 + max(map(len, labels))) > 70 else 0
    ax.set_xticks(range(across), labels, size="small", rotation=turn, **style.LITERAL)
    ax.set_xlabel("unit")
    ax.tick_params(length=0)
    if matrix.size <= _MOST_NUMBERS and across <= 10:
        for (row, column), value in np.ndenumerate(matrix):
            colour = "white" if abs(value) > 0.6 * limit else "black"
            text = style.number(value)
            ax.text(column, row, text, ha="center", va="center", size="small", color=colour)
    return ax
