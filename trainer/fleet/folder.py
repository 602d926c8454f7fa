"""A fleet's folder, with one inside it for each home. Only a released home has an actor.onnx."""

import json
from pathlib import Path
from typing import Any

from heatpilot.shared.actor_file import ACTOR_NAME
from heatpilot.shared.files import write_atomically
from heatpilot.shared.validation import UserError
from heatpilot.trainer.fleet.entry import Entry
from heatpilot.trainer.fleet.outcome import Outcome
from heatpilot.trainer.out_folder import METRICS_NAME, REPORT_NAME, metrics_json

CSV_NAME, LOAD_CSV_NAME = "fleet.csv", "load.csv"
LOAD_NAME, WITHHELD_NAME = "load.safetensors", "withheld.onnx"

_FORMAT = 1
_HOUSE_NAME, _MARK_NAME = "derived-house.toml", ".fleet"
_ACTOR_NAMES = {"released": ACTOR_NAME, "withheld": WITHHELD_NAME}


def require_own_folder(out: Path) -> None:
    """Refuses files that the fleet would replace, unless a fleet wrote them."""
    for name in ACTOR_NAME, REPORT_NAME, CSV_NAME, LOAD_CSV_NAME:
        if (out / name).exists() and not (out / _MARK_NAME).exists():
            raise UserError(f"{out}: holds a {name} that no fleet wrote; choose another --out")
    (out / _MARK_NAME).touch()


def read_record(home: Path) -> dict[str, Any]:
    """Its metrics.json, or nothing if there is none that a fleet wrote."""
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


def write_outcome(home: Path, entry: Entry, fingerprint: str, outcome: Outcome) -> None:
    """The actor goes first and comes last, so whatever stands beside one belongs to it."""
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
        _ACTOR_NAMES.get(outcome.status, ACTOR_NAME): outcome.actor,
    }
    home.mkdir(exist_ok=True)
    for name in *_ACTOR_NAMES.values(), LOAD_NAME:
        (home / name).unlink(missing_ok=True)
    for name, content in files.items():
        if content:
            write_atomically(home / name, content)
