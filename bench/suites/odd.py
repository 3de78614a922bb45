"""The grid's jobs on odd shapes."""

from collections.abc import Iterator

from bench.cases import Case
from bench.compare import compare, three_jobs
from bench.options import Options
from bench.report import Table

SHAPES = (
    Case((3, 7, 2), "tanh", "linear", 5),
    Case((13, 50, 30, 3), "relu", "softmax", 17),
    Case((9, 33, 33, 33, 33, 33, 1), "tanh", "linear", 100),
    Case((2000, 40, 1), "relu", "sigmoid", 50),
    Case((21, 700, 5), "sigmoid", "softmax", 75),
    Case((123, 200, 97, 26), "relu", "softmax", 150),
    Case((300, 65, 300), "relu", "linear", 333),
    Case((555, 777, 333, 47), "relu", "softmax", 250),
)


def run(options: Options) -> Iterator[Table]:
    return compare(three_jobs(SHAPES, "Odd shapes: "), options)
