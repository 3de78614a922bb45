"""Fair timings of several contenders in one process."""

import math
import time
import timeit
from collections.abc import Callable, Collection, Mapping

ROUND_SECONDS = 0.005  # shorter calls are repeated for this long
HOPELESS = 2.5  # times the fastest peer

# Makes a number of calls, and returns the seconds that they took.
Timer = Callable[[int], float]


def timer(
    call: Callable[..., object], *arguments: object, keep: Callable[[object], None] | None = None
) -> Timer:
    """Time `call(*arguments)`, with nothing between the loop and the call; `keep` gets results."""
    names = {f"argument{i}": argument for i, argument in enumerate(arguments)}
    statement = f"{'keep' if keep else ''}(call({', '.join(names)}))"
    return timeit.Timer(statement, globals={"call": call, "keep": keep, **names}).timeit


def settle() -> None:
    """Pause until no thread of this process is spinning, or for a second."""
    window = 0.005  # longer than the tick at which Linux counts other threads' time
    for _ in range(200):
        before = time.process_time()
        time.sleep(window)
        if time.process_time() - before < window / 5:
            return


def one_round(run: Timer, least: float = ROUND_SECONDS) -> float:
    """Return the seconds a call. A loop too short to trust only warms up for a longer one."""
    calls = 1
    while (seconds := run(calls)) < least:
        calls = math.ceil(calls * min(10, 1.3 * least / seconds))
    return seconds / calls


def race(
    timers: Mapping[str, Timer],
    rounds: int,
    peers: Collection[str] = (),
    patience: float = math.inf,
    least: float = ROUND_SECONDS,
) -> dict[str, float]:
    """Return each warm contender's best seconds a call, over interleaved rounds.

    One of the `peers` retires early if a call takes it more than `patience` seconds and it is
    hopelessly behind another, for then it decides no ratio.
    """
    best = dict.fromkeys(timers, math.inf)
    running = list(timers)
    for _ in range(rounds):
        for name in running:
            settle()
            best[name] = min(best[name], one_round(timers[name], least))
        limit = max(patience, HOPELESS * min((best[name] for name in peers), default=0))
        running = [name for name in running if name not in peers or best[name] <= limit]
    return best
