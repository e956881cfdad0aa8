"""Distance matrices beside GUDHI, persistence images beside persim, and the loop loss.

The peers take minutes for a whole set, so they are timed on a sample and scaled.
"""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import starmap

import numpy as np
import workloads
from bench import Bench, Case, Job, Timing, alike
from machine import CORES
from peers import Found, Peer, once
from records import Aim

COMPARED, VECTORIZED = 500 // workloads.SHRINK, 10_000 // workloads.SHRINK
SAMPLED_PAIRS_PER_CORE, SAMPLED_IMAGES = 50, 300
SIGMA = 0.5
GUDHI, PERSIM = "GUDHI, scaled", "persim, scaled"


def diagrams(count: int) -> np.ndarray:
    """count x bars x (birth, death)."""
    table = workloads.barcodes(count).reshape(count, -1)
    return np.stack([table["birth"], table["death"]], axis=-1)


def gudhi_share(pairs: np.ndarray) -> Found:
    from gudhi.wasserstein import wasserstein_distance

    wasserstein_distance(*pairs[0])
    return once(lambda: list(starmap(wasserstein_distance, pairs)))


def gudhi() -> Found:
    """Rows of two barcodes' numbers and their distance."""
    pairs, both = np.random.RandomState(2).permutation(np.transpose(np.triu_indices(COMPARED, 1))), diagrams(COMPARED)
    sample = pairs[: CORES * SAMPLED_PAIRS_PER_CORE]
    gudhi_share(both[sample[:1]])  # loads the solver once for all
    with ProcessPoolExecutor(CORES, multiprocessing.get_context("fork")) as pool:
        shares = list(pool.map(gudhi_share, np.array_split(both[sample], CORES)))
    distances = np.concatenate([share.result for share in shares])
    ms = float(np.mean([share.ms for share in shares]))
    return Found(ms * len(pairs) / len(sample), np.column_stack([sample, distances]))


def same_distances(ours: Timing, theirs: np.ndarray) -> bool:
    return np.allclose(ours.main[tuple(theirs[:, :2].T.astype(int))], theirs[:, 2], 1e-9, 0)


def persim() -> Found:
    from persim import PersistenceImager

    imager = PersistenceImager((0, 10), (0, 10), pixel_size=0.5, kernel_params={"sigma": SIGMA**2})
    sample = list(diagrams(VECTORIZED)[:SAMPLED_IMAGES])
    return once(partial(imager.transform, sample, skew=True)).scaled(VECTORIZED / len(sample))


def same_images(ours: Timing, theirs: np.ndarray) -> bool:
    return alike(ours.main[: len(theirs), 0], np.swapaxes(theirs, 1, 2))


def hera(bars: int) -> Found:
    from gudhi.hera import wasserstein_distance

    pair = workloads.barcodes(2, bars // workloads.SHRINK).reshape(2, -1)
    return once(lambda: [wasserstein_distance(*np.stack([pair["birth"], pair["death"]], axis=-1), delta=0.01)])


def within_a_hundredth(ours: Timing, theirs: np.ndarray) -> bool:
    return bool(1 - 1e-9 <= theirs[0] / ours.answer["result"]["distance"] <= 1.01)


def long_pair_case(bars: int) -> Case:
    peer = Peer("Hera, to 1%", "core", partial(hera, bars), within_a_hundredth)
    return Case("long-pair", partial(long_pair, bars), [], [peer], f"one pair of {bars} bars", extra=True)


def matrix(metric: str, bench: Bench) -> None:
    targets = [Aim("faster", 20, GUDHI)] if bench.case.peers else []
    bench.compare(Job("compare", workloads.barcodes(COMPARED), metric=metric, format="npy"), "request", targets=targets)


def long_pair(bars: int, bench: Bench) -> None:
    a, b = workloads.barcodes(2, bars // workloads.SHRINK).reshape(2, -1)
    b["item"] = 0
    bench.compare(Job("compare", a=a, b=b), "compute")


def images(bench: Bench) -> None:
    job = Job("vectorize", workloads.barcodes(VECTORIZED), method="image", range=(0, 10), sigma=SIGMA, format="npy")
    bench.compare(job, "request", targets=[Aim("faster", 50, PERSIM)])


def loss(count: int, side: int, bench: Bench) -> None:
    ours = bench.time(Job("topoloss", **workloads.mask_stacks(count, side)))
    row = bench.job_row(ours, "compute", targets=[] if bench.case.extra else [Aim("within", 10)])
    bench.beside_cpu(row, ours, lambda *both: bool(np.isclose(*(one.answer["result"]["loss"] for one in both))))


CASES = [
    Case("matrix", partial(matrix, "wasserstein"), [], [Peer(GUDHI, "cores", gudhi, same_distances)], "500 barcodes"),
    *(
        Case("matrix", partial(matrix, metric), title=f"500 barcodes, {metric}", extra=True)
        for metric in ("bottleneck", "births")
    ),
    *map(long_pair_case, (2000, 10_000)),
    Case("images", images, [], [Peer(PERSIM, "core", persim, same_images)], "10,000 barcodes to images"),
    Case("loss", partial(loss, 64, 64), title="64 + 64 masks of 64²"),
    Case("loss", partial(loss, 16, 512), title="16 + 16 masks of 512²", extra=True),
]
