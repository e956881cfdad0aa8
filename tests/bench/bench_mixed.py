"""What running jobs side by side earns: three operations on stored datasets from 8 clients, on 4 streams and on 1."""

import http.client
import statistics
import time
import urllib.parse
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import workloads
from bench import Bench, Case
from daemon import Daemon
from records import Aim
from serving import upload
from table import number

CLIENTS = 8
TURNS = 5
TURN_SECONDS = 0.3
ONE_STREAM, BUSIER = "`--streams 1`", "the link's or the GPU's time"
MIX: list[tuple[str, str, dict[str, object]]] = [
    ("ecc", "field-256", {}),
    ("cubical", "field-4k", {"top": 1000}),
    ("label", "blobs-8k", {"outputs": "count"}),
]


def send_jobs(port: int, targets: list[str], end: float, first: int) -> int:
    """Goes through the whole mix each time, so that every job is sent equally often. Gives the number done."""
    connection, done = http.client.HTTPConnection("127.0.0.1", port), 0
    while done == 0 or done % len(targets) or time.perf_counter() < end:
        connection.request("POST", targets[(first + done) % len(targets)])
        response = connection.getresponse()
        content = response.read()
        if response.status != 200:
            raise RuntimeError(f"a job failed: {content[:500]!r}")
        done += 1
    connection.close()
    return done


def ms_per_job(daemon: Daemon, targets: list[str]) -> float:
    with ThreadPoolExecutor(CLIENTS) as pool:
        began = time.perf_counter()
        done = sum(pool.map(partial(send_jobs, daemon.port, targets, began + TURN_SECONDS), range(CLIENTS)))
        return 1000 * (time.perf_counter() - began) / done


def stored_mix(daemon: Daemon) -> list[str]:
    images = [f"dataset:{upload(daemon, workloads.path(name).read_bytes())}" for _, name, _ in MIX]
    return [
        f"/v1/{op}?" + urllib.parse.urlencode(params | {"image": image})
        for (op, _, params), image in zip(MIX, images, strict=True)
    ]


def measure(bench: Bench) -> None:
    daemons = [bench.daemon("--streams", 1), bench.daemon()]
    targets = list(map(stored_mix, daemons))
    # The two take turns, so that a stall of the machine cannot pass for a difference. The first turn warms up.
    turns = [list(map(ms_per_job, daemons, targets)) for _ in range(1 + TURNS)][1:]
    one, four = (statistics.median(times) for times in zip(*turns, strict=True))
    target, goal = Aim("faster", 1.5, ONE_STREAM), Aim("times", 1.1, BUSIER)
    row = bench.row("mixed", "each job", four, note=f"{number(1000 / four)} a second", targets=[target], goals=[goal])
    bench.add(row, ONE_STREAM, one, "cores")
    if gpu := bench.log.kinds["machine"].get("gpu"):
        link = statistics.mean(workloads.path(name).stat().st_size for _, name, _ in MIX) / gpu["up"]
        alone = [daemons[0].request("POST", target).json()["timings_ms"] for target in targets[0]]
        bench.add(row, BUSIER, max(link, statistics.mean(times.get("kernel", 0) for times in alone)))
    daemons[0].stop()


CASES = [Case("mixed", measure, [name for _, name, _ in MIX], title=f"`ecc`, `cubical`, `label`; {CLIENTS} clients")]
