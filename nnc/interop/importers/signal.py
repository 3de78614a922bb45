"""`Signal`: a stand-in for a tensor that depends on the input, with an array's arithmetic."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from nnc.architecture import MAX_UNITS
from nnc.engine import Array
from nnc.errors import TooLargeError
from nnc.interop.importers import spelling
from nnc.interop.importers.chain import Apply, Dense, Step, rescale, same_function, select
from nnc.interop.importers.errors import MalformedModelError, UnsupportedModelError

BATCHES = (2, 1, 3)  # the first to fail words the error, and one row cannot show mixing
_MIXES_ROWS = "it mixes the rows of a batch, or treats them differently"


def require_modest(shape: Iterable[int], *operands: Any) -> None:
    """Refuse to build a huge tensor out of small ones, which no dense network needs."""
    sizes = [int(n) for n in shape]
    if math.prod(sizes) > max(MAX_UNITS, sum(operand.size for operand in operands)):
        raise TooLargeError(f"a tensor of shape {tuple(sizes)} has more than {MAX_UNITS:,} values")


@dataclass(frozen=True, eq=False)
class Signal:
    """The units of `step` for a small batch, laid out as the source has them.

    Each of `cells` is `row · width + unit`, and each such number occurs once. Reshaping and
    transposing move them as they would the values, so whatever mixes rows is seen to.
    """

    step: Step
    cells: Array

    __array_ufunc__ = None  # so that NumPy leaves `array + signal` to `__radd__`

    @classmethod
    def of_input(cls, shape: Sequence[int], batch_axis: int | None = 0) -> Signal:
        """Return an input. With no `batch_axis`, all of it is one row."""
        require_modest(shape)
        cells = np.arange(math.prod(shape))
        if batch_axis is None:
            return cls(Step(cells.size), cells.reshape(shape))
        rest = [n for axis, n in enumerate(shape) if axis != batch_axis]
        return cls(Step(math.prod(rest)), np.moveaxis(cells.reshape(-1, *rest), 0, batch_axis))

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.cells.shape)

    @property
    def ndim(self) -> int:
        return self.cells.ndim

    @property
    def size(self) -> int:
        return self.cells.size

    def reshape(self, shape: Sequence[int]) -> Signal:
        return Signal(self.step, self.cells.reshape(shape))

    def transpose(self, axes: Sequence[int] | None = None) -> Signal:
        return Signal(self.step, self.cells.transpose(axes))

    def swapaxes(self, first: int, second: int) -> Signal:
        return Signal(self.step, self.cells.swapaxes(first, second))

    def squeeze(self, axis: tuple[int, ...] | None = None) -> Signal:
        return Signal(self.step, self.cells.squeeze(axis))

    def pick(self, choose: Callable[[Array], Any]) -> Signal:
        """Return what `choose` takes from the tensor, which must be the same from each row."""
        chosen = np.asarray(choose(self.cells))
        rows = self.size // self.step.width
        row, unit = np.divmod(chosen.ravel(), self.step.width)
        if not chosen.size or np.any(np.bincount(row, minlength=rows) * rows != chosen.size):
            raise UnsupportedModelError(_MIXES_ROWS)
        order = np.argsort(row, kind="stable")
        units = unit[order].reshape(rows, -1)
        if np.any(units != units[0]):
            raise UnsupportedModelError(_MIXES_ROWS)
        return Signal(select(self.step, units[0]), np.argsort(order).reshape(chosen.shape))

    def in_order(self) -> Step:
        """Return the step whose units are in the order in which the tensor has them."""
        return self.pick(np.asarray).step

    def _whole_rows(self, axis: int) -> tuple[Array, Array]:
        """Return the row of each line along `axis`, and the units that each line runs through."""
        row, unit = np.divmod(np.moveaxis(self.cells, axis, -1), self.step.width)
        lines = unit.reshape(-1, unit.shape[-1])
        if np.any(row != row[..., :1]):
            raise UnsupportedModelError("it works along the batch, and so mixes rows")
        if lines.shape[1] != self.step.width or np.any(lines != lines[0]):
            raise UnsupportedModelError(
                f"it works on axis {axis} of a tensor of shape {self.shape}, "
                f"which does not hold the {self.step.width} values of one row"
            )
        return row[..., :1], lines[0]

    def per_unit(self, constant: Any) -> tuple[Array, Array]:
        """Return a constant's value for each unit, and the cells as broadcasting leaves them."""
        values = np.asarray(constant, np.float64)
        shape = np.broadcast_shapes(self.shape, values.shape)
        if math.prod(shape) != self.size:
            raise MalformedModelError(f"a constant of shape {values.shape} widens {self.shape}")
        cells = self.cells.reshape(shape)
        table: Array = np.empty(self.size)
        table[cells] = values
        table = table.reshape(-1, self.step.width)
        if not np.array_equal(table, np.broadcast_to(table[0], table.shape), equal_nan=True):
            raise UnsupportedModelError(_MIXES_ROWS)
        return table[0].copy(), cells

    def _beside(self, other: Signal) -> Step:
        """Return the step of `other`, if its cells line up with these."""
        shape = np.broadcast_shapes(self.shape, other.shape)
        ours = self.cells // self.step.width if other.step.width == 1 else self.cells
        if shape != self.shape or np.any(ours != other.cells):
            raise UnsupportedModelError("it joins two branches of different layouts")
        return other.step

    def _join(self, other: Signal, join: Callable[[Step, Step], Step]) -> Signal:
        return Signal(join(self.step, self._beside(other)), self.cells)

    def __add__(self, other: Any) -> Signal:
        if isinstance(other, Signal):
            return self._join(other, spelling.add)
        shift, cells = self.per_unit(other)
        return Signal(rescale(self.step, shift=shift), cells)

    def __mul__(self, other: Any) -> Signal:
        if isinstance(other, Signal):
            return self._join(other, spelling.multiply)
        scale, cells = self.per_unit(other)
        return Signal(rescale(self.step, scale), cells)

    __radd__, __rmul__ = __add__, __mul__

    def __neg__(self) -> Signal:
        return self * -1

    def __sub__(self, other: Any) -> Signal:
        return self.__add__(other * np.float64(-1))

    def __rsub__(self, other: Any) -> Signal:
        return (-self).__add__(other)

    def __truediv__(self, other: Any) -> Signal:
        if isinstance(other, Signal):
            return self._join(other, spelling.divide)
        return self * (1 / np.asarray(other, np.float64))

    def __rtruediv__(self, other: Any) -> Signal:
        return self.apply("Reciprocal").__mul__(other)

    def __matmul__(self, weights: Any) -> Signal:
        if isinstance(weights, Signal):
            raise UnsupportedModelError("it multiplies two tensors that both depend on the input")
        if weights.ndim == 1:
            return self.__matmul__(weights[:, None]).squeeze((-1,))
        *stack, fan_in, fan_out = weights.shape
        if fan_in != self.shape[-1] or not fan_out:
            raise MalformedModelError(f"weights of shape {weights.shape} do not fit {self.shape}")
        if math.prod(stack) != 1:
            raise UnsupportedModelError("it has a stack of weight matrices")
        rows, units = self._whole_rows(-1)
        require_modest((rows.size, fan_out))
        step = Dense(fan_out, select(self.step, units), weights.reshape(fan_in, fan_out).T)
        return Signal(step, np.array(rows * fan_out + np.arange(fan_out), ndmin=weights.ndim))

    def __rmatmul__(self, weights: Array) -> Signal:
        transposed = weights.swapaxes(-1, -2) if weights.ndim > 1 else weights
        if self.ndim == 1:
            return self @ transposed
        product = self.swapaxes(-1, -2) @ transposed
        return product.swapaxes(-1, -2) if weights.ndim > 1 else product

    def apply(self, name: str) -> Signal:
        """Return a function of each value: an activation, or a part of one that `spelling` has."""
        return Signal(spelling.apply(self.step, name), self.cells)

    def softmax(self, axis: int) -> Signal:
        self._whole_rows(axis)
        return self.apply("softmax")

    def reduce(self, name: str, axis: int, keep_axis: bool) -> Signal:
        """Return one value for each row, as the inner parts of a softmax do."""
        rows, units = self._whole_rows(axis)
        step = Apply(1, select(self.step, units), name)
        return Signal(step, np.moveaxis(rows, -1, axis) if keep_axis else rows[..., 0])

    def leaky(self, slope: Any) -> Signal:
        slopes, cells = self.per_unit(slope)
        return Signal(spelling.leaky(self.step, slopes), cells)

    def elu(self, alpha: float) -> Signal:
        if alpha != 1:
            raise UnsupportedModelError(f"it has alpha = {alpha:.7g}, but nnc's elu has 1")
        return self.apply("elu")

    def gelu(self, approximate: str) -> Signal:
        if approximate != "none":
            raise UnsupportedModelError(
                f"it is GELU approximated by {approximate}, but nnc's gelu is the exact one"
            )
        return self.apply("gelu")

    def clip(self, low: Any = None, high: Any = None) -> Signal:
        """Return `min(max(self, low), high)`, if there is only one bound."""
        if isinstance(low, Signal) and high is None:
            return self._join(low, spelling.maximum)
        if isinstance(low, Signal) or isinstance(high, Signal):
            raise UnsupportedModelError("it bounds one branch by another")
        largest = np.finfo(np.float32).max  # how some exporters write "no bound"
        has_low = low is not None and not np.all(np.asarray(low) <= -largest)
        has_high = high is not None and not np.all(np.asarray(high) >= largest)
        if has_low and has_high:
            raise UnsupportedModelError("it clips on both sides, which no activation of nnc's does")
        if has_high:
            return self.apply("Min") if np.all(high == 0) else -(-self).clip(high * np.float64(-1))
        if has_low and np.any(low != 0):
            raise UnsupportedModelError("it clips at a bound other than 0, so it is no ReLU")
        return (self + low).apply("relu") if has_low else self

    def normalize(self, mean: Any, variance: Any, epsilon: float, scale: Any, shift: Any) -> Signal:
        """Return batch normalisation by fixed statistics, which go along axis 1."""

        def aligned(values: Any) -> Array:
            values = np.asarray(values, np.float64)
            return np.asarray(values.reshape(values.shape + (1,) * (self.ndim - 1 - values.ndim)))

        factor: Array = aligned(scale) / np.sqrt(aligned(variance) + epsilon)
        return (self - aligned(mean)) * factor + aligned(shift)

    def convolve(self, kernels: Array, bias: Any, plain: bool) -> Signal:
        """Return a convolution that is a dense layer; `plain` is without padding or dilation."""
        if not plain or kernels.shape[1:] != self.shape[1:]:
            raise UnsupportedModelError(
                "it is a convolution, which is a dense layer only if its kernel is the whole input"
            )
        z = self.reshape((self.shape[0], -1)) @ kernels.reshape(len(kernels), -1).T
        return (z if bias is None else z + bias).reshape(z.shape + (1,) * (self.ndim - 2))


