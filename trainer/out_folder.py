"""The folder that a command writes to."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from heatpilot.shared.files import write_atomically
from heatpilot.shared.validation import UserError

METRICS_NAME, REPORT_NAME = "metrics.json", "report.html"


@contextmanager
def claim_folder(out: Path) -> Iterator[None]:
    """Makes the folder, and keeps a second run out of it."""
    try:
        out.mkdir(parents=True, exist_ok=True)
        lock = FileLock(out / ".lock").acquire(blocking=False)
    except Timeout:
        raise UserError(f"{out}: another run is writing here; choose another --out") from None
    except OSError as error:
        raise UserError(f"{out}: cannot be the run's folder: {error.strerror}") from None
    with lock:
        yield


def metrics_json(metrics: Mapping[str, object]) -> bytes:
    return json.dumps(metrics, indent=2).encode() + b"\n"


def write_metrics(folder: Path, metrics: Mapping[str, object]) -> None:
    write_atomically(folder / METRICS_NAME, metrics_json(metrics))
