"""What is timed: a network, a job, and the data and weights that every contender starts from."""

import gzip
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import Any, Literal

import numpy as np

FASHION = Path(os.environ.get("NNC_FASHION_MNIST", "/usr/share/datasets/fashion-mnist"))
LEARNING_RATE = 1e-3
MOMENTUM = 0.9
HUBER_DELTA = 1.0
QUANTILE = 0.9

Array = np.ndarray[Any, np.dtype[Any]]  # not nnc's, whose import would count in a peer's start-up
Job = Literal["fit", "step", "predict", "gradients", "backward", "jacobian"]
Layers = Sequence[tuple[Array, Array]]  # weights, (fan_out, fan_in), and biases

LAYOUTS: dict[str, Callable[[Array], Array]] = {
    "float64": lambda X: X.astype(np.float64),
    "uint8": lambda X: (X + 4).clip(0).astype(np.uint8),
    "strided": lambda X: np.repeat(X, 2, axis=1)[:, ::2],
    "Fortran": np.asfortranarray,
}


@dataclass(frozen=True)
class Case:
    """One cell of a table."""

    sizes: tuple[int, ...]
    activation: str
    output: str
    batch: int  # the rows of a training step, or of a call of any other job
    job: Job = "fit"
    dtype: str = "float32"
    loss: str | None = None
    optimizer: Literal["Adam", "SGD", "L-BFGS"] = "Adam"
    dropout: float = 0.0
    validation: bool = False
    epochs: int = 1
    batches: int | None = None  # in an epoch; by default, as many as make a call worth timing
    per_row: bool = False  # whether `gradients` and `backward` differentiate by the inputs too
    layout: str | None = None  # of the input, if that is not contiguous and of the network's type
    kept: bool = False  # whether each result outlives the next calls, as in a list of them
    fashion: bool = False
    note: str = ""

    @property
    def label(self) -> str:
        shape = "Fashion-MNIST" if self.fashion else "-".join(map(str, self.sizes))
        return f"{shape}, {self.note}" if self.note else shape

    @property
    def loss_name(self) -> str:
        return self.loss or (
            "cross_entropy" if self.output in ("softmax", "sigmoid") else "squared"
        )

    @property
    def weight_count(self) -> int:
        return sum(a * b for a, b in pairwise(self.sizes))

    @property
    def rows(self) -> int:
        if self.job != "fit":
            return self.batch
        worth_timing = min(max(int(4e8 / (self.batch * self.weight_count)), 4), 400)
        return self.batch * (self.batches or worth_timing)

    @property
    def steps(self) -> int:
        """The updates in a call of `fit`; 1 for other jobs."""
        return self.epochs * self.rows // self.batch

    @property
    def warm_up_calls(self) -> int:
        """After only a few steps, the loss says more about the shuffle than about the contender."""
        return 3 if self.job == "fit" and self.steps < 8 else 1

    @property
    def flops(self) -> int | None:
        """The operations in a step's dense products, where the job fixes them."""
        if self.job == "jacobian" or self.optimizer == "L-BFGS" or self.validation:
            return None
        if self.job == "predict":
            return 2 * self.batch * self.weight_count
        return self.batch * (6 * self.weight_count - 2 * self.sizes[0] * self.sizes[1])

    def on_rows(self, rows: int, job: Job = "predict", note: str = "") -> Case:
        """Return another job for the same network."""
        return replace(self, job=job, batch=rows, note=note or self.note)


@dataclass(frozen=True)
class Problem:
    """A case with its arrays. Contenders must not write to them."""

    case: Case
    layers: Layers
    X: Array
    y: Array  # class indices under softmax; for `backward`, the gradient by the outputs

    @property
    def validation(self) -> tuple[Array, Array]:
        """Rows to score after each epoch. Only their cost matters, so they are not held out."""
        return self.X[: len(self.X) // 4], self.y[: len(self.X) // 4]


def aligned(array: Array) -> Array:
    """Return a C-contiguous copy that starts on a cache line, as NumPy's own need not."""
    memory = np.empty(array.nbytes + 64, np.uint8)
    copy: Array = np.ndarray(array.shape, array.dtype, memory, -memory.ctypes.data % 64)
    copy[...] = array
    return copy


@cache
def fashion_mnist(part: Literal["train", "t10k"]) -> tuple[Array, Array]:
    """Return the pixels and the labels, as bytes."""

    def read(name: str, header: int) -> Array:
        data = gzip.decompress((FASHION / f"{part}-{name}-ubyte.gz").read_bytes())
        return np.frombuffer(data, np.uint8, offset=header)

    return read("images-idx3", 16).reshape(-1, 784), read("labels-idx1", 8)


def _targets(case: Case, X: Array, rng: np.random.Generator) -> Array:
    linear_map = rng.standard_normal((case.sizes[0], case.sizes[-1])) / np.sqrt(case.sizes[0])
    scores: Array = X @ linear_map.astype(X.dtype)
    scores += 0.1 * rng.standard_normal(scores.shape)
    if case.job == "backward":
        return scores
    if case.output == "softmax":
        return np.asarray(scores.argmax(axis=1))
    if case.output == "exp":
        return np.asarray(rng.poisson(np.exp(scores)), X.dtype)
    return (scores > 0).astype(X.dtype) if case.output == "sigmoid" else scores


def make_problem(case: Case) -> Problem:
    """Draw Glorot's weights, standard normal rows, and noisy targets of a random linear map."""
    rng = np.random.default_rng(0)
    layers = [
        (
            (rng.uniform(-1, 1, (b, a)) * np.sqrt(6 / (a + b))).astype(case.dtype),
            rng.uniform(-0.01, 0.01, b).astype(case.dtype),
        )
        for a, b in pairwise(case.sizes)
    ]
    if case.fashion:
        pixels, labels = (array[: case.rows] for array in fashion_mnist("train"))
        X, y = pixels.astype(case.dtype) / 255, labels.astype(np.int64)
    else:
        X = rng.standard_normal((case.rows, case.sizes[0]), np.dtype(case.dtype))
        y = _targets(case, X, rng)
    return Problem(case, layers, LAYOUTS[case.layout](X) if case.layout else X, y)


GRID = (
    Case((4, 16, 1), "tanh", "linear", 8),
    Case((16, 64, 64, 1), "tanh", "linear", 32),
    Case((64, 100, 10), "relu", "softmax", 200),
    Case((400, 25, 10), "sigmoid", "softmax", 128),
    Case((784, 128, 10), "relu", "softmax", 64),
    Case((64, 256, 256, 256, 1), "relu", "linear", 256),
    Case((784, 512, 256, 10), "relu", "softmax", 128),
    Case((1024, 1024, 1024, 10), "relu", "softmax", 512),
)

# For the suites that vary something other than the shape.
SMALL = Case((11, 40, 24, 2), "tanh", "linear", 24)
MEDIUM = Case((150, 180, 90, 7), "relu", "softmax", 96)
LARGE = Case((600, 640, 450, 20), "relu", "softmax", 300)
