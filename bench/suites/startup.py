"""The time to import nnc, and from starting Python to a trained model."""

import compileall
import subprocess
import sys
from collections.abc import Iterator

import nnc
from bench import timing, workers
from bench.cases import Case
from bench.contenders import TITLES
from bench.options import Options
from bench.report import Row, Seconds, Table, against_fastest, limited, on_threads

IMPORT_LIMIT = Seconds(0.03)
IMPORT = """
from time import perf_counter
start = perf_counter()
import numpy
middle = perf_counter()
import nnc
print(middle - start, perf_counter() - middle)
"""
DIGITS_SIZED = Case((64, 100, 10), "relu", "softmax", 200, batches=9, epochs=50)
TRAIN = f"""
from bench.cases import Case, make_problem
from bench.contenders.NAME import fit
problem = make_problem({DIGITS_SIZED!r})
entry = next(fit(problem))
entry.read(entry.call(entry.load(problem.X)))
__import__("os")._exit(0)  # the model is trained, so tearing down does not count
"""


def _python(program: str) -> str:
    return subprocess.check_output([sys.executable, "-c", program], text=True)


def _import_time(options: Options) -> Row:
    runs = [map(float, _python(IMPORT).split()) for _ in range(options.rounds)]
    numpy, added = (Seconds(min(times)) for times in zip(*runs, strict=True))
    return {"import numpy": numpy, "then import nnc": added, **limited(added, IMPORT_LIMIT)}


def _time_to_model(options: Options) -> Row:
    peers = [name for name in ("jax", "torch", "sklearn") if name in options.peers]
    timers = {name: timing.timer(_python, TRAIN.replace("NAME", name)) for name in ["nnc", *peers]}
    best = timing.race(timers, options.rounds)
    ours, theirs = Seconds(best["nnc"]), {TITLES[name]: Seconds(best[name]) for name in peers}
    case = DIGITS_SIZED
    cell = f"{case.label}, {case.epochs} epochs of {case.rows:,} rows"
    return {"cell": cell, "nnc": ours, **theirs, **against_fastest(ours, theirs)}


def run(options: Options) -> Iterator[Table]:
    # An installed package has its bytecode, as the peers do. A checkout may not.
    compileall.compile_dir(nnc.__path__[0], quiet=1)
    threads = max(options.threads)
    for title, measure in (
        ("Import", _import_time),
        (on_threads("From starting Python to a trained model", threads), _time_to_model),
    ):
        if options.wants_table(title):
            yield Table(title, [workers.shared(threads).submit(measure, options).result()])
