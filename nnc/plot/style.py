"""What all the pictures share: their axes, their colours, and text that stays text."""

import re
from collections.abc import Sequence
from typing import Any

from matplotlib import rcParams
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.legend import Legend

from nnc.errors import InputTypeError

# Okabe and Ito's colours, which stay apart under the common kinds of colour blindness.
COLOURS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#C9BC1F")
POSITIVE, NEGATIVE, GREY = "#0072B2", "#D55E00", "#808080"
# Their number shares no factor with the colours', so that 56 series all look different.
# Each has the area at which it looks as large as the others.
MARKER_AREAS = {"o": 1, "^": 1.4, "s": 0.9, "D": 0.8, "v": 1.4, "P": 1.5, "X": 1.5, "*": 2.6}
# Without these, matplotlib reads "$5 to $10" as a formula.
LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}


def look(index: int) -> tuple[str, str]:
    """Return the colour and the marker of a series. Colour is never all that tells two apart."""
    return COLOURS[index % len(COLOURS)], list(MARKER_AREAS)[index % len(MARKER_AREAS)]


def ink() -> Any:
    """Return the colour of text under the user's style."""
    return rcParams["text.color"]


def paper() -> Any:
    """Return the colour of the background under the user's style."""
    return rcParams["axes.facecolor"]


def axes_or_new(ax: Axes | None, width: float, height: float) -> Axes:
    """Return the user's axes, or those of a new figure of so many inches."""
    if ax is None:
        from matplotlib import pyplot

        return pyplot.figure(figsize=(width, height), layout="constrained").add_subplot()
    if not isinstance(ax, Axes):
        raise InputTypeError(f"ax must be one matplotlib Axes, not {type(ax).__name__}")
    return ax


def shown(name: object, longest: int = 28) -> str:
    """Return a user's name as one short line. The middle is cut, as names often differ last."""
    text = "".join(c if c.isprintable() else repr(c)[1:-1] for c in str(name))
    tail = longest // 3
    return text if len(text) <= longest else f"{text[: longest - tail - 1]}…{text[-tail:]}"


def number(value: Any) -> str:
    """Return a value in as few characters as will tell it: −30, 0.12, 1.5e4."""
    if abs(value) >= 1e4 or 0 < abs(value) < 1e-3:
        text = re.sub(r"e\+?(-?)0*", r"e\1", f"{value:.1e}" if abs(value) > 1 else f"{value:.0e}")
    else:
        text = f"{value:.0f}" if abs(value) >= 10 else f"{round(value + 0.0, 3):.2g}"
    return text.replace("-", "−")


def legend(ax: Axes, entries: Sequence[tuple[Artist, str]], **options: Any) -> Legend:
    """Add a legend whose labels may be any text, even one that starts with an underscore."""
    handles = [handle for handle, _ in entries]
    box = ax.legend(handles, ["."] * len(entries), frameon=False, fontsize="small", **options)
    for text, (_, label) in zip(box.get_texts(), entries, strict=True):
        text.set(text=label, **LITERAL)
    return box


def colour_bar(ax: Axes, colours: ScalarMappable, label: str, **options: Any) -> None:
    """Add a scale of colours at the right, as tall as the axes."""
    bar = ax.figure.colorbar(colours, cax=ax.inset_axes((1.03, 0, 0.035, 1)), **options)
    bar.set_label(label, **LITERAL)


def note(ax: Axes, lines: Sequence[str]) -> None:
    """Say under the axes what the picture leaves out. The title stays free for the user."""
    if lines:
        ax.annotate(
            "\n".join(lines),
            (0.5, 0),
            (0, -5),
            xycoords=("axes fraction", ax.xaxis.label),
            textcoords="offset points",
            ha="center",
            va="top",
            fontsize="small",
            alpha=0.75,
            **LITERAL,
        )
