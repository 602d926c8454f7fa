"""The actors that an operator has sent, and the record of which are kept, on disk."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Literal

from pydantic import TypeAdapter

from heatpilot.edge_agent.store import Store
from heatpilot.shared.files import write_atomically
from heatpilot.shared.orders import Outcome, ShortId
from heatpilot.shared.validation import Frozen

_RECORD = "rollout.json"


class UpdateRecord(Frozen):
    format: Literal[1] = 1
    operator_key: str
    sequence: int = 0
    accepted: str = ""  # the last order that was followed, as it was sent
    outcome: Outcome = "none"
    reason: str = ""
    kept: tuple[ShortId, ...] = ()  # the one in charge, then the one before


class ActorStore:
    def __init__(self, store: Store) -> None:
        self._store = store

    def path(self, actor_id: str) -> Path:
        return self._store.path(f"actor-{actor_id}.onnx")

    def load(self, operator_key: str) -> UpdateRecord:
        """What another key signed does not count: that key may have been stolen."""
        record = self._store.read(_RECORD, TypeAdapter(UpdateRecord))
        if record and record.operator_key == operator_key:
            return record
        return UpdateRecord(operator_key=operator_key)

    def add(self, actor_id: str, actor: bytes) -> None:
        self._write_for_good(self.path(actor_id), actor)

    def save(self, record: UpdateRecord) -> None:
        self._write_for_good(self._store.path(_RECORD), record.model_dump_json().encode())
        self.prune(record)

    def prune(self, record: UpdateRecord) -> None:
        """Deletes the actors that it does not name."""
        kept = set(map(self.path, record.kept))
        with suppress(OSError):
            for path in set(self._store.folder.glob(self.path("*").name)) - kept:
                path.unlink()

    def _write_for_good(self, path: Path, content: bytes) -> None:
        write_atomically(path, content)
        # Without this, a power cut could undo the renaming after the operator has been told.
        folder = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)
