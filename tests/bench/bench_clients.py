"""What the clients add: a Python call beside a bare request, and `topo batch` beside bare requests."""

import os
import statistics
import subprocess
import sys
from functools import partial
from importlib import import_module

import machine
import numpy as np
import workloads
from bench import Bench, Case
from bench_service import small_file
from daemon import BUILD, ROOT
from peers import median, once
from records import Aim

COHORT, CALLS = 200, 1000
IN_C = "a bare client in C"


def python_call(bench: Bench) -> None:
    sys.path.insert(0, str(ROOT / "client/python"))
    client, image = import_module("topod").Client(bench.daemon().url), np.load(small_file())
    ms = statistics.median(once(lambda: client.ecc(image).curve).ms for _ in range(CALLS))
    row = bench.row("ecc", "request", ms, targets=[Aim("plus", 1, IN_C)])
    bench.add(row, IN_C, machine.post(bench.daemon().port, small_file())["median"], "cores")


def cohort(bench: Bench) -> None:
    daemon, file = bench.daemon(), workloads.path("field-128")
    for case in range(COHORT):
        os.symlink(file, bench.folder / f"{case}.npy")
    (bench.folder / "cases.csv").write_text("image\n" + "".join(f"{case}.npy\n" for case in range(COHORT)))
    words = ["batch", "cubical", "cases.csv", "--top", "10", "--outputs", "bars", "-o", "out.csv", "--url", daemon.url]
    batch = median(partial(subprocess.run, [BUILD / "bin/topo", *words], cwd=bench.folder, check=True), bench.backend)
    rate = machine.post(daemon.port, file, "/v1/cubical?top=10&outputs=bars", clients=8)["rate"]
    bench.add(bench.row("cubical", "each job", batch.ms / COHORT), "8 bare clients in C", 1000 / rate, "cores")


CASES = [
    Case("python", python_call, title="64², from Python"),
    Case("cohort", cohort, ["field-128"], title=f"{COHORT} of field-128, by `topo batch`"),
]
