"""Resampling and smoothing beside SciPy."""

import numpy as np
import workloads
from bench import Bench, Case, Job
from peers import Found, Peer, once

SPACING, SIGMA = 0.8, 1.2


def scipy() -> Found:
    from scipy import ndimage

    image = workloads.load("field-256")
    shape = np.round(np.divide(image.shape, SPACING)).astype(int)
    start = (np.subtract(image.shape, 1) - (shape - 1) * SPACING) / 2

    def resample_and_smooth() -> np.ndarray:
        finer = ndimage.affine_transform(image, [SPACING] * 3, start, tuple(shape), np.float32, order=1, mode="nearest")
        return ndimage.gaussian_filter(finer, SIGMA / SPACING)

    return once(resample_and_smooth)


def measure(bench: Bench) -> None:
    bench.compare(Job("convert", workloads.path("field-256"), resample=SPACING, smooth=SIGMA), "compute")


SCIPY = Peer("SciPy", "core", scipy, lambda ours, theirs: np.allclose(ours.main, theirs, 0, 1e-4))
CASES = [Case("field-256", measure, ["field-256"], [SCIPY], "field-256, resampled and smoothed")]
