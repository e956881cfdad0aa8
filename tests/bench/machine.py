"""The machine's own limits, and the programs in C that measure what Python is too slow for."""

import json
import os
import re
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import workloads
from daemon import BUILD, unused_port

CORES = len(os.sched_getaffinity(0))
LOOPBACK_BYTES = 2**27 // workloads.SHRINK


def built(name: str) -> Path:
    if not (file := BUILD / f"tests/bench-{name}").exists():
        raise workloads.Absent(f"needs {file.name} to be built")
    return file


def program(name: str, *arguments: object) -> dict[str, Any]:
    """What bench-NAME prints."""
    ended = subprocess.run([built(name), *map(str, arguments)], capture_output=True, text=True)
    if ended.returncode:
        raise RuntimeError(f"bench-{name}: {ended.stderr.strip()}")
    return json.loads(ended.stdout)


def post(port: int, file: Path, target: str = "/v1/ecc", clients: int = 1, seconds: float = 0.7) -> dict[str, float]:
    """From clients that drop their answers as they come: `median`, `p99`, `rate`, and the bytes `received` in one."""
    return program("load", "post", port, target, file, clients, seconds)


def discarding_ms(file: Path, seconds: float = 0.7) -> float:
    """The request to a server that throws it away."""
    port = unused_port()
    with subprocess.Popen([built("load"), "discard", str(port)], stdout=subprocess.PIPE) as server:
        try:
            assert server.stdout and server.stdout.readline()
            return post(port, file, seconds=seconds)["median"]
        finally:
            server.kill()


def loopback() -> dict[str, float]:
    with tempfile.NamedTemporaryFile() as file:
        trip = discarding_ms(Path(file.name), 0.1)
        file.truncate(LOOPBACK_BYTES)
        return {"trip": trip, "rate": LOOPBACK_BYTES / discarding_ms(Path(file.name), 0.4)}


def host() -> dict[str, Any]:
    names = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return {"cpu": names[0] if names else os.uname().machine, "cores": CORES, "shrink": workloads.SHRINK}


def floor(limits: dict[str, Any], time: str, taken: float, given: float) -> tuple[str, float] | None:
    """The name and the milliseconds of just moving a job's bytes in and out, if that limit is known."""
    gpu, link = limits.get("gpu"), limits.get("loopback")
    if time == "kernel" and gpu:
        return "memory", gpu["launch"] + taken / gpu["read"] + given / gpu["write"]
    if time == "compute" and gpu:
        return "copies", gpu["launch"] + taken / gpu["up"] + given / gpu["down"]
    if time == "request" and link:
        return "loopback", link["trip"] + (taken + given) / link["rate"]
    return None


def status_bytes(pid: int, name: str) -> int:
    """A size in a process's status, such as VmHWM. 0 once it has ended."""
    found = re.search(rf"{name}:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())
    return int(found[1]) << 10 if found else 0
