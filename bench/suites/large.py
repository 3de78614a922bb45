"""Ten million rows, in memory and memory-mapped: the time a row and the extra memory."""

import re
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from bench import timing, workers
from bench.cases import Case, make_problem
from bench.compare import Comparison, compare
from bench.contenders import nnc as ours
from bench.options import CORES, Options
from bench.report import Bytes, Ratio, Row, Seconds, Table, limited, on_threads

FEW, MANY = 1_000_000, 10_000_000
NETWORK = Case((16, 32, 1), "relu", "linear", 250)
BYTES_A_ROW, SPARE_BYTES = 8, 50e6  # allowed, beside the model and the output


def _status(field: str) -> int:
    return 1024 * int(re.findall(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[0])


def _cost(job: str, paths: list[Path], rows: int, mapped: bool, rounds: int) -> tuple[float, int]:
    """Return the seconds a row and the peak extra bytes. Needs a process with no freed memory."""
    X, y = (np.load(path, mmap_mode="r")[:rows] for path in paths)
    if not mapped:
        X, y = np.array(X), np.array(y)
    X.max(), y.max()  # brings mapped pages in, so that they do not count as extra
    problem = replace(make_problem(NETWORK), X=X, y=y)
    run = timing.timer(next(getattr(ours, job)(problem)).call, X)
    timing.settle()
    Path("/proc/self/clear_refs").write_text("5")  # resets the high-water mark
    before = _status("VmRSS")
    seconds = min(run(1) for _ in range(rounds))
    return seconds / rows, _status("VmHWM") - before


def _row(job: str, paths: list[Path], mapped: bool, options: Options) -> Row:
    def cost(rows: int) -> tuple[float, int]:
        with workers.start(CORES[: max(options.threads)]) as worker:
            return worker.submit(_cost, job, paths, rows, mapped, options.rounds).result()

    (few, _), (many, extra) = cost(FEW), cost(MANY)
    output = 4 * NETWORK.sizes[-1] if job == "predict" else 0
    return {
        "cell": f"{NETWORK.label}, {job}, {'memory-mapped' if mapped else 'in memory'}",
        f"a row of {FEW:,}": Seconds(few),
        f"a row of {MANY:,}": Seconds(many),
        "growth": Ratio(many / few),
        "peak extra memory": Bytes(extra),
        **limited(extra, Bytes(MANY * (BYTES_A_ROW + output) + SPARE_BYTES)),
    }


def run(options: Options) -> Iterator[Table]:
    training = replace(NETWORK, batches=MANY // NETWORK.batch, note="training step")
    title = on_threads("Ten million rows: growth and memory", max(options.threads))
    if options.wants_table(title):
        with tempfile.TemporaryDirectory() as folder:
            problem, paths = make_problem(training), [Path(folder, f"{n}.npy") for n in "Xy"]
            np.save(paths[0], problem.X)
            np.save(paths[1], problem.y)
            del problem
            jobs = [(job, mapped) for job in ("fit", "predict") for mapped in (False, True)]
            yield Table(title, [_row(job, paths, mapped, options) for job, mapped in jobs])
    cases = [training, NETWORK.on_rows(MANY, note="all rows")]
    note = "Only JAX and ONNX Runtime run, as the others take many seconds a call."
    table = Comparison(
        "Ten million rows beside the peers", cases, ("jax", "onnxruntime"), note=note
    )
    yield from compare([table], options)
