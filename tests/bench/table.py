"""A log as Markdown."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from records import CPU, FLOOR, OURS, Aim, Log, Row

COLUMNS = ["Operation", "Input", "Time", "Ours", "Fastest peer", "Ratio", "Our CPU backend", "Floor", "Target", "Goal"]
GROWTH_COLUMNS = ["Operation", "Usual input", "Grown to", "Compute", "Request", "Host memory", "Device memory"]
STEEP = 15  # for ten times the work


def number(value: float) -> str:
    """To three digits."""
    return f"{float(f'{value:.3g}'):,.6f}".rstrip("0").rstrip(".")


def duration(ms: float) -> str:
    return f"{number(ms)} ms" if abs(ms) < 1000 else f"{number(ms / 1000)} s"


def size(count: float) -> str:
    return f"{number(count / 1e6)} MB" if count < 1e9 else f"{number(count / 1e9)} GB"


def lead(theirs: float, ours: float) -> str:
    """A loss is bold."""
    return f"{number(theirs / ours)}×" if theirs >= ours else f"**{number(theirs / ours)}×**"


def verdict(aim: Aim, row: Row) -> str:
    """A lead over a peer must hold over the fastest. What was reached is added, unless the row shows it already."""
    figures, over_peers = row.figures, aim.kind == "faster" and aim.of in row.peers
    wording = {
        "within": duration(aim.bound),
        "faster": f"{aim.bound:g}× {'the peer' if over_peers else aim.of}",
        "times": f"within {aim.bound:g}× of {aim.of}",
        "plus": f"{aim.of} + {duration(aim.bound)}",
    }
    text = aim.text or wording[aim.kind]
    if aim.figure not in figures or (aim.of and aim.of not in figures):
        return f"{text}: not measured"
    ours, named = figures[aim.figure], figures.get(aim.of, 1)
    other = min(figures[peer] for peer in row.peers) if over_peers else named
    reached = {"within": ours, "faster": other / ours, "times": ours / other, "plus": ours - other}[aim.kind]
    met = reached >= aim.bound if aim.kind == "faster" else reached <= aim.bound
    text += ": met" if met else ": **missed**"
    if aim.kind == "plus":
        return f"{text} ({duration(reached)})"
    if over_peers:
        return text if met or named == other else f"{text} ({number(named / ours)}× {aim.of})"
    return text if aim.of in ("", FLOOR) else f"{text} ({number(reached)}×)"


def cells(row: Row) -> list[str]:
    figures = row.figures
    by_speed = sorted(row.peers, key=figures.__getitem__)
    peer, cpu_peer = next(iter(by_speed), ""), next((name for name in by_speed if row.peers[name] != "gpu"), "")
    on_cpu = duration(figures[CPU]) if CPU in figures else ""
    return [
        f"`{row.op}`",
        row.input,
        row.time,
        duration(figures[OURS]) + (row.note and f" ({row.note})"),
        peer and f"{peer}: {duration(figures[peer])}",
        peer and lead(figures[peer], figures[OURS]),
        on_cpu + (on_cpu and cpu_peer and f", {lead(figures[cpu_peer], figures[CPU])} {cpu_peer}"),
        row.floor and f"{number(figures[OURS] / figures[FLOOR])}× {row.floor}",
        *("; ".join(verdict(aim, row) for aim in aims) for aims in (row.targets, row.goals)),
    ]


def growth_cells(record: dict[str, Any]) -> list[str]:
    line = [f"`{record['op']}`", record["usual"], record["grown"]]
    for name, unit in (("compute", duration), ("request", duration), ("host", size), ("device", size)):
        usual, grown = record[name]
        ratio = grown / max(usual, 1e-3)
        line.append(f"{unit(usual)}, " + (f"**{number(ratio)}×**" if ratio > STEEP else f"{number(ratio)}×"))
    return line


def heading(machine: dict[str, Any]) -> str:
    gpu, host = machine.get("gpu"), machine["host"]
    text = f"{gpu['gpu'] if gpu else 'The CPU backend'}, {host['cores']} cores of {host['cpu']}. "
    if gpu:
        read, write, up, down = (number(gpu[name] / 1e6) for name in ("read", "write", "up", "down"))
        text += f"Device memory reads at {read} GB/s and writes at {write}; pinned copies run at {up} GB/s up and "
        text += f"{down} down; a launch and sync takes {number(1000 * gpu['launch'])} µs. "
    if loopback := machine.get("loopback"):
        text += f"Loopback carries {number(loopback['rate'] / 1e6)} GB/s, with a round trip of "
        text += f"{number(1000 * loopback['trip'])} µs. "
    return text + (f"**Inputs are shrunk by {host['shrink']}.**" if host["shrink"] > 1 else "")


def markdown(columns: list[str], lines: Iterable[list[str]]) -> str:
    body = ["| " + " | ".join(line) + " |" for line in lines]
    return "\n".join(["| " + " | ".join(columns) + " |", "|---" * len(columns) + "|", *body]) if body else ""


def remarks(log: Log) -> str:
    """Those with the same words share a line."""
    subjects = defaultdict(list)
    for subject, words in log.kinds["remark"].items():
        subjects[words].append(subject)
    return "\n".join(f"- {'; '.join(these)}: {words}." for words, these in subjects.items() if words)


def render(log: Log) -> str:
    rows = sorted(map(Row.of, log.kinds["row"].values()), key=lambda row: row.place)
    parts = [
        heading(log.kinds["machine"]).strip() if log.kinds["machine"] else "",
        markdown(COLUMNS, map(cells, rows)),
        markdown(GROWTH_COLUMNS, map(growth_cells, log.kinds["growth"].values())),
        remarks(log),
    ]
    return "\n\n".join(filter(None, parts))
