"""Joins a table with its targets and weights, learns their encoding, and applies it for a fit."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from nnc import options
from nnc.arrays import row_blocks
from nnc.engine import Array, Engine, Examples, NotFiniteError, SparseRows
from nnc.examples import row_weights
from nnc.tables.cells import is_missing
from nnc.tables.columns import Column, scaling_of
from nnc.tables.encoding import Encoder
from nnc.tables.errors import TableError, listing
from nnc.tables.sources import Table, open_table
from nnc.tables.spread import Spread, measure, measure_blocks, scale_columns
from nnc.tables.targets import Answers, Target


class Dataset(NamedTuple):
    """A table with its targets and weights, which agree in length."""

    table: Table
    target: Target
    y: Array
    weights: Array | None = None
    mean_weight: float = 1.0
    keep: Array | None = None  # marks the rows that take part, if not all do

    @property
    def size(self) -> int:
        """How many rows take part."""
        return self.table.shape[0] if self.keep is None else int(np.count_nonzero(self.keep))


def open_features(X: Any) -> Table:
    """Open a table that can be fitted on."""
    table = open_table(X)
    for count, what in zip(table.shape, ("sample", "feature"), strict=True):
        if not count:
            raise TableError(
                f"X has 0 {what}(s) (shape={table.shape}) while a minimum of 1 is required."
            )
    return table


def join(
    table: Table, answers: Answers, sample_weight: Any = None, class_weight: Any = None
) -> Dataset:
    """Return the dataset. Rows of weight zero are left out, and so are wholly empty rows."""
    rows = table.shape[0]
    if len(answers.y) != rows:
        raise TableError(
            f"X and y have inconsistent numbers of samples: {rows} and {len(answers.y)} rows."
        )
    weights = None
    if len(answers.missing):
        weights = np.ones(rows)
        weights[answers.missing] = 0
        _require_empty(table, answers.missing)
        if not weights.any():
            raise TableError("Every row of X and y is empty.")
    if isinstance(sample_weight, int | float):
        sample_weight = np.broadcast_to(sample_weight, rows)
    if sample_weight is not None:
        if weights is not None and np.shape(sample_weight) == (rows,):
            sample_weight = np.where(weights, sample_weight, 0)
        weights = row_weights(sample_weight, rows)[0]
    if class_weight is not None:
        by_class = _class_weights(class_weight, answers, weights)[answers.y]
        weights = by_class if weights is None else weights * by_class
    if weights is None:
        return Dataset(table, answers.target, answers.y)
    weights, mean, kept = row_weights(weights, rows, "The weight")
    keep = None if kept is None else weights > 0
    return Dataset(table, answers.target, answers.y, weights, mean, keep)


def _require_empty(table: Table, unanswered: Array) -> None:
    """Refuse a gap in y, unless the whole row is blank, as at the end of a spreadsheet."""
    filled = np.ones(len(unanswered), bool)
    if not table.is_sparse:
        filled[:] = False
        for source in map(table.source, range(table.shape[1])):
            for rows in table.blocks(1):
                among = slice(*np.searchsorted(unanswered, [rows.start, rows.stop]))
                if among.start < among.stop and not filled.any():
                    codes, values = source.distinct(rows)
                    chosen = codes[unanswered[among] - rows.start]
                    filled[among] = [not is_missing(values[code]) for code in chosen]
    if filled.any():
        raise TableError(
            f"y is missing (NaN) in row {unanswered[filled.argmax()]}, and in "
            f"{len(unanswered) - 1} more. Leave out the rows that have no target."
        )


def _class_weights(class_weight: Any, answers: Answers, weights: Array | None) -> Array:
    labels = answers.target.classes.tolist()
    if answers.target.task == "multilabel":
        raise TableError("class_weight needs one class for each row; use sample_weight instead.")
    if not isinstance(class_weight, Mapping):
        options.choice("A class_weight that is not a dict or None", class_weight, ["balanced"])
        totals = np.bincount(answers.y, weights, len(labels))
        share = totals.sum() / np.count_nonzero(totals)
        return np.asarray(share / np.where(totals > 0, totals, np.inf))
    # A fold may lack a class, so a stray key is an error only if some class went without a weight.
    unknown = [label for label in class_weight if label not in labels]
    if unknown and any(label not in class_weight for label in labels):
        raise TableError(
            f"class_weight names {listing(unknown)}, but the classes are {listing(labels)}."
        )
    return np.array([options.real("A class_weight", class_weight.get(k, 1.0)) for k in labels])


class Encoding(NamedTuple):
    """The columns and the target, with the measurements that later rows can add to."""

    columns: tuple[Column, ...]
    target: Target
    spread: Spread
    target_spread: Spread | None


def learn_encoding(
    data: Dataset,
    columns: tuple[Column, ...],
    loss: str,
    robust: bool,
    soft_clip: float,
    earlier: Encoding | None = None,
) -> Encoding:
    """Measure the data, whose columns have been detected, on top of any `earlier` rows."""
    spread = measure(data.table, columns, data.keep, robust)
    if earlier is not None:
        spread = (Spread.merge_robustly if robust else Spread.merge)(earlier.spread, spread)
    columns = scale_columns(columns, spread.sparing_rare_values(robust), soft_clip)
    if data.target.task != "regression":
        return Encoding(columns, data.target, spread, None)
    y, keep = data.y, data.keep
    blocks = (y[r] if keep is None else y[r][keep[r]] for r in data.table.blocks(y.shape[1]))
    # These losses are chosen for targets with outliers, which would swamp a standard deviation.
    by_quartiles = loss in ("absolute", "huber", "quantile")
    measured = measure_blocks(blocks, (data.size, y.shape[1]), by_quartiles)
    if earlier is not None and earlier.target_spread is not None:
        merge = Spread.merge_robustly if by_quartiles else Spread.merge
        measured = merge(earlier.target_spread, measured)
    wanted = measured
    if loss == "poisson":
        wanted = measured._replace(centre=np.zeros_like(measured.centre), scale=measured.centre)
    elif loss == "huber":  # one delta serves all outputs, so they share one scale
        wanted = measured._replace(scale=np.full_like(measured.scale, measured.scale.max()))
    offset, scale = wanted.settle(np.array(data.target.offset), np.array(data.target.scale))
    target = data.target._replace(offset=tuple(offset.tolist()), scale=tuple(scale.tolist()))
    return Encoding(columns, target, spread, measured)


def encode_targets(data: Dataset, target: Target, engine: Engine) -> Array:
    """Return the targets as the engines take them."""
    if target.task != "regression":
        return data.y[:, None] if data.y.ndim == 1 and target.outputs == 1 else data.y
    scaled = np.empty(data.y.shape, np.float32)
    for rows, block in row_blocks(data.y, target.outputs):  # Ctrl-C is heard between them
        engine.scale_rows(target.scaling, block, scaled[rows])
    return scaled


def encode_rows(table: Table, encoder: Encoder, engine: Engine) -> Examples:
    """Return examples without targets: one scaled float32 matrix, or sparse rows and a scaling."""
    scaling, none = scaling_of(encoder.columns), np.empty(0)
    if table.is_sparse and isinstance(whole := encoder.whole(table), SparseRows):
        if np.isinf(whole.data).any():
            encoder.explain(whole, 0, NotFiniteError())
        return Examples(whole, none, scaling=scaling)
    X = np.empty((table.shape[0], len(encoder.columns)), np.float32)
    for rows, block in encoder.blocks(table):
        try:
            engine.scale_rows(scaling, block, X[rows])
        except NotFiniteError as error:
            encoder.explain(block, rows.start, error)
    return Examples(X, none)
