"""Measures where columns lie and how far they spread, in one pass and in bounded memory."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from nnc.arrays import sparse_rows
from nnc.engine import Array
from nnc.tables.columns import Column
from nnc.tables.encoding import Encoder
from nnc.tables.sources import Table

_SAMPLE_CELLS = 2**21  # quartiles come from a sample of this size
_ROUNDING = 8 * np.finfo(np.float64).eps  # a spread below this share of the centre is noise
_LARGEST = 1e300  # values are measured as if held within this, so that no difference overflows


class Spread(NamedTuple):
    """For each column: the mean and standard deviation, or the median and interquartile range."""

    rows: int
    present: Array  # how many rows had a value
    zeros: Array  # and how many of those were 0
    centre: Array
    scale: Array  # 0 if the column never varied

    def merge(self, other: Spread) -> Spread:
        """Return the spread of both sets of rows: exact for means, and near enough for medians."""
        present = self.present + other.present
        share = other.present / np.maximum(present, 1)
        gap = other.centre - self.centre
        within = np.hypot(np.sqrt(1 - share) * self.scale, np.sqrt(share) * other.scale)
        scale = np.hypot(within, np.sqrt(share * (1 - share)) * gap)
        rows, zeros = self.rows + other.rows, self.zeros + other.zeros
        return Spread(rows, present, zeros, self.centre + share * gap, scale)

    def merge_robustly(self, other: Spread) -> Spread:
        """Merge, but tame a batch so small that its own median may be an outlier."""
        guarded = (self.present >= 30) & (self.scale > 0) & (other.present < 8)
        reach = np.where(guarded, 30 * self.scale, np.inf)
        centre = np.clip(other.centre, self.centre - reach, self.centre + reach)
        return self.merge(other._replace(centre=centre, scale=np.minimum(other.scale, reach)))

    def sparing_rare_values(self, robust: bool) -> Spread:
        """Return the spread to scale by, which differs for a wide table that is nearly all zeros.

        Standardising a bag of words makes each rare word outweigh the rest, and the network learns
        them by heart. So its columns keep their zeros, and their weights too if those are ordinary.
        """
        if len(self.scale) < 100 or self.zeros.sum() <= 0.95 * self.present.sum():
            return self
        typical = self.scale  # of the values that are not zero
        if not robust:
            others = np.maximum(self.present - self.zeros, 1)
            typical = np.hypot(self.centre, self.scale) * np.sqrt(self.present / others)
        rare = 2 * self.zeros > self.present
        typical = np.where((typical >= 0.01) & (typical <= 1), 1.0, typical)
        return self._replace(
            centre=np.where(rare, 0.0, self.centre), scale=np.where(rare, typical, self.scale)
        )

    def settle(self, centre: Array, scale: Array) -> tuple[Array, Array]:
        """Return the centres and scales to use from now on, given those in use.

        A change of scaling upsets what has been learned, so only those that are well off change.
        """
        noise = np.maximum(_ROUNDING * np.abs(self.centre), 1 / _LARGEST)
        measured = np.where(self.scale > noise, self.scale, 0.0)
        slack = (0.1 if self.rows < 1000 else 0.5) * np.minimum(scale, measured)
        off = (np.abs(self.centre - centre) > slack) | (np.abs(measured - scale) > slack)
        return np.where(off, self.centre, centre), np.where(off, measured, scale)


class _Sorted(Protocol):
    """Each column's values in order, without those that are missing."""

    present: Array

    def at(self, ranks: Array) -> Array:
        """Return a value for each column."""

    def count(self, compare: np.ufunc, bounds: Array) -> Array:
        """Return how many of each column's values compare so with its bound."""


class _SortedDense:
    def __init__(self, by_column: Array) -> None:
        by_column.sort()  # NaN goes last
        self._values = by_column
        self.present = np.count_nonzero(~np.isnan(by_column), axis=1)

    def at(self, ranks: Array) -> Array:
        return np.take_along_axis(self._values, ranks[:, None], axis=1)[:, 0]

    def count(self, compare: np.ufunc, bounds: Array) -> Array:
        return np.asarray(np.count_nonzero(compare(self._values, bounds[:, None]), axis=1))


