"""Cycles beside the barcode that they start from."""

from functools import partial

import workloads
from bench import Bench, Case, Job, alike
from records import Aim


def measure(least: int, bench: Bench) -> None:
    file = workloads.path("field-256")
    barcode = bench.time(Job("cubical", file, format="npy", filtration="superlevel"))
    ours = bench.time(Job("structures", file, format="npy", min_persistence=least, dilate=1))
    row = bench.job_row(ours, "compute", targets=[Aim("times", 3, "`cubical`")])
    bench.add(row, "`cubical`", barcode.ms["compute"])
    bench.beside_cpu(row, ours, lambda one, other: alike(one.answer.output("bars"), other.answer.output("bars")))


CASES = [
    Case("field-256", partial(measure, least), ["field-256"], title=f"field-256, bars over {least}", extra=least > 10)
    for least in (10, 50)
]
