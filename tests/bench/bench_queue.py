"""Whether a long queue slows the server down: the same requests with a short queue and with 100,000 jobs in it."""

import http.client
import os
import signal
import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial

import machine
import workloads
from bench import Bench, Case
from daemon import Daemon, npy
from peers import once
from serving import LATER, ONE_AT_A_TIME, get, paused
from table import number, size

LONG = int(os.environ.get("TOPOD_BENCH_JOBS", "100000"))
SHORT = 100
CLIENTS = 32
PROBES = {
    "submit": "/v1/ecc",
    "list": "/v1/jobs",
    "list queued": "/v1/jobs?state=queued",
    "list done": "/v1/jobs?state=done",
    "status": "/v1/status",
}


def ask(connection: http.client.HTTPConnection, target: str, body: bytes | None) -> None:
    connection.request("POST" if body else "GET", target, body, LATER)
    response = connection.getresponse()
    if not response.read() or response.status not in (200, 202):
        raise RuntimeError(f"{target} gave {response.status}")


def fill(daemon: Daemon, image: bytes, count: int) -> float:
    """Gives the jobs acknowledged a second."""

    def client(share: int) -> None:
        with closing(http.client.HTTPConnection("127.0.0.1", daemon.port)) as connection:
            for _ in range(share, count, CLIENTS):
                ask(connection, "/v1/ecc", image)

    began = time.perf_counter()
    with ThreadPoolExecutor(CLIENTS) as pool:
        list(pool.map(client, range(CLIENTS)))
    return count / (time.perf_counter() - began)


def probe(daemons: list[Daemon], image: bytes, name: str) -> list[float]:
    """The median milliseconds of each, asked in turn so that they meet the same disk and load."""
    connections = [http.client.HTTPConnection("127.0.0.1", daemon.port) for daemon in daemons]
    action = partial(ask, target=PROBES[name], body=image if name == "submit" else None)
    rounds = [[once(partial(action, each)).ms for each in connections] for _ in range(SHORT)]
    for connection in connections:
        connection.close()
    return [statistics.median(times) for times in zip(*rounds, strict=True)]


def measure(bench: Bench) -> None:
    image = npy(workloads.field((64, 64)))
    long, short = daemons = [bench.daemon(*ONE_AT_A_TIME, "--max-queue", limit) for limit in (2 * LONG, 3 * SHORT)]
    for daemon in daemons * SHORT:
        daemon.run("ecc", image)
    with paused(long), paused(short):
        fill(short, image, SHORT)
        rate = fill(long, image, LONG)
        assert sum(get(long, "/v1/status")["queue"].values()) == LONG
        heap = machine.status_bytes(long.process.pid, "RssAnon")
        for name in PROBES:
            note = f"filled at {number(rate)} a second; heap {size(heap)}" if name == "submit" else ""
            ours, beside = probe(daemons, image, name)
            row = bench.row("queue", "request", ours, note=note, title=f"{name}, {LONG:,} queued")
            bench.add(row, f"{SHORT} queued", beside, "cores")
        long.stop(signal.SIGKILL)
    bench.row("queue", "to ready", once(long.start).ms, title=f"restart, {LONG:,} queued")
    for daemon in daemons:
        daemon.stop()


CASES = [Case("queue", measure)]
