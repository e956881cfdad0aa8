"""What a run finds, and the log of JSON lines that keeps it."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Literal

OURS, CPU, FLOOR = "ours", "our CPU backend", "the floor"


@dataclass
class Aim:
    """A target or goal for one of a row's figures. All but `within` hold it against another figure, `of`."""

    kind: Literal["within", "faster", "times", "plus"]
    bound: float
    of: str = ""
    text: str = ""  # in place of the usual wording
    figure: str = OURS


@dataclass
class Row:
    """Figures are milliseconds or bytes. `peers` says which figures are theirs, and where they ran."""

    op: str
    input: str
    time: str
    place: list[int]
    figures: dict[str, float] = field(default_factory=dict)
    peers: dict[str, str] = field(default_factory=dict)
    floor: str = ""
    note: str = ""
    targets: list[Aim] = field(default_factory=list)
    goals: list[Aim] = field(default_factory=list)

    @staticmethod
    def of(record: dict[str, Any]) -> "Row":
        row = Row(**record)
        row.targets, row.goals = ([Aim(**aim) for aim in record[aims]] for aims in ("targets", "goals"))
        return row


class Log:
    """Each line has a kind, a key and a value, and replaces any earlier line with that kind and key."""

    def __init__(self, file: Path | None) -> None:
        self.file = file
        self.kinds: dict[str, dict[str, Any]] = {"machine": {}, "row": {}, "growth": {}, "remark": {}}
        for line in map(json.loads, file.read_text().splitlines() if file and file.exists() else []):
            self.kinds[line["kind"]][line["key"]] = line["value"]

    def put(self, kind: str, key: str, value: Any) -> None:
        self.kinds[kind][key] = value
        if self.file:
            with self.file.open("a") as lines:
                print(json.dumps({"kind": kind, "key": key, "value": value}, ensure_ascii=False), file=lines)

    def row(self, op: str, name: str, time: str) -> Row | None:
        record = self.kinds["row"].get(f"{op}, {name}, {time}")
        return Row.of(record) if record else None

    def put_row(self, row: Row) -> None:
        self.put("row", f"{row.op}, {row.input}, {row.time}", asdict(row))
