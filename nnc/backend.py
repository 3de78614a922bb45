"""Chooses the engine, and applies the environment's overrides to it."""

import os
import warnings
from functools import cache
from importlib import import_module
from typing import Any, TypedDict, cast

from nnc import options
from nnc.engine import Engine
from nnc.errors import FallbackWarning, InputError

__version__ = "0.1.0"

BACKENDS = ("native", "reference")
ISAS = ("avx512", "avx2", "neon", "portable")
_MOST_THREADS = 2**31 - 1


class Info(TypedDict):
    """What `info` returns."""

    backend: str
    isa: str
    threads: int
    version: str


def _variable(name: str) -> str:
    return os.environ.get(name, "").strip().lower()


def _requested_threads() -> int | None:
    if text := _variable("NNC_NUM_THREADS"):
        count = int(text) if text.isdecimal() else text
        return options.whole("NNC_NUM_THREADS", count, most=_MOST_THREADS)
    # This one is shared with other libraries and may be a list, so an odd value is no error.
    text = _variable("OMP_NUM_THREADS").partition(",")[0]
    return int(text) if text.isdecimal() and 0 < int(text) <= _MOST_THREADS else None


def _load_native() -> Engine | ImportError:
    """Return the extension, set up as the environment asks, or the reason that it is missing."""
    threads = _requested_threads()
    if isa := _variable("NNC_ISA"):
        options.choice("NNC_ISA", isa, ISAS)
    try:
        native: Any = import_module("nnc._native")
    except ImportError as error:
        return error
    if isa:
        native.select_isa(options.choice("On this CPU, NNC_ISA", isa, native.supported_isas()))
    if threads:
        native.set_threads(threads)
    return cast(Engine, native)


def _default_backend() -> str:
    if requested := _variable("NNC_BACKEND"):
        engine_of(options.choice("NNC_BACKEND", requested, BACKENDS))
        return requested
    if isinstance(_native, ImportError):
        warnings.warn(
            f"nnc's C extension did not load ({_native}), so it runs on the much slower reference "
            "engine. Reinstall nnc with a C compiler, or set NNC_BACKEND=reference to accept this.",
            FallbackWarning,
            stacklevel=2,
        )
        return "reference"
    return "native"


def has_native() -> bool:
    """Say whether the extension loaded."""
    return not isinstance(_native, ImportError)


def resolve(backend: str | None) -> str:
    """Return a backend's name, or for None the default's."""
    return _default if backend is None else options.choice("backend", backend, BACKENDS)


@cache
def engine_of(backend: str | None = None) -> Engine:
    """Return a backend's engine, or for None the default's."""
    if resolve(backend) == "reference":
        return cast(Engine, import_module("nnc.reference"))
    if isinstance(_native, ImportError):
        raise InputError(f"the native backend was asked for, but did not load: {_native}")
    return _native


def info() -> Info:
    """Return the default backend, its instruction set and thread count, and nnc's version."""
    engine = engine_of(_default)
    return Info(backend=_default, isa=engine.isa(), threads=engine.threads(), version=__version__)


def set_num_threads(n: int) -> None:
    """Set the most threads that one call of the native engine uses. Results do not depend on it."""
    count = options.whole("the number of threads", n, most=_MOST_THREADS)
    if has_native():
        engine_of("native").set_threads(count)


_native = _load_native()
_default = _default_backend()