class Comparison(NamedTuple):
    """Whether a signal is above (or below) a threshold. Activations are continuous: ties agree."""

    signal: Signal
    threshold: Any
    above: bool

    def choose(self, if_true: Any, if_false: Any) -> Signal:
        """Return the activation that picks one of two values by this."""
        z = self.signal
        if isinstance(self.threshold, Signal) or np.unique(self.threshold).size != 1:
            raise UnsupportedModelError("it compares with something other than one number")

        def branch(value: Any) -> Step | None:
            if isinstance(value, Signal):
                return z._beside(value)
            if z.per_unit(value)[0].any():
                raise UnsupportedModelError("it chooses a constant other than 0")
            return None

        branches = (if_true, if_false) if self.above else (if_false, if_true)
        threshold = float(np.ravel(self.threshold)[0])
        return Signal(spelling.where(z.step, threshold, *map(branch, branches)), z.cells)


def concatenate(parts: Sequence[Any], axis: int) -> Signal:
    """Return signals side by side."""
    if not all(isinstance(part, Signal) for part in parts):
        raise UnsupportedModelError("it joins constants to values that depend on the input")
    require_modest([sum(part.size for part in parts)])
    step = spelling.concatenate([part.step for part in parts])
    cells, start = [], 0
    for part in parts:
        row, unit = np.divmod(part.cells, part.step.width)
        cells.append(row * step.width + start + unit)
        start += part.step.width
    return Signal(step, np.concatenate(cells, axis))


class Traced(NamedTuple):
    """All that an importer found out about its source."""

    output: Step
    wide: bool = False  # whether it returns float64
    labels: Array | None = None
    multilabel: bool = False
    names: Sequence[Any] | None = None  # of the columns
    scaler: bool = False  # whether it has a scaler, as such, for its columns


def first_that_fits(attempts: Iterable[Iterable[Callable[[], Traced]]]) -> Traced:
    """Return the result of the first attempt that runs.

    An attempt is one guess at a row's shape, tried with batches of several sizes. A source may
    insist on one size, but those that it takes must all give one function.
    """
    errors: list[ValueError] = []
    for attempt in attempts:
        found = []
        try:
            for trace in attempt:
                try:
                    with np.errstate(all="ignore"):  # what is not finite is refused later
                        found.append(trace())
                except MalformedModelError as error:
                    errors.append(error)
            if not all(same_function(found[0].output, other.output) for other in found[1:]):
                raise UnsupportedModelError(
                    "what the model does to a row depends on the size of the batch, "
                    "or changes from call to call"
                )
        except UnsupportedModelError as error:
            errors.append(error)
        else:
            if found:
                return found[0]
    raise next((error for error in errors if isinstance(error, UnsupportedModelError)), errors[0])
