"""Workers that fault, hang or cannot start; a full disk; a daemon that stops; stored states old and new."""

import json
import os
import resource
import shutil
import signal
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import pytest
from daemon import BUILD, ROOT, assert_problem, npy, wait_for
from serving import (
    FAULT,
    FAULTY,
    LATER,
    ONE_AT_A_TIME,
    ONE_WORKER,
    all_jobs,
    dots,
    dots_in,
    ended,
    get,
    half_sent,
    paused,
    process_state,
    refusal_to_start,
    result,
    stored_files,
    submit,
    upload,
    worker_pid,
)


def unfinished(daemon):
    return sum(get(daemon, "/v1/status")["queue"].values())


def test_a_device_fault_fails_only_the_guilty_job(start):
    daemon = start(*ONE_WORKER, environment=FAULTY)
    with paused(daemon):
        before = [submit(daemon, dots(count)) for count in (2, 3)]
        guilty = submit(daemon, dots(9), timeout=FAULT)
        after = [submit(daemon, dots(count)) for count in (4, 5, 6)]
    job = ended(daemon, guilty)  # first, since rendering another's result would be company for it
    assert [dots_in(result(daemon, other)) for other in before + after] == [2, 3, 4, 5, 6]
    assert (job["state"], job["error"]["code"]) == ("failed", "worker_crashed")
    assert job["attempts"] in (3, 4)  # a death in company is not held against it
    assert dots_in(daemon.run("ecc", dots(7))) == 7
    assert f"}} {job['attempts']}\n" in daemon.request("GET", "/metrics").text.split("restarts_total counter")[1][:99]
    wait_for(lambda: not stored_files(daemon), "the inputs to go", 10)


def test_a_download_outlives_a_job_that_keeps_crashing_the_worker(start, rng):
    daemon = start(*ONE_WORKER, environment=FAULTY)
    path = f"/v1/jobs/{daemon.run('ecc', rng.random((500, 500)))['id']}/result?format=csv"
    expected = daemon.request("GET", path).content
    with ThreadPoolExecutor() as pool, paused(daemon):
        guilty = submit(daemon, dots(9), timeout=FAULT)
        download = pool.submit(daemon.request, "GET", path)
        time.sleep(0.3)  # nothing shows that the export has reached the stopped worker
    assert download.result().content == expected
    assert ended(daemon, guilty)["error"]["code"] == "worker_crashed"


def test_a_synchronous_job_keeps_its_upload_when_its_worker_dies(start):
    daemon = start(*ONE_AT_A_TIME)
    with ThreadPoolExecutor() as pool, paused(daemon) as pid:
        answers = [pool.submit(daemon.run, "ecc", dots(count)) for count in (11, 12, 13)]
        wait_for(lambda: unfinished(daemon) == 3, "the jobs")
        os.kill(pid, signal.SIGKILL)
    assert [dots_in(answer.result()) for answer in answers] == [11, 12, 13]
    assert sorted(answer.result()["attempts"] for answer in answers) == [1, 1, 2]


def test_a_hung_worker_is_replaced_and_its_other_jobs_are_not_blamed(start):
    daemon = start(*ONE_WORKER)
    with paused(daemon) as pid:
        patient = submit(daemon, dots(4))
        assert_problem(daemon.post("ecc", dots(5), timeout=0.2), 504, "0.2 seconds")
        answer = result(daemon, patient)
    assert (dots_in(answer), answer["attempts"]) == (4, 2)
    assert worker_pid(daemon) != pid


