"""A real topod on a loopback port, for the end-to-end tests and the benchmarks."""

import io
import os
import signal
import socket
import subprocess
import time
from pathlib import Path

import numpy as np
import requests

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("TOPOD_BUILD", ROOT / "build")).resolve()
BACKEND = os.environ.get("TOPOD_BACKEND", "cpu")
SEED = int(os.environ.get("TOPOD_SEED", "1"))


def npy(array):
    file = io.BytesIO()
    np.save(file, array)
    return file.getvalue()


def unused_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def wait_for(condition, what, seconds=60):
    """Polls until `condition` gives something true, and returns that."""
    give_up = time.monotonic() + seconds
    while time.monotonic() < give_up:
        if outcome := condition():
            return outcome
        time.sleep(0.01)
    raise TimeoutError(f"waited {seconds} s for {what}")


def assert_problem(response, status, word=""):
    assert (response.status_code, response.headers["Content-Type"]) == (status, "application/problem+json"), (
        response.text
    )
    assert word.lower() in response.json()["detail"].lower()


def as_text(value):
    if isinstance(value, tuple):
        return ",".join(map(as_text, value))
    return str(value).lower() if isinstance(value, bool) else str(value)


class Answer(dict):
    """A job's JSON answer."""

    def __init__(self, daemon, document):
        super().__init__(document)
        self.daemon = daemon

    def output(self, name):
        """An output as NumPy has it: a table is a structured array, and a scalar a number."""
        response = self.daemon.request("GET", f"/v1/jobs/{self['id']}/result", params={"format": "npy", "output": name})
        assert response.ok, response.text
        return np.load(io.BytesIO(response.content))[()]


class Daemon:
    def __init__(self, folder, *flags, backend=BACKEND, environment=None, launcher=()):
        folder.mkdir(parents=True, exist_ok=True)
        self.state, self.log, self.port, self.backend = folder / "state", folder / "log", unused_port(), backend
        self.url = f"http://127.0.0.1:{self.port}"
        self.flags = [
            "--listen",
            f"127.0.0.1:{self.port}",
            "--state",
            self.state,
            "--backend",
            backend,
            *map(str, flags),
        ]
        self.environment = os.environ | (environment or {})
        self.headers, self.command = {}, [*launcher, BUILD / "bin/topod"]
        self.start()

    def start(self):
        with self.log.open("ab") as log:
            self.process = subprocess.Popen([*self.command, *self.flags], stderr=log, env=self.environment)
        try:
            wait_for(self.is_ready, "topod to be ready")
        except BaseException:
            self.process.kill()
            raise

    def is_ready(self):
        if self.process.poll() is not None:
            raise RuntimeError(f"topod ended: {self.log.read_text()[-2000:]}")
        try:
            return self.request("GET", "/readyz").ok
        except requests.ConnectionError:
            return False

    def stop(self, how=signal.SIGTERM):
        """Gives the exit status."""
        self.process.send_signal(how)
        try:
            return self.process.wait(15)
        finally:
            self.process.kill()

    def request(self, method, path, headers=None, timeout=300, **more):
        with requests.Session() as session:
            session.trust_env = False  # no proxy stands between us and loopback
            return session.request(
                method, self.url + path, headers=self.headers | (headers or {}), timeout=timeout, **more
            )

    def post(self, op, body=None, /, headers=None, **values):
        """Arrays and bytes among `values` are inputs. A tuple is joined with commas, and a list repeats."""
        pairs = [
            (name, item) for name, value in values.items() for item in (value if isinstance(value, list) else [value])
        ]
        pairs = [(name, npy(item) if isinstance(item, np.ndarray) else item) for name, item in pairs]
        return self.request(
            "POST",
            f"/v1/{op}",
            headers,
            data=npy(body) if isinstance(body, np.ndarray) else body,
            files=[(name, (name, item)) for name, item in pairs if isinstance(item, bytes)],
            params=[(name, as_text(item)) for name, item in pairs if not isinstance(item, bytes)],
        )

    def run(self, op, body=None, /, **values):
        response = self.post(op, body, **values)
        assert response.status_code == 200, response.text
        answer = Answer(self, response.json())
        assert answer["backend"] == self.backend
        return answer
