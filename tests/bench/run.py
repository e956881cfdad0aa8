#!/usr/bin/env python3
"""Times topod beside its peers and the machine's limits, and prints the manual's table. Progress goes to stderr.

Each bench_NAME.py here is a suite, with a list CASES.
"""

import argparse
import os
import signal
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from importlib import import_module
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.path.append(str(HERE.parent / "e2e"))

import table  # noqa: E402
import workloads  # noqa: E402
from bench import Bench, Case, say  # noqa: E402
from peers import on_own_cores, once, reason  # noqa: E402
from records import Log  # noqa: E402

FIRST = [
    "ecc",
    "cubical",
    "structures",
    "rips",
    "label",
    "distance",
    "texture",
    "emd",
    "analysis",
    "reading",
    "formats",
]
FOUND = sorted(file.stem.removeprefix("bench_") for file in HERE.glob("bench_*.py"))
SUITES = list(dict.fromkeys([*FIRST, "service", *FOUND]))
WHEN_NAMED = ["queue", "cluster"]  # they measure the store, and take minutes
STEPS = ["prepare", "measure", "table"]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("suites", nargs="*", help=f"any of {', '.join(SUITES)}; by default all but {' and '.join(WHEN_NAMED)}")
    add("--backend", choices=["cuda", "cpu"], default=os.environ.get("TOPOD_BACKEND", "cuda"))
    add("--only", action="append", default=[], metavar="NAME", help="just these inputs and peers; `cpu` is our backend")
    add("--skip", action="append", default=[], metavar="NAME", help="all but these")
    add("--peer", action="append", default=[], metavar="NAME=PATH", help="ripser, ripser++, rips-data or ch2")
    add("--log", type=Path, metavar="FILE", help="add every figure to these JSON lines, and make the table of them all")
    add("--step", action="append", choices=STEPS, help="by default all; `prepare` makes inputs and runs slow peers")
    arguments = parser.parse_args()
    if unknown := set(arguments.suites) - set(SUITES):
        parser.error(f"there is no suite {', '.join(unknown)}")
    return arguments


def is_wanted(arguments: argparse.Namespace, name: str) -> bool:
    name = name.partition(",")[0].lower()
    return name not in map(str.lower, arguments.skip) and (not arguments.only or name in map(str.lower, arguments.only))


def chosen_cases(bench: Bench, arguments: argparse.Namespace) -> list[Case]:
    cases = []
    for suite in arguments.suites or [suite for suite in SUITES if suite not in WHEN_NAMED]:
        with bench.attempt(suite):
            for index, case in enumerate(import_module(f"bench_{suite}").CASES):
                case.suite, case.place = suite, [SUITES.index(suite), index]
                if bench.wants(case.name) and (arguments.only or not case.extra):
                    cases.append(case)
    return cases


def prepare(bench: Bench, cases: list[Case]) -> None:
    def report(subject: str, chore: Callable[[], object]) -> None:
        try:
            if (ms := once(chore).ms) > 100:
                say(f"{subject}: prepared in {table.duration(ms)}")
        except Exception as error:
            say(f"{subject}: {reason(error)}")

    chores: dict[str, Callable[[], object]] = {name: partial(case.make, name) for case in cases for name in case.inputs}
    for case in cases:
        peers = bench.wanted_peers(case).items()
        chores |= {subject: partial(peer.keep, str(case)) for subject, peer in peers if peer.where == "core"}
    on_own_cores([partial(report, *chore) for chore in chores.items()])


def expect(bench: Bench, cases: list[Case]) -> None:
    """So that the table owns up to whatever is left undone."""
    for subject in [subject for case in cases for subject in (str(case), *bench.wanted_peers(case))]:
        if subject not in bench.log.kinds["remark"]:
            bench.log.put("remark", subject, "did not run")


def main() -> int:
    arguments = parse_arguments()
    workloads.GIVEN |= {
        name: Path(path).absolute() for name, _, path in (peer.partition("=") for peer in arguments.peer)
    }
    workloads.CACHE.mkdir(parents=True, exist_ok=True)
    # POT, which GUDHI uses too, would load every one of these that is installed.
    os.environ |= {f"POT_BACKEND_DISABLE_{name}": "1" for name in ("PYTORCH", "JAX", "CUPY", "TENSORFLOW")}
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, signal.default_int_handler)
    steps, log, status = arguments.step or STEPS, Log(arguments.log), 1
    with suppress(KeyboardInterrupt), Bench(arguments.backend, partial(is_wanted, arguments), log) as bench:
        if not (cases := chosen_cases(bench, arguments)):
            sys.exit("there is nothing to run: --only names no input of a suite that loads")
        expect(bench, cases)
        if "prepare" in steps:
            prepare(bench, cases)
        if "measure" in steps:
            bench.measure_limits()
            for case in cases:
                bench.run(case)
        status = int(bench.failed)
    if "table" in steps:
        print(table.render(log))
    return status


if __name__ == "__main__":
    sys.exit(main())
