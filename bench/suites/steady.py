"""Times that must stay small: Ctrl-C, decaying weights, idle threads, forks and refusals."""

import multiprocessing
import os
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial

import numpy as np

import nnc
from bench import contest, timing, workers
from bench.cases import GRID, LARGE, Case, make_problem
from bench.contenders.nnc import network
from bench.options import Options
from bench.report import Ratio, Row, Seconds, Share, Table, limited, on_threads

INTERRUPT_LIMIT, SLOWDOWN_LIMIT, IDLE_LIMIT = Seconds(0.2), Ratio(1.5), Share(0.01)
REFUSAL_LIMIT = Seconds(1)
LONG_ROWS = 200_000
DECAYING = Case((48, 64, 64, 1), "relu", "linear", 16, batches=250)
DECAY_EPOCHS = 60  # at a factor of 0.99 a step, weights are subnormal after about 35


def _latency(call: Callable[[], object], delay: float) -> float:
    due = time.perf_counter() + delay
    try:
        threading.Timer(delay, os.kill, (os.getpid(), signal.SIGINT)).start()
        while True:
            call()
    except KeyboardInterrupt:
        return time.perf_counter() - due


def _interrupts(options: Options) -> list[Row]:
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job would ignore it
    rows: list[Row] = []
    for case in (GRID[0], GRID[-1]):
        problem = make_problem(case.on_rows(1))
        net = network(case, problem.layers)
        X, y = (np.broadcast_to(a, (LONG_ROWS, *a.shape[1:])) for a in (problem.X, problem.y))
        fit = partial(net.fit, X, y, epochs=1000, optimizer=nnc.Adam(1e-6), verbose=False)
        for name, call in (
            ("fit", partial(fit, batch_size=case.batch)),
            ("fit, full batch", partial(fit, batch_size=None)),
            ("predict", partial(net.predict, X)),
        ):
            worst = Seconds(max(_latency(call, 0.1 + 0.037 * i) for i in range(options.rounds)))
            net.predict(problem.X)  # raises if the weights were left unusable
            cell = f"{case.label}, {name}"
            rows.append({"cell": cell, "worst latency": worst, **limited(worst, INTERRUPT_LIMIT)})
    jacobian = partial(nnc.Network([4096] * 3, activation="tanh").jacobian, np.ones(4096))
    worst = Seconds(max(_latency(jacobian, 0.1 + 0.037 * i) for i in range(options.rounds)))
    cell = "4096-4096-4096, one row's Jacobian"
    return [*rows, {"cell": cell, "worst latency": worst, **limited(worst, INTERRUPT_LIMIT)}]


def _refusals(options: Options) -> list[Row]:
    def refuse(sizes: list[int]) -> None:
        with suppress(nnc.errors.TooLargeError):
            nnc.Network(sizes)
            raise AssertionError(f"{sizes} was not refused")

    cases = {"layers": [1] * 10**6, "units": [2**24 + 1, 1], "parameters": [2**24, 128]}
    timers = {cell: timing.timer(refuse, sizes) for cell, sizes in cases.items()}
    return [
        {"cell": cell, "time": Seconds(best), **limited(Seconds(best), REFUSAL_LIMIT)}
        for cell, best in timing.race(timers, options.rounds).items()
    ]


def _decay(options: Options) -> list[Row]:
    rows: list[Row] = []
    for cell, zero_columns, weight_decay, l2 in (
        ("weight decay", 0, 1.0, 0.0),
        ("always-zero columns", 24, 0.0, 0.0),
        ("always-zero columns, weight decay", 24, 1.0, 0.0),
        ("always-zero columns, L2", 24, 0.0, 1e-3),
    ):
        problem = make_problem(DECAYING)
        net, X = network(DECAYING, problem.layers), problem.X
        X[:, :zero_columns] = 0
        adam = nnc.Adam(0.01, weight_decay=weight_decay)
        fit = partial(net.fit, epochs=1, batch_size=DECAYING.batch, optimizer=adam, l2=l2)
        timers = timing.timer(fit, X, problem.y), timing.timer(net.predict, X)
        timing.settle()
        times = np.array([[run(1) for run in timers] for _ in range(DECAY_EPOCHS)])
        stretches = times.reshape(-1, options.rounds, 2).min(axis=1)
        first, slowest = stretches[0], stretches.max(axis=0)
        worst = Ratio((slowest / first).max())
        row: Row = {"cell": cell}
        for i, job in enumerate(("epoch", "predict")):
            row |= {f"first {job}": Seconds(first[i]), f"slowest {job}": Seconds(slowest[i])}
        rows.append({**row, "slowdown": worst, **limited(worst, SLOWDOWN_LIMIT)})
    return rows


def _idle(options: Options) -> list[Row]:
    problem, pause = make_problem(LARGE), 0.2 * options.rounds
    timing.settle()  # making the problem woke the BLAS threads
    network(LARGE, problem.layers).fit(problem.X, problem.y, epochs=1, batch_size=LARGE.batch)
    before = time.process_time()
    time.sleep(pause)
    used = Share((time.process_time() - before) / pause)
    cell = f"{pause:.1f} s after a fit"
    return [{"cell": cell, "of a core": used, **limited(used, IDLE_LIMIT)}]


def _best_step(options: Options) -> Seconds:
    best = timing.race({"nnc": partial(contest.time_nnc, LARGE)}, options.rounds)
    return Seconds(best["nnc"] / LARGE.steps)


def _fork(options: Options) -> list[Row]:
    threads = int(nnc.info()["threads"])
    nnc.set_num_threads(1)
    alone = _best_step(options)
    nnc.set_num_threads(threads)
    parent = _best_step(options)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        child = pool.apply_async(_best_step, (options,)).get(timeout=30)
    slowdown = Ratio(child / alone)
    row: Row = {"cell": LARGE.label, "1 thread": alone, "parent": parent, "child": child}
    return [{**row, "child over 1 thread": slowdown, **limited(slowdown, SLOWDOWN_LIMIT)}]


def run(options: Options) -> Iterator[Table]:
    threads = max(options.threads)
    for name, measure in (
        ("Ctrl-C", _interrupts),
        (f"{DECAY_EPOCHS * DECAYING.steps:,} Adam steps on {DECAYING.label}", _decay),
        ("CPU use when idle", _idle),
        ("A training step after a fork", _fork),
        ("Refusing a network past each limit", _refusals),
    ):
        if options.wants_table(title := on_threads(name, threads)):
            yield Table(title, workers.shared(threads).submit(measure, options).result())
