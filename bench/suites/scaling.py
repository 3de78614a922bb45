"""nnc's threads against one thread, against separate processes, and short of cores."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from functools import partial
from statistics import mean

from bench import contest, timing, workers
from bench.cases import GRID, Case
from bench.compare import train_and_predict
from bench.options import CORES, Options
from bench.report import Ratio, Row, Seconds, Share, Table, limited

ROUND_SECONDS = 0.02  # several of the scheduler's slices
CROWDED_LIMIT = Ratio(1.5)

Team = Sequence[ProcessPoolExecutor]


def _side_by_side(team: Team, case: Case, calls: int) -> float:
    running = [worker.submit(contest.time_nnc, case, calls) for worker in team]
    return mean(future.result() for future in running)


def _race(teams: dict[str, Team], case: Case, options: Options) -> dict[str, float]:
    timers = {name: partial(_side_by_side, team, case) for name, team in teams.items()}
    for warm_up in timers.values():
        warm_up(0)
    best = timing.race(timers, options.rounds, least=ROUND_SECONDS)
    return {name: Seconds(seconds / case.steps) for name, seconds in best.items()}


def run(options: Options) -> Iterator[Table]:
    count = max(options.threads)
    if count == 1:
        return
    cores, threads, processes = CORES[:count], f"{count} threads", f"{count} processes"
    squeezed, crowded = f"{2 * count} threads, 1 core", f"{processes} of {threads}"

    def gains(case: Case) -> Row:
        names = ("1 thread", threads, processes)
        times = _race({name: teams[name] for name in names}, case, options)
        alone, together, apart = times.values()
        share = Share(apart / count / together)
        return {**times, "speed-up": Ratio(alone / together), "of the processes' throughput": share}

    def crowding(case: Case) -> Row:
        names = ("1 thread", squeezed, processes, crowded)
        times = _race({name: teams[name] for name in names}, case, options)
        worst = Ratio(max(times[squeezed] / times["1 thread"], times[crowded] / times[processes]))
        return {**times, "worse slowdown": worst, **limited(worst, CROWDED_LIMIT)}

    teams: dict[str, Team] = {
        "1 thread": [workers.shared(1)],
        threads: [workers.shared(count)],
        processes: [workers.start((core,)) for core in cores],
        squeezed: [workers.start(cores[:1], 2 * count)],
        crowded: [workers.start(cores) for _ in cores],
    }
    with ExitStack() as stack:
        for worker in (*teams[processes], *teams[squeezed], *teams[crowded]):
            stack.enter_context(worker)
        for title, measure, shapes in (
            ("Threads against one thread and separate processes", gains, GRID),
            ("More threads than free cores", crowding, GRID[1:-1]),
        ):
            cases = [case for case in train_and_predict(shapes) if options.wants_cell(case.label)]
            if cases and options.wants_table(title):
                yield Table(title, [{"cell": case.label, **measure(case)} for case in cases])
