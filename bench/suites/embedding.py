"""One row in C beside emlearn's generated code; loading 100 MB; flash and RAM on a Cortex-M4."""

import ctypes
import os
import re
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from importlib import import_module
from pathlib import Path

import numpy as np

import nnc
from bench import timing, workers
from bench.options import Options
from bench.report import Ratio, Row, Seconds, Table, limited
from nnc.engine import Array

SIZES = (6, 64, 64, 3)
ROWS = 256  # different rows, taken in turn, so that no branch is learned; as in embedding.c
FLAGS = ("-O2", "-O3 -march=native")
ARM, CORTEX_M4 = "arm-none-eabi-", "-mcpu=cortex-m4 -mthumb -mfloat-abi=hard -mfpu=fpv4-sp-d16"
LOAD_SIZES = (2500, 5000, 2500)
LOAD_LIMIT = Ratio(5)


def _compile(folder: Path, flags: str, *arguments: object) -> None:
    command = [os.environ.get("CC", "cc"), *flags.split(), "-fPIC", f"-I{nnc.get_include()}"]
    subprocess.run([*command, *map(str, arguments)], cwd=folder, check=True)


def _build_library(folder: Path, flags: str) -> Path:
    """Build from the package's sources, once for each set of flags."""
    path = folder / f"libnnc{FLAGS.index(flags)}.so"
    if not path.exists():
        _compile(folder, flags, "-shared", *nnc.get_sources(), "-lm", "-pthread", "-o", path)
    return path


def _load(library: ctypes.CDLL, path: Path) -> ctypes.c_void_p:
    model = ctypes.c_void_p()
    if status := library.nnc_model_load(bytes(path), ctypes.byref(model)):
        raise RuntimeError(f"nnc_model_load gave status {status}")
    return model


def _build_loops(folder: Path, flags: str, net: nnc.Network) -> ctypes.CDLL:
    with np.errstate():  # its import makes NumPy raise on underflow, in later suites too
        emlearn = import_module("emlearn")
    nnc.export_c(net, folder)
    layers = ["relu", "relu", "identity"], [W.T for W in net.weights], net.biases
    # Its default strategy. The other, "inline", fails to generate a float network.
    generated = emlearn.net.c_generate_net_loadable(*layers, "emlearn_net")
    (folder / "emlearn_net.h").write_text(generated)
    target = folder / f"loops{FLAGS.index(flags)}.so"
    sources = Path(__file__).parents[1] / "embedding.c", "m.c", _build_library(folder, flags)
    # Without the last option, -fPIC would keep emlearn's functions from being inlined.
    options = "-shared", "-I.", f"-I{emlearn.includedir}", "-fno-semantic-interposition"
    _compile(folder, flags, *options, *sources, "-lm", "-o", target)
    return ctypes.CDLL(str(target))


def _one_row(folder: Path, flags: str, options: Options) -> tuple[Row, list[str]]:
    net, path = nnc.Network(SIZES, seed=0), folder / "small.safetensors"
    X = np.random.default_rng(0).normal(size=(ROWS, SIZES[0])).astype(np.float32)
    net.save(path)
    loops = _build_loops(folder, flags, net)
    model = _load(loops, path)

    def timer(name: str, outputs: Array, calls: int) -> float:
        loop, start = getattr(loops, f"run_{name}"), time.perf_counter()
        if loop(model, X.ctypes, outputs.ctypes, ctypes.c_long(calls)):
            raise RuntimeError(f"{name} reported an error")
        return time.perf_counter() - start

    timers, faults = {}, []
    for name in ("library", "exported", "emlearn"):
        outputs = np.zeros((ROWS, SIZES[-1]), np.float32)
        timers[name] = partial(timer, name, outputs)
        timers[name](ROWS)
        if not np.allclose(outputs, net.predict(X), atol=1e-4):
            faults.append(f"{name} gives other outputs under {flags}")
    best = timing.race(timers, options.rounds, least=0.02)
    loops.nnc_model_free(model)
    theirs = best["emlearn"]
    return {
        "flags": flags,
        "emlearn": Seconds(theirs),
        "C library": Seconds(best["library"]),
        "its ratio": Ratio(theirs / best["library"]),
        "exported C": Seconds(best["exported"]),
        "ratio": Ratio(theirs / best["exported"]),
    }, faults


