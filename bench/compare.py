"""Tables of nnc against the fastest peer, from lists of cases."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from bench import contest, workers
from bench.cases import Case
from bench.contenders import PEERS, TITLES
from bench.floor import Floor, floor
from bench.options import Options
from bench.report import Flops, Row, Seconds, Share, Table, against_fastest, on_threads


class Comparison(NamedTuple):
    """A table to measure. Its cases share one floating-point type."""

    title: str
    cases: Sequence[Case]
    rivals: Sequence[str] = PEERS
    every_thread_count: bool = False  # or only the least that was asked for
    isa: str | None = None
    note: str = ""
    patience: float = 0.02  # as in `timing.race`
    with_floors: bool = False


def _row(case: Case, outcome: contest.Outcome) -> Row:
    seconds, peak = outcome.seconds, outcome.peak
    row: Row = {"cell": case.label}
    row |= {TITLES.get(name, name): Seconds(value) for name, value in seconds.items()}
    peers = {TITLES[name]: value for name, value in seconds.items() if name in PEERS}
    row |= against_fastest(seconds["nnc"], peers)
    if case.flops:
        row["peak"] = Flops(peak)
        row["nnc of peak"] = Share(case.flops / seconds["nnc"] / peak)
        if peers:
            row["peer of peak"] = Share(case.flops / min(peers.values()) / peak)
    return row


def _beside_floor(seconds: float, least: Floor) -> Row:
    share = Share(least.seconds / seconds)
    return {"floor": Seconds(least.seconds), "nnc of floor": share, "bound": least.bound}


def _measure(comparison: Comparison, threads: int, options: Options) -> Table:
    worker, cases = workers.shared(threads, comparison.isa), comparison.cases
    isa, dtype = worker.submit(contest.isa).result(), cases[0].dtype
    rivals = [name for name in comparison.rivals if name in options.peers]
    settings = rivals, options.rounds, 0 if options.quick else comparison.patience
    outcomes = [worker.submit(contest.run, case, *settings).result() for case in cases]
    rows = list(map(_row, cases, outcomes, strict=True))
    if comparison.with_floors:
        for case, outcome, row in zip(cases, outcomes, rows, strict=True):
            least = worker.submit(floor, case, isa, outcome.peak).result()
            row |= _beside_floor(outcome.seconds["nnc"], least)
    return Table(
        on_threads(comparison.title, threads),
        rows,
        [f"{dtype} on {isa}. {comparison.note}".strip()],
        [fault for outcome in outcomes for fault in outcome.faults],
        averaged=sum(not case.fashion for case in cases),  # real input comes last, beside the grid
    )


def compare(comparisons: Iterable[Comparison], options: Options) -> Iterator[Table]:
    """Measure the tables and cells that were asked for."""
    for comparison in comparisons:
        cases = [case for case in comparison.cases if options.wants_cell(case.label)]
        for threads in options.threads if comparison.every_thread_count else options.threads[:1]:
            if cases and options.wants_table(on_threads(comparison.title, threads)):
                yield _measure(comparison._replace(cases=cases), threads, options)


def three_jobs(cases: Sequence[Case], prefix: str = "") -> list[Comparison]:
    """Return the grid's tables for some networks."""
    jobs = {
        "Training step": cases,
        "One row": [case.on_rows(1) for case in cases],
        "4,096 rows": [case.on_rows(4096) for case in cases],
    }
    return [
        Comparison(prefix + title, each, every_thread_count=True, with_floors=True)
        for title, each in jobs.items()
    ]


def train_and_predict(cases: Iterable[Case]) -> list[Case]:
    """Return a training step and a prediction of 4,096 rows for each network, for one table."""
    return [
        replace(job, note=f"{case.note}, {name}".removeprefix(", "))
        for case in cases
        for job, name in ((case, "training step"), (case.on_rows(4096), "4,096 rows"))
    ]
