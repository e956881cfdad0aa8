"""Barcodes of images beside CubicalRipser's and GUDHI's, and the wait for six million bars."""

from functools import partial

import numpy as np
import workloads
from bench import Bench, Case, Job, Timing
from peers import Found, Peer, once
from records import CPU, Aim
from table import number

# How many times CubicalRipser: the target and the goal.
LEADS = {
    "field-256": (100, 500),
    "noise-256": (100, 500),
    "ch2": (100, 500),
    "field-4k": (200, 1000),
    "noise-4k": (200, 1000),
}
# Milliseconds past compute: the target and the goal.
WAITS = {"npy": (300, 100), "json": (2000, 500)}
BYTES_A_VOXEL = "bytes a voxel"


def tally(dim: np.ndarray | int, birth: np.ndarray, death: np.ndarray) -> np.ndarray:
    """How many of an 8-bit image's bars there are of each kind."""
    kinds = (dim * 257 + birth) * 257 + np.minimum(death, 256)
    return np.bincount(kinds.astype(np.int64), minlength=3 * 257**2)


def same_bars(ours: Timing, theirs: np.ndarray) -> bool:
    return np.array_equal(tally(ours.main["dim"], ours.main["birth"], ours.main["death"]), theirs)


def cubical_ripser(name: str) -> Found:
    import cripser

    image = workloads.load(name).astype(np.float64)
    found = once(partial(cripser.computePH_T, image, maxdim=image.ndim - 1))
    return Found(found.ms, tally(*found.result.T[:3]))


def gudhi(name: str) -> Found:
    from gudhi.sklearn.cubical_persistence import CubicalPersistence

    image = workloads.load(name).astype(np.float64)
    found = once(partial(CubicalPersistence(list(range(image.ndim)), homology_coeff_field=2).fit_transform, [image]))
    return Found(found.ms, sum(tally(dim, *np.reshape(bars, (-1, 2)).T) for dim, bars in enumerate(found.result[0])))


def barcode(name: str, bench: Bench) -> None:
    ours = bench.time(Job("cubical", workloads.path(name), format="npy"))
    per_voxel = ours.answer["memory"]["device"] / np.prod(ours.answer["inputs"]["image"]["shape"])
    targets, goals = ([[Aim("faster", lead, "CubicalRipser")] for lead in LEADS[name]]) if name in LEADS else ([], [])
    if name in ("field-256", "noise-256"):
        targets.append(Aim("faster", 5, CPU))
    if name == "field-512":
        targets, goals = [Aim("within", 64, text=f"64 {BYTES_A_VOXEL}", figure=BYTES_A_VOXEL)], [Aim("within", 1000)]
    row = bench.job_row(ours, "compute", note=f"{number(round(per_voxel))} B a voxel", targets=targets, goals=goals)
    bench.add(row, BYTES_A_VOXEL, per_voxel)
    bench.beside_peers(row, ours)
    if not name.endswith("512"):
        bench.beside_cpu(row, ours)


def delivery(bench: Bench) -> None:
    file = workloads.path("noise-256")
    compute = bench.time(Job("cubical", file, format="npy")).ms["compute"]
    for name, waits in WAITS.items():
        targets, goals = ([Aim("plus", wait, "compute")] for wait in waits)
        title = f"noise-256 as {name}"
        row = bench.download_row("cubical", file, f"format={name}", title=title, targets=targets, goals=goals)
        bench.add(row, "compute", compute)


def case(name: str, extra: bool = False) -> Case:
    """The peers take too long on the inputs that have no lead to meet."""
    solvers = {"CubicalRipser": cubical_ripser, "GUDHI": gudhi} if name in LEADS else {}
    peers = [Peer(peer, "core", partial(solve, name), same_bars) for peer, solve in solvers.items()]
    return Case(name, partial(barcode, name), [name], peers, extra=extra)


CASES = [
    *map(case, [*LEADS, "speckle-256", "field-512"]),
    *(case(name, extra=True) for name in ("noise-512", "speckle-512")),
    Case("delivery", delivery, ["noise-256"]),
]