def test_several_workers_share_the_jobs_and_outlive_each_other(start, tmp_path):
    program = tmp_path / "worker"  # it reports three GPUs, and then runs on the CPU
    program.write_text(
        f"""#!/bin/sh
        [ "$1" = --probe ] && exec echo '{{"gpus": 3}}'
        exec "{BUILD}/bin/topod-worker" "$@" --backend cpu"""
    )
    program.chmod(0o700)
    environment = {"TOPOD_WORKER": str(program)}
    assert "GPU 3" in refusal_to_start(tmp_path / "state", "--backend=cuda", "--devices=3", environment=environment)
    daemon = start("--devices", "2,0", "--host-memory", "2G", backend="cuda", environment=environment)

    def workers(member):
        return [worker[member] for worker in get(daemon, "/v1/status")["workers"]]

    wait_for(lambda: workers("ready") == [True, True], "both workers")
    assert workers("host_memory") == [1 << 30] * 2
    with paused(daemon) as pid:
        stuck = submit(daemon, dots(2))
        assert [dots_in(daemon.run("ecc", dots(count))) for count in (3, 4, 5)] == [3, 4, 5]
        assert workers("running") == [1, 0]
        os.kill(pid, signal.SIGKILL)
    assert dots_in(result(daemon, stuck)) == 2
    wait_for(lambda: workers("restarts") == [1, 0], "the replacement")


def test_without_a_worker_it_is_not_ready_and_jobs_wait(start, tmp_path):
    program = tmp_path / "worker"
    program.symlink_to(BUILD / "bin/topod-worker")
    daemon = start(*ONE_WORKER, environment={"TOPOD_WORKER": str(program)})
    pid = worker_pid(daemon)
    program.rename(tmp_path / "away")
    os.kill(pid, signal.SIGKILL)
    wait_for(lambda: not daemon.is_ready(), "the outage")
    job = submit(daemon, dots(3))
    assert_problem(daemon.request("GET", "/readyz"), 503)
    assert get(daemon, "/healthz") and get(daemon, f"/v1/jobs/{job}", wait=0.3)["state"] == "queued"
    (tmp_path / "away").rename(program)
    assert dots_in(result(daemon, job)) == 3


@pytest.mark.parametrize(("program", "words"), [("/bin/false", "could not start"), ("/no/such", "cannot run /no/such")])
def test_a_worker_that_never_starts_ends_the_daemon(tmp_path, program, words):
    assert words in refusal_to_start(tmp_path, "--backend", "cpu", environment={"TOPOD_WORKER": program})


def test_sigterm_answers_requests_under_way_and_keeps_the_queue(start):
    daemon = start(*ONE_AT_A_TIME)
    with ThreadPoolExecutor() as pool:
        with paused(daemon):
            answer = pool.submit(daemon.run, "ecc", dots(8))
            wait_for(lambda: unfinished(daemon), "the job")
            queued = [submit(daemon, dots(count)) for count in range(2, 8)]
            daemon.process.terminate()
            wait_for(lambda: daemon.request("GET", "/readyz").status_code == 503, "the stop to begin")
            assert daemon.post("ecc", dots(2)).headers["Retry-After"]
        assert dots_in(answer.result()) == 8
    assert daemon.process.wait(10) == 0
    daemon.start()
    assert [dots_in(result(daemon, job)) for job in [*queued, answer.result()["id"]]] == list(range(2, 9))


def test_sigterm_does_not_wait_for_a_hung_worker(start):
    daemon = start(*ONE_AT_A_TIME)
    with ThreadPoolExecutor() as pool, paused(daemon) as pid:
        response = pool.submit(daemon.post, "ecc", dots(8))
        wait_for(lambda: unfinished(daemon), "the job")
        assert daemon.stop() == 0
        assert_problem(response.result(), 503, "stopping")
        assert process_state(pid) == "X"


def test_a_killed_daemon_leaves_nothing_after_its_next_start(start):
    daemon = start(*ONE_AT_A_TIME, "--arena", "64K")
    large = npy(dots(1000, 1000))
    with paused(daemon) as pid, half_sent(daemon, large, 10), half_sent(daemon, large):
        wait_for(lambda: len(all_jobs(daemon)) == 1 and len(stored_files(daemon)) == 2, "both uploads")
        daemon.stop(signal.SIGKILL)
        wait_for(lambda: process_state(pid) in "ZX", "the worker to end")
    daemon.start()
    assert (stored_files(daemon), all_jobs(daemon)) == ([], [])