class _SortedSparse:
    """The zeros that are not stored stand between the negative values and the rest."""

    def __init__(self, matrix: Any) -> None:
        order = np.lexsort((matrix.data, matrix.indices))
        self._width = matrix.shape[1]
        self._columns, self._values = matrix.indices[order], matrix.data[order].astype(np.float64)
        stored = np.bincount(self._columns, minlength=self._width)
        self._starts = np.cumsum(stored) - stored
        self._zeros = matrix.shape[0] - stored
        self._negative = self._count(self._values < 0)
        self.present = matrix.shape[0] - self._count(np.isnan(self._values))

    def _count(self, chosen: Array) -> Array:
        return np.bincount(self._columns[chosen], minlength=self._width)

    def at(self, ranks: Array) -> Array:
        past = ranks >= self._negative + self._zeros
        stored = past | (ranks < self._negative)
        values = np.zeros(self._width)
        values[stored] = self._values[(self._starts + ranks - past * self._zeros)[stored]]
        return values

    def count(self, compare: np.ufunc, bounds: Array) -> Array:
        stored = self._count(compare(self._values, bounds[self._columns]))
        return np.asarray(stored + self._zeros * compare(0.0, bounds))


def _by_quartiles(moments: Spread, sample: _Sorted) -> Spread:
    last = np.maximum(sample.present - 1, 0)
    median = sample.at(last // 2) / 2 + sample.at(last - last // 2) / 2
    scale = sample.at(last - last // 4) - sample.at(last // 4)
    if (scale == 0).any():
        # Most values are the same. Take the typical distance of the others, on their fuller side.
        below, above = sample.count(np.less, median), sample.count(np.greater, median)
        ranks = np.where(below > above, below // 2, last - above // 2)
        scale = np.where(scale == 0, np.abs(sample.at(ranks) - median), scale)
    # What varies only outside the sample falls back on its moments.
    return moments._replace(
        centre=np.where(np.isnan(median), moments.centre, median),
        scale=np.where(scale > 0, scale, moments.scale),
    )


def _from_unit_sums(
    rows: int, present: Array, zeros: Array, low: Array, span: Array, sums: Array, squares: Array
) -> Spread:
    """Finish the moments of `(x - low) / span`, which neither overflow nor cancel."""
    mean = sums / np.maximum(present, 1)
    variance = np.maximum(squares / np.maximum(present, 1) - mean**2, 0)
    return Spread(rows, present, zeros, low + span * mean, span * np.sqrt(variance))


def _bounds(low: Array, high: Array) -> tuple[Array, Array]:
    if np.isinf(low).any() or np.isinf(high).any():
        raise FloatingPointError
    low, high = np.nan_to_num([low, high]).clip(-_LARGEST, _LARGEST)
    return low, np.where(high > low, high - low, 1.0)


def _dense_moments(block: Array) -> Spread:
    units = block.astype(np.float64)
    low, span = _bounds(np.fmin.reduce(units), np.fmax.reduce(units))
    zeros = np.count_nonzero(units == 0, axis=0)
    units.clip(-_LARGEST, _LARGEST, out=units)
    units -= low
    units /= span
    present, sums = np.full(block.shape[1], len(block)), units.sum(axis=0)
    if np.isnan(sums).any():
        gaps = np.isnan(units)
        np.copyto(units, 0.0, where=gaps)
        present, sums = present - np.count_nonzero(gaps, axis=0), units.sum(axis=0)
    squares = np.einsum("ij,ij->j", units, units)
    return _from_unit_sums(len(block), present, zeros, low, span, sums, squares)


def _sparse_moments(matrix: Any) -> Spread:
    rows, width = matrix.shape
    zeros = rows - np.bincount(matrix.indices, minlength=width)
    known = ~np.isnan(matrix.data)
    columns, values = matrix.indices[known], matrix.data[known].astype(np.float64)
    low, high = np.where(zeros > 0, 0.0, np.nan), np.where(zeros > 0, 0.0, np.nan)
    np.fmin.at(low, columns, values)
    np.fmax.at(high, columns, values)
    low, span = _bounds(low, high)
    values.clip(-_LARGEST, _LARGEST, out=values)
    units, zero = (values - low[columns]) / span[columns], np.where(zeros > 0, -low / span, 0.0)
    sums = np.bincount(columns, units, width) + zeros * zero
    squares = np.bincount(columns, units**2, width) + zeros * zero**2
    present = zeros + np.bincount(columns, minlength=width)
    zeros += np.bincount(columns[values == 0], minlength=width)
    return _from_unit_sums(rows, present, zeros, low, span, sums, squares)


def _sample(rows: int, cells: int) -> Array:
    """Return the positions, in order, of rows that together hold about `_SAMPLE_CELLS`."""
    if cells <= _SAMPLE_CELLS:
        return np.arange(rows)
    wanted = max(1, rows * _SAMPLE_CELLS // cells)
    # One from each of equal runs, at random so that no period in the table lines up with them.
    offsets = np.arange(wanted) + np.random.default_rng(0).random(wanted)
    return np.minimum((offsets * (rows / wanted)).astype(np.int64), rows - 1)


def measure_blocks(blocks: Iterable[Array], shape: tuple[int, int], robust: bool) -> Spread:
    """Measure blocks that together have `shape`. Infinity raises `FloatingPointError`."""
    rows, width = shape
    spread = Spread(0, *np.zeros((4, width)))
    chosen = _sample(rows, rows * width) if robust else np.arange(0)
    sample = np.empty((width, len(chosen)))
    for block in blocks:
        if len(block):
            start, stop = np.searchsorted(chosen, [spread.rows, spread.rows + len(block)])
            whole = stop - start == len(block)
            sample[:, start:stop] = (block if whole else block[chosen[start:stop] - spread.rows]).T
            spread = spread.merge(_dense_moments(block))
    return _by_quartiles(spread, _SortedDense(sample)) if robust else spread


def measure(table: Table, columns: Sequence[Column], keep: Array | None, robust: bool) -> Spread:
    """Measure a table's quantities, over the rows that `keep` marks."""
    encoder = Encoder([c if c.is_measured else Column(c.name, "ignored") for c in columns])
    try:
        if table.is_sparse:
            matrix = table.matrix if keep is None else table.matrix[keep]
            spread = _sparse_moments(matrix)
            if not robust:
                return spread
            return _by_quartiles(spread, _SortedSparse(matrix[_sample(spread.rows, matrix.nnz)]))
        blocks = (b if keep is None else b[keep[rows]] for rows, b in encoder.blocks(table))
        count = table.shape[0] if keep is None else int(np.count_nonzero(keep))
        return measure_blocks(blocks, (count, len(columns)), robust)
    except FloatingPointError as error:
        if table.is_sparse:
            encoder.explain(sparse_rows(table.matrix), 0, error)
        rows, block = next((r, b) for r, b in encoder.blocks(table) if np.isinf(b).any())
        encoder.explain(block, rows.start, error)


def scale_columns(
    columns: Sequence[Column], spread: Spread, soft_clip: float
) -> tuple[Column, ...]:
    """Return the columns with a scaling that suits `spread`, and flags where it has gaps."""
    old_centre = np.array([column.centre for column in columns])
    old_scale = np.array([column.scale for column in columns])
    centre, scale = spread.settle(old_centre, old_scale)
    gaps = ((spread.present > 0) & (spread.present < spread.rows)).tolist()
    changed = ((centre != old_centre) | (scale != old_scale)).tolist()
    scaled = list(columns)
    for j, column in enumerate(columns):
        if column.is_measured and (
            changed[j] or (gaps[j], soft_clip) != (column.flags_missing, column.soft_clip)
        ):
            scaled[j] = column._replace(
                centre=float(centre[j]),
                scale=float(scale[j]),
                soft_clip=soft_clip,
                flags_missing=gaps[j],
            )
    return tuple(scaled)
