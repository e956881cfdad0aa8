"""Other programs that do our jobs, and how they are timed."""

import math
import multiprocessing
import multiprocessing.connection
import os
import signal
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, BinaryIO, Literal, TypeVar

import numpy as np
import workloads

Sample = TypeVar("Sample")
MOST_REPEATS, ENOUGH_SECONDS, LONG_SECONDS = 15, 0.3, 0.8
# On the CPU, so long a run gains little from a warm-up. On the GPU it may be compiling kernels or pinning memory.
WARM_UP_SECONDS = {"cpu": 0.5, "cuda": math.inf}


def repeated(action: Callable[[], Sample], backend: str) -> list[Sample]:
    """After a warm-up: 15 times if that is quick, and fewer down to once. A long warm-up is itself the sample."""
    began = time.perf_counter()
    first = action()
    if time.perf_counter() - began > WARM_UP_SECONDS[backend]:
        return [first]
    samples: list[Sample] = []
    began = time.perf_counter()
    while len(samples) < MOST_REPEATS:
        samples.append(action())
        if time.perf_counter() - began > (ENOUGH_SECONDS if len(samples) >= 3 else LONG_SECONDS):
            break
    return samples


@dataclass
class Found:
    ms: float
    result: Any
    memory: int = 0

    def scaled(self, factor: float) -> "Found":
        return Found(self.ms * factor, self.result)


def once(action: Callable[[], Any]) -> Found:
    began = time.perf_counter()
    result = action()
    return Found(1000 * (time.perf_counter() - began), result)


def median(action: Callable[[], Any], backend: str = "cpu") -> Found:
    latest: list[Any] = []

    def keep_latest() -> float:
        latest.clear()
        found = once(action)
        latest.append(found.result)
        return found.ms

    return Found(statistics.median(repeated(keep_latest, backend)), latest[0])


def on_gpu(call: Callable[[Any], Any], image: np.ndarray) -> Found:
    """Through CuPy, from input on the device to result on the device."""
    import cupy

    on_device = cupy.asarray(image)
    found = median(lambda: (call(on_device), cupy.cuda.Device().synchronize())[0], "cuda")
    return Found(found.ms, found.result.get())


@dataclass
class Peer:
    """One that runs on one `core` is slow: it runs once, ahead of the rest, and what it finds is kept in the cache.

    `agrees` takes our bench.Timing and its result. The name's part before any comma is what `--only` takes.
    """

    name: str
    where: Literal["core", "cores", "gpu"]
    run: Callable[[], Found]
    agrees: Callable[[Any, Any], bool]

    def keep(self, subject: str) -> None:
        def write(file: BinaryIO) -> None:
            found = self.run()
            np.savez(file, ms=found.ms, result=found.result, memory=found.memory)

        (why := workloads.CACHE / f"{subject}.{self.name}.txt").unlink(missing_ok=True)
        try:
            workloads.cached(f"{subject}.{self.name}.npz", write)
        except Exception as error:
            why.write_text(reason(error))
            raise

    def find(self, subject: str) -> Found:
        if self.where != "core":
            return self.run()
        kept = workloads.CACHE / f"{subject}.{self.name}.npz"
        if not kept.exists():
            why = kept.with_suffix(".txt")
            raise workloads.Absent(why.read_text() if why.exists() else "did not finish while preparing")
        with np.load(kept) as parts:
            return Found(float(parts["ms"]), parts["result"], int(parts["memory"]))


def reason(error: Exception) -> str:
    if isinstance(error, ModuleNotFoundError):
        return f"needs the Python package {error.name}"
    text = " ".join(str(error).split())[:200]
    return text if isinstance(error, workloads.Absent) else f"**failed** with {type(error).__name__} {text}"


def on_own_cores(chores: list[Callable[[], object]]) -> None:
    """Each in a process of its own, in order, as cores come free."""

    def pinned(core: int, chore: Callable[[], object]) -> None:
        for stop in (signal.SIGINT, signal.SIGTERM):
            signal.signal(stop, signal.SIG_DFL)  # a handler would wait for the peer's C code to return
        os.sched_setaffinity(0, {core})
        chore()

    free, waiting = sorted(os.sched_getaffinity(0)), chores[::-1]
    running: dict[int, tuple[Any, int]] = {}
    while waiting or running:
        while waiting and free:
            core = free.pop()
            process = multiprocessing.get_context("fork").Process(
                target=pinned, args=(core, waiting.pop()), daemon=True
            )
            process.start()
            running[process.sentinel] = process, core
        ended = multiprocessing.connection.wait(list(running))
        for process, core in [running.pop(sentinel) for sentinel in list(running) if sentinel in ended]:
            process.join()
            free.append(core)
