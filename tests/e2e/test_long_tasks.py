"""Jobs whose single task is long. A worker that leaves a cancel unanswered is replaced, so its pid tells."""

import time

import numpy as np
import pytest
from daemon import BACKEND, wait_for


def assert_stops_when_cancelled(server, op, **values):
    def worker():
        return server.request("GET", "/v1/status").json()["workers"][0]

    pid = worker()["pid"]
    path = f"/v1/jobs/{server.post(op, headers={'Prefer': 'respond-async'}, **values).json()['id']}"
    wait_for(lambda: server.request("GET", path).json()["state"] == "running", "the job to start")
    time.sleep(2)  # past the brief stages
    server.request("POST", f"{path}/cancel")
    assert server.request("GET", f"{path}?wait=20").json()["state"] == "cancelled"
    wait_for(lambda: not worker()["running"], "the worker to stop")
    assert worker()["pid"] == pid


def test_the_repair_of_one_loop(server):
    """A room's door is a corridor, and each pixel along its middle is a place to close it."""
    room = np.zeros((4000, 410), np.uint8)
    room[0] = room[:410, 0] = room[:410, -1] = room[409:, 4] = room[409:, -4] = 1
    room[409, :4] = room[409, -4:] = 1
    ring = np.pad(np.zeros((900, 900), np.uint8), 1, constant_values=1)
    assert_stops_when_cancelled(server, "topoloss", generated=room, real=ring, min_persistence=1)


@pytest.mark.skipif(BACKEND != "cuda", reason="a CPU thread ends such a task in time; a unit test cancels within one")
def test_windows_as_large_as_a_volume(server, rng):
    volume = rng.integers(0, 256, (128, 128, 128), np.uint8)
    offsets = [(0, step // 16, step % 16) for step in range(1, 257)]
    params = {"per": "pixel", "window": 256, "aggregate": "merged", "features": "joint_entropy"}
    assert_stops_when_cancelled(server, "texture", image=volume, offset=offsets, **params)