def _loading(folder: Path, options: Options) -> list[Row]:
    net, path = nnc.Network(LOAD_SIZES, seed=0), folder / "large.safetensors"
    library, rows = ctypes.CDLL(str(_build_library(folder, FLAGS[0]))), []
    subjects: dict[str, nnc.Network | nnc.Model] = {"Network": net}
    subjects["Model"] = nnc.Model.from_network(net)
    for name, subject in subjects.items():
        subject.save(path)
        timers = {
            "read": timing.timer(path.read_bytes),
            "nnc.load": timing.timer(nnc.load, path),
            "nnc_model_load": timing.timer(lambda: library.nnc_model_free(_load(library, path))),
        }
        best = timing.race(timers, options.rounds)
        read = best.pop("read")
        for call, seconds in best.items():
            ratio = Ratio(seconds / read)
            row: Row = {"file": name, "call": call, "time": Seconds(seconds)}
            rows.append(
                row | {"reading it": Seconds(read), "ratio": ratio} | limited(ratio, LOAD_LIMIT)
            )
    return rows


def _cortex_m4_bytes(folder: Path, model: object) -> tuple[int, int]:
    """Return the flash of a program that is only `m_predict`, and the sum of its stack frames."""
    nnc.export_c(model, folder)
    compiler = [f"{ARM}gcc", *CORTEX_M4.split(), "-Os", "-ffunction-sections", "-fdata-sections"]
    link = "-nostartfiles", "--specs=nano.specs", "-Wl,--gc-sections,-e,m_predict", "-lm"
    subprocess.run([*compiler, "-fstack-usage", "-c", "m.c"], cwd=folder, check=True)
    subprocess.run([*compiler, "m.o", *link, "-o", "m.elf"], cwd=folder, check=True)
    sizes, symbols = (
        subprocess.check_output([ARM + tool, "m.elf"], cwd=folder, text=True)
        for tool in ("size", "nm")
    )
    text, data, zeroed = map(int, sizes.splitlines()[1].split()[:3])
    kept = {name.partition(".")[0] for name in symbols.split()}
    frames = re.findall(r":(\w+)[\w.]*\t(\d+)", (folder / "m.su").read_text())
    return text + data, data + zeroed + sum(int(size) for name, size in frames if name in kept)


def _cortex_m4(folder: Path) -> Iterator[Row]:
    models: dict[str, object] = {"a network, 6-64-64-3": nnc.Network(SIZES, seed=0)}
    if data := os.environ.get("NNC_TEST_DATA"):
        X = import_module("pandas").read_csv(Path(data, "tabular", "adult.csv.gz"))
        y = X.pop("income")
        models["adult, by default"] = nnc.MLPClassifier(random_state=0).fit(X, y)
        small = nnc.MLPClassifier((32,), early_stopping=True, random_state=0)
        models["adult, hidden_layer_sizes=(32,)"] = small.fit(X, y)
    for name, model in models.items():
        flash, ram = _cortex_m4_bytes(folder, model)
        yield {"model": name, "flash, bytes": flash, "RAM, bytes": ram}


def run(options: Options) -> Iterator[Table]:
    worker = workers.shared(1)
    with tempfile.TemporaryDirectory() as name:
        folder, title = Path(name), f"One row of {'-'.join(map(str, SIZES))} in C"
        if options.wants_table(title):
            wanted = [flags for flags in FLAGS if options.wants_cell(flags.split()[0][1:])]
            results = [worker.submit(_one_row, folder, f, options).result() for f in wanted]
            note = "A ratio is emlearn's time over nnc's."
            faults = [fault for _, found in results for fault in found]
            yield Table(title, [row for row, _ in results], [note], faults)
        if options.wants_table(title := "Loading 100 MB of weights"):
            note = "Reading is `Path.read_bytes`, from the page cache."
            yield Table(title, worker.submit(_loading, folder, options).result(), [note])
        if options.wants_table(title := "Exported C on a Cortex-M4") and shutil.which(f"{ARM}gcc"):
            yield Table(title, [*_cortex_m4(folder)])
