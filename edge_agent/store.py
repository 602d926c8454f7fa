"""The agent's files. A disk that fails is reported, and never stops the heating."""

import logging
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TypeVar

from pydantic import TypeAdapter

from heatpilot.edge_agent.settings import Settings
from heatpilot.edge_agent.state import State, StoredState
from heatpilot.shared.actor_file import ActorInfo
from heatpilot.shared.files import write_atomically
from heatpilot.shared.telemetry import LogRow

LOG_FILE_BYTES = 10_000_000
_SYNC_EVERY_S = 6 * 3600

log = logging.getLogger(__name__)
ShapeT = TypeVar("ShapeT")
_STATE: TypeAdapter[State] = TypeAdapter(StoredState)


class Store:
    """State is kept twice: overwritten in place at each step, and synced only when it matters.

    The first copy costs the SD card one page and outlives a kill. If a power cut tears it, the
    second still holds the owner's choices and the write budget.
    """

    def __init__(self, settings: Settings) -> None:
        self.folder = settings.state_dir
        self.path = settings.state_path
        self.problem: str | None = None
        self._synced = State()
        self._synced_s = -float("inf")
        with self._reporting():
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)

    def load(self) -> State:
        copies = [self.read(name, _STATE) for name in ("state.json", "recent.json")]
        self._synced = copies[0] or State()
        return max(filter(None, reversed(copies)), key=lambda s: s.decisions, default=State())

    def save(self, state: State, *, sync: bool = False) -> None:
        content = _STATE.dump_json(state)
        sync |= state.owner.choices != self._synced.owner.choices
        with self._reporting():
            recent = os.open(self.path("recent.json"), os.O_WRONLY | os.O_CREAT, 0o600)
            with os.fdopen(recent, "wb") as file:
                file.write(content)
                file.truncate()
            if sync or time.monotonic() - self._synced_s > _SYNC_EVERY_S:
                write_atomically(self.path("state.json"), content)
                self._synced, self._synced_s = state, time.monotonic()
            self.problem = None

    def load_info(self) -> ActorInfo | None:
        """The last good actor's limits and schedule, for a start at which its file is bad."""
        return self.read("house.json", TypeAdapter(ActorInfo))

    def save_info(self, info: ActorInfo) -> None:
        if info != self.load_info():
            self.write("house.json", info.model_dump_json().encode())

    def write(self, name: str, content: bytes) -> None:
        with self._reporting():
            write_atomically(self.path(name), content)

    def record(self, row: LogRow) -> None:
        path = self.path("log.jsonl")
        with self._reporting(), path.open("ab+") as file:
            size = file.tell()
            is_torn = size and os.pread(file.fileno(), 1, size - 1) != b"\n"
            start = b"\n" if is_torn else b""
            file.write(start + row.model_dump_json().encode() + b"\n")
            if size > LOG_FILE_BYTES:
                path.replace(self.path("log.1.jsonl"))

    def read(self, name: str, shape: TypeAdapter[ShapeT]) -> ShapeT | None:
        path = self.path(name)
        try:
            return shape.validate_json(path.read_bytes())
        except OSError:
            return None
        except ValueError:
            log.warning("%s is damaged or from a later release; it is kept as .unread", path)
            with self._reporting():
                path.replace(self.path(f"{name}.unread"))
            return None

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            self.problem = f"cannot write in {self.folder}: {error.strerror}; check state_dir"
