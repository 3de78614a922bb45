"""The CPU: its name, its peaks and its floating-point mode. Imports no NumPy."""

import ctypes
import os
import platform
import re
import subprocess
import tempfile
import time
from collections.abc import Callable, Collection
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

ISA_FLAGS = {"avx512": ["-mavx512f"], "avx2": ["-mavx2", "-mfma"], "neon": [], "portable": []}
C_TYPES = {"float32": "float", "float64": "double"}
PEAK_STEPS = 4_000_000  # 10 to 20 ms
PEAK_FLOPS = 4e9  # about as long
READ_BYTES = 4 * 10**9  # as long, or a few times that from the last cache


def cpu_name() -> str:
    """Name the CPU. Virtual machines blur the name, so the family and the model come too."""
    fields = dict(re.findall(r"^(.+?)\s*: (.*)$", Path("/proc/cpuinfo").read_text(), re.MULTILINE))
    if "cpu family" not in fields:
        return platform.machine()
    return f"{fields['model name']} (family {fields['cpu family']}, model {fields['model']})"


def has_avx2() -> bool:
    return "avx2" in Path("/proc/cpuinfo").read_text().split()


@cache
def _library(isa: str = "portable", dtype: str = "float32") -> ctypes.CDLL:
    with tempfile.TemporaryDirectory() as folder:
        source, target = Path(__file__).with_suffix(".c"), Path(folder, "machine.so")
        flags = [*ISA_FLAGS.get(isa, ["-march=native"]), f"-DREAL={C_TYPES[dtype]}"]
        flags += ["-O3", "-ffp-contract=fast", "-shared", "-fPIC"]
        subprocess.run([os.environ.get("CC", "cc"), *flags, source, "-o", target], check=True)
        library = ctypes.CDLL(str(target))
    for loop in (library.multiply_add, library.load_and_multiply_add, library.read_over):
        loop.restype = ctypes.c_double
    return library


def flush_subnormals(on: bool) -> None:
    """Set the mode of this thread, which the threads that it starts will inherit."""
    _library().flush_subnormals(on)


def _rate(
    loop: Callable[..., float], cores: Collection[int], *arguments: int, rounds: int = 5
) -> float:
    """Measure what a loop gets done in a second, on some cores at once."""

    def run_on(core: int) -> float:
        os.sched_setaffinity(0, {core})
        return loop(*map(ctypes.c_int64, arguments))

    def rate() -> float:
        start = time.perf_counter()
        return sum(pool.map(run_on, cores)) / (time.perf_counter() - start)

    with ThreadPoolExecutor(len(cores)) as pool:
        return max(rate() for _ in range(rounds))


def seconds_at_peak(isa: str, dtype: str, count: int) -> float:
    """Measure how long `count` times `PEAK_FLOPS` take on all this process's cores at once."""
    loop, cores = _library(isa, dtype).multiply_add, os.sched_getaffinity(0)
    return count * PEAK_FLOPS / _rate(loop, cores, count * PEAK_STEPS, rounds=1)


@cache
def cost_of_loading(isa: str, dtype: str) -> float:
    """Measure how many times longer a multiply-add takes if it loads one of its operands."""
    library, core = _library(isa, dtype), [min(os.sched_getaffinity(0))]
    loops = library.multiply_add, library.load_and_multiply_add
    free, loading = (_rate(loop, core, PEAK_STEPS) for loop in loops)
    return free / loading


def read_rate(isa: str, size: int, shared: bool) -> float:
    """Measure the bytes a second at which one core, or all in equal shares, reread so many."""
    cores = sorted(os.sched_getaffinity(0))[: None if shared else 1]
    return _rate(_library(isa).read_over, cores, READ_BYTES, size // len(cores))
