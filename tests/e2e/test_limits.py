"""A daemon that runs out of connections, threads or disk."""

import signal
import socket
import subprocess
import time
from contextlib import ExitStack

import psutil
import pytest
from daemon import wait_for
from serving import all_jobs, dots, dots_in, half_sent, result, stored_files, submit, upload


def test_it_accepts_again_after_reaching_its_limit_of_connections(start):
    daemon = start(launcher=["prlimit", "--nofile=100"])  # which allows 40
    process = psutil.Process(daemon.process.pid)
    with ExitStack() as connections:
        for _ in range(40):
            connections.enter_context(half_sent(daemon, b"unfinished", 1))
        wait_for(lambda: len(process.net_connections()) == 41, "the limit")
        time.sleep(0.1)
        connections.enter_context(half_sent(daemon, b"one too many", 1))
        time.sleep(0.1)
        process.send_signal(signal.SIGSTOP)  # so that it sees them all go at once
    process.send_signal(signal.SIGCONT)
    assert daemon.request("GET", "/healthz", timeout=20).ok


def test_a_body_in_an_unknown_transfer_coding_is_refused(server):
    with socket.create_connection(("127.0.0.1", server.port), 20) as connection:
        connection.sendall(b"POST /v1/ecc HTTP/1.1\r\nHost: localhost\r\nTransfer-Encoding: gzip, chunked\r\n\r\n")
        assert connection.recv(100).startswith(b"HTTP/1.1 400")


@pytest.mark.parametrize(("asked", "threads"), [({}, 32), ({"UV_THREADPOOL_SIZE": "2"}, 2)])
def test_many_uploads_can_wait_for_the_disk_at_once(start, asked, threads):
    daemon = start(environment=asked)
    before = psutil.Process(daemon.process.pid).num_threads()
    submit(daemon, dots(2))
    assert psutil.Process(daemon.process.pid).num_threads() - before == threads


def test_a_large_file_is_gone_at_once_and_its_blocks_soon_after(start):
    daemon = start()
    dataset = upload(daemon, dots(1000, 3000))
    assert daemon.request("DELETE", f"/v1/datasets/{dataset}").status_code == 204
    assert stored_files(daemon) == []
    listing = ["ls", "-l", f"/proc/{daemon.process.pid}/fd"]
    wait_for(lambda: dataset.encode() not in subprocess.run(listing, capture_output=True).stdout, "its last close", 20)


@pytest.fixture
def on_small_disk(start, tmp_path):
    (disk := tmp_path / "disk").mkdir()
    launcher = ["unshare", "-rm", "sh", "-c", 'mount -t tmpfs -o size=70m small "$0" && exec "$@"', disk]
    if subprocess.run([*launcher, "true"], check=False).returncode != 0:
        pytest.skip("a small disk needs a mount namespace")
    return start("--state", disk, launcher=launcher)


def test_a_disk_that_small_results_have_filled_needs_no_operator(on_small_disk, rng):
    daemon, image = on_small_disk, rng.random((170, 170))

    def is_full():
        daemon.post("convert", image, keep=4)
        return "topod_store_failing 1" in daemon.request("GET", "/metrics").text

    wait_for(is_full, "the disk to fill")
    assert daemon.request("DELETE", f"/v1/jobs/{all_jobs(daemon)[-1]['id']}").status_code == 204
    wait_for(lambda: not all_jobs(daemon), "the others to expire", 20)
    assert dots_in(result(daemon, submit(daemon, dots(3)))) == 3


def test_a_job_whose_upload_nearly_fills_the_disk_still_ends(on_small_disk, rng):
    daemon = on_small_disk
    job = submit(daemon, rng.random((1500, 1500)), bins=5000)
    wait_for(lambda: [row["id"] for row in all_jobs(daemon, state="done")] == [job], "its end to be written", 20)
    wait_for(lambda: daemon.post("datasets", dots(2)).ok, "its upload to make room")
