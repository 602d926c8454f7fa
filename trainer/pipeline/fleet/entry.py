"""A home as its operator lists it."""

import hashlib
import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from heatpilot.trainer.sim.house_file import HOUSE_SUFFIXES

LOG_SUFFIXES = (".csv", ".tsv", ".jsonl")

Part = Literal["building", "heat_pump", "tariff", "schedule", "clock", "log"]


@dataclass(frozen=True)
class Entry:
    name: str  # as it was written
    place: str  # the file, or the table's line, that lists it
    file: Path | None = None  # a house file or a log
    cells: dict[Part, dict[str, Any]] = field(default_factory=dict)  # of its row in a table
    problem: str = ""  # that its listing already shows

    @property
    def is_log(self) -> bool:
        return self.file is not None and self.file.suffix.lower() not in HOUSE_SUFFIXES

    @property
    def files(self) -> list[Path]:
        """Its own file, then any weather that completes a log."""
        return [path for path in (self.file, self.part("log").get("weather")) if path]

    def part(self, name: Part) -> dict[str, Any]:
        return self.cells.get(name, {})

    def fingerprint(self, of_job: str) -> str:
        """A hash of the job, its cells and what its files hold, so that those can be moved."""
        cells = json.dumps(self.cells, sort_keys=True, default=lambda path: path.name)
        parts = of_job, cells, self.problem, *map(digest_of, self.files)
        return hashlib.sha256("\n".join(parts).encode()).hexdigest()


def digest_of(path: Path) -> str:
    """A file's SHA-256, or nothing if it cannot be read. Its reader will then say why."""
    try:
        if not path.is_file():
            return ""
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:
        return ""
