"""Shares the cores among a model's members."""

from collections.abc import Callable, Iterator
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import contextmanager
from threading import Event, Lock

from nnc.engine import Engine

_lock = Lock()
_limits: list[int] = []  # the engine's own setting, then those of the calls in progress


@contextmanager
def at_most(threads: int | None, engine: Engine) -> Iterator[None]:
    """Hold the engine to so many threads. Its setting is global, so calls that overlap share it."""
    if threads is None:
        yield
        return
    with _lock:
        _limits.extend([threads] if _limits else [engine.threads(), threads])
        engine.set_threads(min(_limits[1:]))
    try:
        yield
    finally:
        with _lock:
            del _limits[_limits.index(threads, 1)]
            engine.set_threads(min(_limits[1:]) if len(_limits) > 1 else _limits.pop())


def run_all[T](job: Callable[[int, Event], T], count: int, threads: int) -> list[T]:
    """Run `job(index, cancel)` for each index. An error or Ctrl-C sets `cancel` for the rest."""
    cancel = Event()
    if min(count, threads) == 1:
        return [job(index, cancel) for index in range(count)]
    pool = ThreadPoolExecutor(min(count, threads), "nnc-member")
    try:
        futures = [pool.submit(job, index, cancel) for index in range(count)]
        while True:  # on Windows, a wait without a limit is deaf to Ctrl-C
            done, running = wait(futures, 0.05, FIRST_EXCEPTION)
            for future in done:
                future.result()
            if not running:
                return [future.result() for future in futures]
    finally:
        cancel.set()
        pool.shutdown(cancel_futures=True)
