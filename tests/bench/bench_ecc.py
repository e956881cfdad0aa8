"""Euler curves beside GPU-ECC, scikit-image and a bare copy to the device."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from typing import Any

import machine
import numpy as np
import workloads
from bench import Bench, Case, Job, Timing
from peers import Found, Peer, median, once
from records import FLOOR, Aim
from table import duration

NEAR_THE_COPY = {"targets": [Aim("times", 1.25, FLOOR)], "goals": [Aim("times", 1.05, FLOOR)]}
QUICK_KERNEL = {"targets": [Aim("within", 1.2)], "goals": [Aim("within", 0.3)]}
Aims = dict[str, Any]


def gpu_ecc(name: str) -> Found:
    import gpuecc

    image = workloads.load(name).astype(np.float32)
    found = median(partial(gpuecc.GPUECC(*image.shape[1:], len(image)).run_frmArr, image.ravel()), "cuda")
    return Found(found.ms, np.reshape(found.result, (-1, 2)))


def gpu_ecc_apart(name: str) -> Found:
    """It ends its process at any CUDA error."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(gpu_ecc, name).result()


def scikit_image(name: str, bins: int) -> Found:
    from skimage.measure import euler_number

    image = workloads.load(name)
    threshold = np.linspace(float(image.min()), float(image.max()), bins or 3)[bins // 2 or 1]
    return once(lambda: np.array([[threshold, euler_number(image <= threshold, 3)]]))


def lies_on_curve(ours: Timing, points: np.ndarray) -> bool:
    rows = np.searchsorted(ours.main["threshold"], points[:, 0], "right") - 1
    return len(points) > 0 and np.array_equal(ours.main["euler"][rows], points[:, 1])


def measure(name: str, bins: int, kernel_aims: Aims, compute_aims: Aims, bench: Bench) -> None:
    """The GPU has a row for each time that has aims."""
    file = workloads.path(name)
    if bench.on_gpu:
        image = np.load(file, mmap_mode="r")
        bare = machine.program("ecc", file, file.stat().st_size - image.nbytes, image.dtype.name, *image.shape, bins)
        if kernel_aims:
            bench.row("ecc", "kernel", bare["kernel"], moved=(image.nbytes, 0), **kernel_aims)
        if not compute_aims:
            return
    ours = bench.time(Job("ecc", file, format="npy", **({"bins": bins} if bins else {})))
    note = f"kernel {duration(bare['kernel'])}" if bench.on_gpu and not kernel_aims else ""
    row = bench.job_row(ours, "compute", note=note, **compute_aims)
    if bench.on_gpu:
        row.floor = "copies"
        bench.add(row, FLOOR, bare["copy"])  # the link's speed drifts, so this is the copy timed just before
        bench.add(row, "streamed in the library", bare["streamed"])
    bench.beside_peers(row, ours)
    bench.beside_cpu(row, ours)


def case(name: str, kernel_aims: Aims, compute_aims: Aims, bins: int = 0, title: str = "") -> Case:
    peers = [Peer("scikit-image, one threshold", "core", partial(scikit_image, name, bins), lies_on_curve)]
    if kernel_aims is QUICK_KERNEL:  # it takes 1024 distinct values at most
        peers.append(Peer("GPU-ECC", "gpu", partial(gpu_ecc_apart, name), lies_on_curve))
    measure_it = partial(measure, name, bins, kernel_aims, compute_aims)
    return Case(name, measure_it, [name], peers if compute_aims else [], title)


CASES = [
    case("field-512", QUICK_KERNEL, NEAR_THE_COPY),
    case("noise-512", QUICK_KERNEL, NEAR_THE_COPY),
    case("field-512-u16", {}, NEAR_THE_COPY),
    case("distinct-512", {}, {"targets": [Aim("within", 50)]}, 1024, "distinct-512, 1024 bins"),
    case("distinct-512", {"goals": [Aim("within", 20)]}, {}, title="distinct-512, exact"),
]
