"""Processes pinned to cores. Imports no NumPy, since libraries read their settings as they load."""

import importlib
import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor
from functools import cache

from bench import machine
from bench.options import CORES

THREAD_VARIABLES = (
    "NNC_NUM_THREADS",
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "NUMBA_NUM_THREADS",
)
HOLD_PEERS_TO_AVX2 = {
    "OPENBLAS_CORETYPE": "Haswell",
    "NPY_DISABLE_CPU_FEATURES": "X86_V4 AVX512_ICL AVX512_SPR",
    "ATEN_CPU_CAPABILITY": "avx2",
    "MKL_ENABLE_INSTRUCTIONS": "AVX2",
    "ONEDNN_MAX_CPU_ISA": "AVX2",
    # YNNPACK ignores XLA's limit, so the products go to the kernels that oneDNN's limit holds.
    "XLA_FLAGS": "--xla_cpu_max_isa=AVX2 --xla_cpu_experimental_ynn_fusion_type=",
    "NUMBA_CPU_NAME": "haswell",
    "NUMBA_CPU_FEATURES": "+avx2,+fma",
}


def _set_up(cores: tuple[int, ...], threads: int, isa: str | None) -> None:
    os.sched_setaffinity(0, cores)
    for name in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):  # they would keep BLAS from its best
        os.environ.pop(name, None)
    os.environ.update(dict.fromkeys(THREAD_VARIABLES, str(threads)))
    os.environ["XLA_FLAGS"] = "--xla_cpu_prefer_vector_width=512"  # its default is slower
    if isa:
        os.environ["NNC_ISA"] = isa
    if os.environ.get("NNC_ISA") == "avx2":
        os.environ.update(HOLD_PEERS_TO_AVX2)
    machine.flush_subnormals(True)  # for the BLAS threads that NumPy starts
    importlib.import_module("numpy")
    machine.flush_subnormals(False)


def start(
    cores: tuple[int, ...], threads: int | None = None, isa: str | None = None
) -> ProcessPoolExecutor:
    """Return a new process on these cores, whose libraries use a thread a core by default."""
    context = multiprocessing.get_context("spawn")
    return ProcessPoolExecutor(1, context, _set_up, (cores, threads or len(cores), isa))


@cache
def shared(threads: int, isa: str | None = None) -> ProcessPoolExecutor:
    """Return the one process for a thread count, which imports each peer only once."""
    return start(CORES[:threads], isa=isa)
