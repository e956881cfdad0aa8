"""Distance and nearest-site maps beside CuPy and cuCIM on the GPU, and SciPy and OpenCV on the CPU."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import workloads
from bench import Bench, Case, Job, Timing, alike, same_main
from peers import Found, Peer, median, on_gpu
from records import Aim


def with_transform(transform: Callable[..., Any], name: str, **options: Any) -> Callable[[Any], Any]:
    """For `voronoi` a peer finds the nearest sites too, but ties differ, so only its distances are compared."""
    if name.startswith("seeds"):
        return lambda image: transform(image == 0, return_indices=True, **options)[0]
    return partial(transform, **options)


def cupy(name: str) -> Found:
    from cupyx.scipy.ndimage import distance_transform_edt

    return on_gpu(with_transform(distance_transform_edt, name, float64_distances=False), workloads.load(name))


def cucim(name: str) -> Found:
    from cucim.core.operations.morphology import distance_transform_edt

    return on_gpu(with_transform(distance_transform_edt, name, float64_distances=False), workloads.load(name))


def scipy(name: str) -> Found:
    from scipy.ndimage import distance_transform_edt

    found = median(partial(with_transform(distance_transform_edt, name), workloads.load(name)))
    return Found(found.ms, found.result.astype(np.float32))


def opencv(name: str) -> Found:
    import cv2

    return median(partial(cv2.distanceTransform, workloads.load(name), cv2.DIST_L2, cv2.DIST_MASK_PRECISE))


def same_distances(ours: Timing, theirs: np.ndarray) -> bool:
    return alike(ours.answer.output("distance"), theirs)


def distance(name: str, bench: Bench) -> None:
    aims = {"targets": [Aim("faster", 2, "CuPy")], "goals": [Aim("faster", 5, "CuPy")]}
    bench.compare(Job("distance", workloads.path(name)), "kernel", **aims if name.startswith("blobs") else {})


def voronoi(name: str, bench: Bench) -> None:
    bench.compare(Job("voronoi", workloads.path(name)), "kernel")


def case(name: str, extra: bool = False) -> Case:
    measure, agrees = (voronoi, same_distances) if name.startswith("seeds") else (distance, same_main)
    peers = [
        Peer("CuPy", "gpu", partial(cupy, name), agrees),
        Peer("cuCIM", "gpu", partial(cucim, name), agrees),
        Peer("SciPy", "core", partial(scipy, name), agrees),
    ]
    if measure is distance and name.endswith("k"):
        peers.append(Peer("OpenCV", "cores", partial(opencv, name), agrees))
    return Case(name, partial(measure, name), [name], peers, extra=extra)


CASES = [*map(case, ["blobs-8k", "blobs-512", "seeds-4k"]), *(case(name, True) for name in ("ball-8k", "ball-512"))]