def test_a_database_that_cannot_grow_refuses_promises_and_catches_up(start):
    daemon = start()
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (2048, limits[1]))
    assert_problem(daemon.post("ecc", dots(2), headers=LATER), 507, "database")
    assert_problem(daemon.post("ecc", dots(900), headers=LATER), 507, "upload")
    assert_problem(daemon.post("datasets", dots(2)), 507)
    job = daemon.run("ecc", dots(3))["id"]
    wait_for(lambda: "topod_store_failing 1" in daemon.request("GET", "/metrics").text, "the write to fail")
    assert dots_in(result(daemon, job)) == 3
    resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, limits)
    wait_for(lambda: all_jobs(daemon), "the write to be tried again")
    assert ([job["id"] for job in all_jobs(daemon)], stored_files(daemon)) == ([job], [])


def test_a_large_result_that_the_disk_refuses_is_a_507_and_leaves_nothing(start):
    daemon, image = start(*ONE_WORKER), np.arange(5 << 20, dtype=np.int32).reshape(-1, 1024)
    pid, limits = worker_pid(daemon), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.prlimit(pid, resource.RLIMIT_FSIZE, (image.nbytes // 2, limits[1]))
    assert_problem(daemon.post("convert", image), 507, "result")
    assert (stored_files(daemon), worker_pid(daemon)) == ([], pid)


def test_deleting_and_expiry_make_room_on_a_disk_too_full_to_record_them(start):
    daemon = start()
    dataset = upload(daemon, dots(2))
    assert ended(daemon, submit(daemon, dots(400, 400), op="convert", keep=3))["state"] == "done"
    wait_for(lambda: all_jobs(daemon, state="done"), "the job to be written")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (2048, limits[1]))
    assert_problem(daemon.request("DELETE", f"/v1/datasets/{dataset}"), 507)
    wait_for(lambda: stored_files(daemon) == [], "the dataset and the expired result to go", 20)
    resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, limits)
    assert daemon.request("DELETE", f"/v1/datasets/{dataset}").status_code == 204
    wait_for(lambda: get(daemon, "/v1/status")["user"]["stored"] == 0, "the expiry to be recorded")


def test_a_state_folder_can_be_moved(start, tmp_path):
    daemon = start(*ONE_AT_A_TIME)
    dataset = upload(daemon, dots(4))
    with paused(daemon):
        jobs = [submit(daemon, dots(3)), submit(daemon, image=f"dataset:{dataset}")]
        daemon.stop(signal.SIGKILL)
    (tmp_path / "daemon1").mkdir()
    daemon.state.rename(tmp_path / "daemon1/state")
    moved = start()
    assert [dots_in(result(moved, job)) for job in jobs] == [3, 4]


def test_a_state_of_format_1_still_opens(start, tmp_path):
    fixture = ROOT / "tests/fixtures/state-v1"
    ids = json.loads((fixture / "ids.json").read_text())
    shutil.copytree(fixture / "state", tmp_path / "daemon0/state")
    daemon = start()
    for count, name in enumerate(["done_in_database", "done", "queued", "queued_on_dataset"], 2):
        assert dots_in(result(daemon, ids[name])) == count
    assert dots_in(daemon.run("ecc", image=f"dataset:{ids['dataset']}")) == 5
    assert daemon.request("GET", f"/v1/jobs/{ids['done']}/result?format=csv").text.split()[1] == "0,3"
    assert ended(daemon, ids["cancelled"])["state"] == "cancelled"
    assert_problem(daemon.request("GET", f"/v1/jobs/{ids['failed']}/result"), 422)
    assert submit(daemon, dots(3), {"Idempotency-Key": "first"}) == ids["done"]


def test_a_newer_or_foreign_state_is_refused_untouched(start, tmp_path):
    daemon = start()
    assert "another topod" in refusal_to_start(daemon.state)
    daemon.stop()
    with closing(sqlite3.connect(daemon.state / "jobs.sqlite")) as database:
        database.execute("PRAGMA user_version = 99")
    assert "schema 99, newer" in refusal_to_start(daemon.state)
    (daemon.state / "format").write_text("98\n")
    assert "format 98, newer" in refusal_to_start(daemon.state)
    (tmp_path / "project/results").mkdir(parents=True)
    assert "not a state folder" in refusal_to_start(tmp_path / "project")
    assert os.listdir(tmp_path / "project") == ["results"]
