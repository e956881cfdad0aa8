"""The benchmark's table tells the truth. No time is checked."""

import sys
from functools import partial

import numpy as np
import pytest
from daemon import BACKEND, ROOT

sys.path.append(str(ROOT / "tests/bench"))

import table
import workloads
from bench import Bench, Case, Job
from peers import Found, Peer
from records import FLOOR, OURS, Aim, Log, Row


@pytest.mark.parametrize(
    ("aim", "words"),
    [
        (Aim("within", 10), "10 ms: met"),
        (Aim("within", 9), "9 ms: **missed**"),
        (Aim("times", 1.25, FLOOR), "within 1.25× of the floor: met"),
        (Aim("plus", 1, FLOOR), "the floor + 1 ms: **missed** (2 ms)"),
        (Aim("faster", 3, "slow"), "3× the peer: met"),
        (Aim("faster", 5, "slow"), "5× the peer: **missed** (100× slow)"),
        (Aim("faster", 1, "absent"), "1× absent: not measured"),
    ],
)
def test_verdicts(aim, words):
    figures = {OURS: 10, FLOOR: 8, "slow": 1000, "quick": 30}
    assert table.verdict(aim, Row("ecc", "field", "compute", [], figures, {"slow": "core", "quick": "gpu"})) == words


def test_only_a_peer_that_agrees_counts_and_none_stops_the_rest(tmp_path, monkeypatch):
    def agrees(ours, theirs):
        return ours.main["euler"].tolist() == theirs

    monkeypatch.setattr(workloads, "CACHE", tmp_path)
    peers = [
        Peer("absent", "cores", partial(__import__, "no_such_peer"), agrees),
        Peer("wrong", "cores", partial(Found, 1, [2]), agrees),
        Peer("right", "cores", partial(Found, 5000, [1]), agrees),
    ]
    job = Job("ecc", np.zeros((4, 4), np.uint8))
    with Bench(BACKEND, lambda name: name != "cpu", Log(tmp_path / "log")) as bench:
        bench.run(Case("flat", lambda bench: bench.compare(job, "compute"), peers=peers, suite="ecc"))
    text = table.render(Log(tmp_path / "log"))
    assert bench.failed and "| right: 5 s |" in text
    assert "wrong on ecc flat: **failed**" in text and "absent on ecc flat: needs the Python package" in text
