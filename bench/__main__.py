"""Time nnc beside its peers, and print Markdown tables. Needs Linux and a C compiler."""

import argparse
import importlib
import importlib.metadata
import importlib.util
import json
import os
import pkgutil
import sys
import time
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path

import nnc
from bench import machine, suites, workers
from bench.contenders import PEERS, TITLES
from bench.options import CORES, Options
from bench.pooling import pooled
from bench.report import Table

README_CHART = Path(__file__).parent.parent / "docs" / "images" / "speed.png"
SUITES = {
    name: importlib.import_module(f"bench.suites.{name}")
    for name in sorted(
        (module.name for module in pkgutil.iter_modules(suites.__path__)), key=lambda n: n != "grid"
    )
}


def _arguments() -> argparse.Namespace:
    listing = (
        f"  {name:12}{(suite.__doc__ or '').splitlines()[0]}" for name, suite in SUITES.items()
    )
    parser = argparse.ArgumentParser(
        "python -m bench",
        description=__doc__,
        epilog="\n".join(["suites:", *listing]),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add, counts = parser.add_argument, range(1, len(CORES) + 1)
    add("suites", nargs="*", metavar="suite", help="default: all, or with --quick the grid")
    add("--quick", action="store_true", help="three rounds, and one for a peer far behind")
    add("--runs", type=int, default=1, metavar="N", help="print the medians of so many runs")
    add("--cells", nargs="+", default=[], metavar="CELL", help="such as 784-128-10 or gelu")
    add("--tables", nargs="+", default=[], metavar="TEXT", help="tables with this in their title")
    add("--threads", nargs="+", type=int, choices=counts, default=Options.threads, metavar="N")
    add("--peers", nargs="*", choices=Options.peers, default=Options.peers, help="none: nnc alone")
    add("--seed", type=int, default=Options.seed, metavar="N", help="for the suite `drawn`")
    add("--json", type=Path, metavar="PATH", help="save the results, such as in build/bench.json")
    add("--chart", type=Path, metavar="PATH", help="draw the grid; a full run redraws the README's")
    arguments = parser.parse_args()
    if unknown := [name for name in arguments.suites if name not in SUITES]:
        parser.error(f"no suite {unknown[0]!r}; choose from {', '.join(SUITES)}")
    if absent := [n for n in PEERS if n in arguments.peers and not importlib.util.find_spec(n)]:
        parser.error(
            f"{', '.join(absent)} not installed: pip install -e '.[bench]', or use --peers"
        )
    if arguments.runs < 1:
        parser.error("--runs must be at least 1")
    if arguments.chart and "grid" not in (arguments.suites or SUITES):
        parser.error("--chart draws the suite `grid`")
    return arguments


def _heading(options: Options) -> str:
    info = nnc.info()
    versions = [f"nnc {info['version']} ({info['backend']}, {info['isa']})"] + [
        f"{TITLES[name]} {importlib.metadata.version(name.replace('sklearn', 'scikit-learn'))}"
        for name in PEERS
        if name in options.peers
    ]
    return (
        f"{machine.cpu_name()}, {len(CORES)} cores. {', '.join(versions)}. "
        f"Best of {options.rounds} rounds. A ratio above 1× means that nnc is faster. Shares of "
        "the peak count the dense products, so skipping zeros can pass 100%."
    )


def _draw(grid: list[Table], options: Options, path: Path | None) -> None:
    """Draw where asked. The README's chart is replaced only by a whole, sound run on defaults."""
    defaults = options == Options() and not {"NNC_ISA", "NNC_BACKEND"} & os.environ.keys()
    if path or (defaults and not any(table.faults for table in grid)):
        from bench import chart  # matplotlib is slow to import

        chart.draw(grid, machine.cpu_name(), path or README_CHART)


def _measure(suite: str, options: Options, runs: int) -> Iterator[Table]:
    def run_afresh() -> list[Table]:
        workers.shared.cache_clear()  # so that no one process's luck with memory decides
        return list(SUITES[suite].run(options))

    if runs == 1:
        yield from SUITES[suite].run(options)
    else:
        yield from map(pooled, zip(*(run_afresh() for _ in range(runs)), strict=True))


def main() -> None:
    arguments = _arguments()
    options = Options(
        quick=arguments.quick,
        threads=tuple(sorted(set(arguments.threads))),
        peers=tuple(arguments.peers),
        cells=tuple(arguments.cells),
        tables=tuple(arguments.tables),
        seed=arguments.seed,
    )
    names = arguments.suites or (["grid"] if options.quick else list(SUITES))
    heading = _heading(options)
    print(heading, end="\n\n", flush=True)
    tables: list[Table] = []
    for name in names:
        start, first = time.perf_counter(), len(tables)
        for table in _measure(name, options, arguments.runs):
            print(table.markdown(), flush=True)
            tables.append(table)
            if arguments.json:  # after each table, so that an interrupted run keeps what it has
                arguments.json.parent.mkdir(parents=True, exist_ok=True)
                results = {"heading": heading, "tables": list(map(asdict, tables))}
                arguments.json.write_text(json.dumps(results, indent=1))
        if name == "grid":
            _draw(tables[first:], options, arguments.chart)
        print(f"[{name}: {time.perf_counter() - start:.0f} s]\n", file=sys.stderr)
    if not tables:
        sys.exit("No table or cell matches.")
    if any(table.faults for table in tables):
        sys.exit("Some checks failed: see the faults above.")


if __name__ == "__main__":
    main()
