"""The rate of a cluster's queue with 1, 2 and 4 nodes on this machine, and what each job costs the database."""

import os
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from pathlib import Path

import workloads
from bench import Bench, Case
from bench_queue import fill
from daemon import Daemon, npy, wait_for
from postgres import Postgres, programs
from serving import ONE_WORKER, all_jobs, get, paused

JOBS = int(os.environ.get("TOPOD_BENCH_JOBS", "10000"))


def processor_ms(database: Postgres) -> float:
    """Of the server and its children that are alive, which include every node's connection."""
    pid, ticks = database.process.pid, 0
    for process in [str(pid), *Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]:
        with suppress(OSError):
            ticks += sum(map(int, Path(f"/proc/{process}/stat").read_text().rsplit(") ", 1)[1].split()[11:13]))
    return 1000 * ticks / os.sysconf("SC_CLK_TCK")


def is_drained(node: Daemon) -> bool:
    time.sleep(0.1)
    return not any(get(node, "/v1/jobs", state=state, limit=1)["jobs"] for state in ("queued", "running"))


def measure(bench: Bench, database: Postgres, count: int) -> None:
    folder, image = bench.folder / f"cluster{count}", npy(workloads.field((64, 64)))
    flags = (*ONE_WORKER, "--database", database.new_database(), "--state", folder, "--max-queue", JOBS + 1000)
    nodes = [Daemon(bench.folder / f"node{count}.{i}", *flags, backend=bench.backend) for i in range(count)]
    with ExitStack() as running:
        for node in nodes:
            running.callback(node.stop)
        used = processor_ms(database)
        with ExitStack() as pauses, ThreadPoolExecutor() as pool:
            for node in nodes:
                pauses.enter_context(paused(node))
            accepted = count * min(pool.map(lambda node: fill(node, image, JOBS // count), nodes))
        began = time.perf_counter()
        wait_for(lambda: is_drained(nodes[0]), "the queue to drain", 600)
        each_ms = 1000 * (time.perf_counter() - began) / JOBS
        cost = (processor_ms(database) - used) / JOBS
        assert len(all_jobs(nodes[0], state="done", limit=1000)) == JOBS // count * count
    note = f"{accepted:.0f} accepted and {1000 / each_ms:.0f} run a second; {cost:.2f} ms of database CPU a job"
    bench.row("cluster", "each job", each_ms, note=note, title=f"{JOBS:,} jobs, {count} nodes")


def measure_each_size(bench: Bench) -> None:
    if not programs():
        raise workloads.Absent("needs PostgreSQL")
    with closing(Postgres()) as database:
        for count in (1, 2, 4):
            measure(bench, database, count)


CASES = [Case("cluster", measure_each_size)]
