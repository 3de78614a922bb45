"""The CPU: its name, its FMA peak and its floating-point mode. Imports no NumPy."""

import ctypes
import os
import platform
import re
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path

ISA_FLAGS = {"avx512": ["-mavx512f"], "avx2": ["-mavx2", "-mfma"], "neon": [], "portable": []}
C_TYPES = {"float32": "float", "float64": "double"}
PEAK_STEPS = 4_000_000  # 10 to 20 ms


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
    library.multiply_add.argtypes = [ctypes.c_int64]
    library.multiply_add.restype = ctypes.c_double
    return library


def flush_subnormals(on: bool) -> None:
    """Set the mode of this thread, which the threads that it starts will inherit."""
    _library().flush_subnormals(on)


def peak(isa: str, dtype: str) -> float:
    """Measure the FLOP/s of all this process's cores at once."""
    multiply_add, cores = _library(isa, dtype).multiply_add, os.sched_getaffinity(0)

    def run_on(core: int) -> float:
        os.sched_setaffinity(0, {core})
        return float(multiply_add(PEAK_STEPS))

    def rate() -> float:
        start = time.perf_counter()
        return sum(pool.map(run_on, cores)) / (time.perf_counter() - start)

    with ThreadPoolExecutor(len(cores)) as pool:
        return max(rate() for _ in range(5))
