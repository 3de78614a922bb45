"""The README's picture: the grid's ratios against the fastest peer."""

from collections.abc import Sequence
from pathlib import Path

from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullLocator

from bench.contenders import TITLES
from bench.report import Table

PANELS = {
    "Training step": "Training",
    "One row": "Predicting one row",
    "4,096 rows": "Predicting 4,096 rows",
}
COLOURS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7")  # Okabe and Ito's, safe for the colour-blind


def draw(tables: Sequence[Table], cpu: str, path: Path) -> None:
    """Draw a panel for each job, with a bar for each cell and thread count, from the peer's 1×."""
    panels: dict[str, dict[str, dict[str, float]]] = {}
    for table in tables:
        job, _, threads = table.title.rpartition(", ")
        ratios = {str(row["cell"]): float(row["ratio"]) for row in table.rows if "ratio" in row}
        if job in PANELS and ratios:
            panels.setdefault(job, {})[threads] = ratios
    if not panels:
        raise SystemExit("The chart needs a cell with a peer.")
    every = [pair for panel in panels.values() for pair in panel.items()]
    cells = list(dict.fromkeys(cell for _, ratios in every for cell in ratios))
    colours = dict(zip(dict.fromkeys(name for name, _ in every), COLOURS, strict=False))
    values = [value for _, ratios in every for value in ratios.values()]

    figure = Figure(figsize=(10, 1.5 + 0.38 * len(cells)), layout="constrained")
    axes = figure.subplots(1, len(panels), sharex=True, sharey=True, squeeze=False)[0]
    legend = {}
    for ax, (job, panel) in zip(axes, panels.items(), strict=True):
        height = 0.8 / max(2, len(panel))
        for i, (threads, ratios) in enumerate(panel.items()):
            places = [cells.index(cell) + (i - (len(panel) - 1) / 2) * height for cell in ratios]
            lengths = [ratio - 1 for ratio in ratios.values()]
            bars = ax.barh(places, lengths, 0.92 * height, left=1, color=colours[threads])
            labels = [f"{ratio:.{1 if ratio >= 2 else 2}f}×" for ratio in ratios.values()]
            ax.bar_label(bars, labels, padding=3, fontsize=8)
            legend[threads] = bars
        ax.set_title(PANELS[job], loc="left", fontsize=11)
        ax.axvline(1, color="black", linewidth=0.8)
        ax.set_xscale("log", base=2)
        ax.set_xlim(min(values) / 2.2 if min(values) < 1 else 0.9, max(1, *values) * 1.9)
        ax.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:.2g}×"))
        ax.xaxis.set_major_locator(LogLocator(2, numticks=7))
        ax.xaxis.set_minor_locator(NullLocator())
        ax.grid(axis="x", color="0.92")
        ax.set_axisbelow(True)
        ax.spines[["top", "right", "left"]].set_visible(False)
        ax.tick_params(left=False, labelsize=9)
    axes[0].set_yticks(range(len(cells)), cells)
    axes[0].invert_yaxis()
    figure.suptitle("nnc's speed over the fastest peer in each cell", x=0.01, ha="left", weight=700)
    figure.legend(legend.values(), legend, loc="upper right", ncols=len(legend), frameon=False)
    peers = ", ".join(n for n in TITLES.values() if any(n in table.rows[0] for table in tables))
    figure.supxlabel(f"1× is the best of {peers}. float32 on {cpu}.", fontsize=9, color="0.3")
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=160)
