"""float64, AVX2, portable C, and inputs of other types and layouts."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from bench import machine
from bench.cases import LARGE, LAYOUTS, MEDIUM, SMALL, Case
from bench.compare import Comparison, compare, train_and_predict
from bench.options import Options
from bench.report import Table

AVX2_NOTE = "ONNX Runtime cannot be held to AVX2, so it is left out."
PORTABLE_NOTE = "NumPy's BLAS, which also trains scikit-learn's MLP, keeps its widest vectors."


def _three_jobs(cases: Sequence[Case]) -> list[Case]:
    return [*train_and_predict(cases), *(case.on_rows(1, note="one row") for case in cases)]


def run(options: Options) -> Iterator[Table]:
    shapes = (SMALL, MEDIUM, LARGE)
    layouts = [replace(case, layout=n, note=n) for case in (SMALL, MEDIUM) for n in LAYOUTS]
    tables = [
        Comparison("float64", _three_jobs([replace(case, dtype="float64") for case in shapes])),
        Comparison("Other inputs to a float32 network", train_and_predict(layouts)),
        Comparison(
            "Portable C",
            _three_jobs(shapes),
            ("sklearn", "numpy"),
            isa="portable",
            note=PORTABLE_NOTE,
        ),
    ]
    if machine.has_avx2():
        held = ("jax", "torch", "sklearn", "numpy", "numba")
        tables.append(Comparison("AVX2", _three_jobs(shapes), held, isa="avx2", note=AVX2_NOTE))
    return compare(tables, options)
