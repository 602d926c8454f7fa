"""A fleet's folder, with one inside it for each home. Only a released home has an actor.onnx."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, NamedTuple

from heatpilot.shared.actor_file import ACTOR_NAME, MAX_ACTOR_BYTES
from heatpilot.shared.validation import UserError, read_bytes
from heatpilot.trainer.pipeline.fleet.entry import Entry
from heatpilot.trainer.pipeline.run_folder import METRICS_NAME, REPORT_NAME, RunFolder, metrics_json

CSV_NAME, LOAD_CSV_NAME = "fleet.csv", "load.csv"
LOAD_NAME, WITHHELD_NAME = "load.safetensors", "withheld.onnx"

# A released actor that was redone, with no better result. It is kept, but not rolled out.
SUPERSEDED_NAME = "superseded.onnx"

_FORMAT = 1
_HOUSE_NAME, _MARK_NAME = "derived-house.toml", ".fleet"
_ACTOR_NAMES = {"released": ACTOR_NAME, "withheld": WITHHELD_NAME}


Status = Literal["released", "withheld", "failed"]


class HomeResult(NamedTuple):
    """What became of a home."""

    status: Status
    reason: str  # why it is not released
    metrics: Mapping[str, Any] = {}
    actor: bytes | None = None
    load: bytes | None = None
    house_text: str | None = None
    caveats: tuple[str, ...] = ()


def require_own_folder(out: Path) -> None:
    """Refuses files that the fleet would replace, unless a fleet wrote them."""
    for name in ACTOR_NAME, REPORT_NAME, CSV_NAME, LOAD_CSV_NAME:
        if (out / name).exists() and not (out / _MARK_NAME).exists():
            raise UserError(f"{out}: holds a {name} that no fleet wrote; choose another `out=`")
    RunFolder(out).write({_MARK_NAME: b""})


def read_record(home: Path) -> dict[str, Any]:
    """A home's metrics.json, or nothing if there is none that a fleet wrote."""
    try:
        record = json.loads((home / METRICS_NAME).read_bytes())
    except (OSError, ValueError):
        return {}
    if not isinstance(record, dict) or "fingerprint" not in record:
        return {}
    if record.get("format") != _FORMAT:
        raise UserError(
            f"{home / METRICS_NAME}: this release reads format {_FORMAT}; upgrade heatpilot"
        )
    return record


def holds_actor(home: Path) -> bool:
    return any((home / name).exists() for name in _ACTOR_NAMES.values())


def write_outcome(home: Path, entry: Entry, fingerprint: str, outcome: HomeResult) -> None:
    """Stores what became of a home, in place of what its folder held."""
    record = {
        "format": _FORMAT,
        "name": entry.name,
        "status": outcome.status,
        "reason": outcome.reason,
        "caveats": outcome.caveats,
        "fingerprint": fingerprint,
        **outcome.metrics,
    }
    files = {
        _HOUSE_NAME: outcome.house_text and outcome.house_text.encode(),
        LOAD_NAME: outcome.load,
        METRICS_NAME: metrics_json(record),
    }
    # A kill between two renames must not leave an old actor beside the new fingerprint.
    actor = {_ACTOR_NAMES.get(outcome.status, ACTOR_NAME): outcome.actor}
    files = actor | files if holds_actor(home) else files | actor
    if outcome.status != "released" and (home / ACTOR_NAME).is_file():
        files[SUPERSEDED_NAME] = read_bytes(home / ACTOR_NAME, MAX_ACTOR_BYTES)
    given = {name: content for name, content in files.items() if content}
    RunFolder(home).write(given, obsolete=[*_ACTOR_NAMES.values(), LOAD_NAME])
