"""What the server adds to a job: latency, rate, and a large upload beside a server that discards it."""

import os
from pathlib import Path

import machine
import numpy as np
import workloads
from bench import Bench, Case
from records import CPU, FLOOR, Aim, Row
from table import duration, number

HELD_SECONDS = float(os.environ.get("TOPOD_BENCH_SECONDS", "60"))
CLIENTS = 32


def small_file() -> Path:
    return workloads.cached("small.npy", lambda file: np.save(file, workloads.field((64, 64))))


def add_cpu(bench: Bench, row: Row, file: Path) -> None:
    if bench.on_gpu and bench.wants("cpu"):
        bench.add(row, CPU, machine.post(bench.daemon(backend="cpu").port, file)["median"])


def upload(bench: Bench) -> None:
    file = workloads.path("field-512")
    ms = machine.post(bench.daemon().port, file)["median"]
    row = bench.row("ecc", "request", ms, targets=[Aim("plus", 25, FLOOR)], goals=[Aim("plus", 5, FLOOR)])
    row.floor = "loopback"
    bench.add(row, FLOOR, machine.discarding_ms(file))
    add_cpu(bench, row, file)


def one_client(bench: Bench) -> None:
    sent, file = machine.post(bench.daemon().port, small_file()), small_file()
    moved, note = (file.stat().st_size, sent["received"]), f"p99 {duration(sent['p99'])}"
    targets, goals = [Aim("within", 1)], [Aim("within", 0.3)]
    add_cpu(
        bench, bench.row("ecc", "request", sent["median"], moved=moved, note=note, targets=targets, goals=goals), file
    )


def many_clients(bench: Bench) -> None:
    """Its daemon is stopped, so that no later row meets its store."""
    sent = machine.post(bench.daemon().port, small_file(), clients=CLIENTS, seconds=HELD_SECONDS)
    target, goal = (Aim("within", 1000 / rate, text=f"{rate:,} a second") for rate in (5000, 20_000))
    note = f"{number(sent['rate'])} a second; p99 {duration(sent['p99'])}"
    bench.row("ecc", "each job", 1000 / sent["rate"], note=note, targets=[target], goals=[goal])
    bench.daemon().stop()


CASES = [
    Case("field-512", upload, ["field-512"], title="field-512 as npy"),
    Case("small", one_client, title="64², one client"),
    Case("held", many_clients, title=f"64², {CLIENTS} clients for {HELD_SECONDS:g} s"),
]
