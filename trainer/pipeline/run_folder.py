"""The folder that `train`, `transfer`, `continual` and `fleet` write to."""

import json
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple, Self

from filelock import FileLock, Timeout

from heatpilot.models import BY_NAME
from heatpilot.shared.actor_file import ACTOR_NAME
from heatpilot.shared.files import write_together
from heatpilot.shared.validation import UserError

METRICS_NAME, REPORT_NAME = "metrics.json", "report.html"


class RunFolder(NamedTuple):
    """A folder in which nothing is lost before all that takes its place is on disk."""

    path: Path

    @classmethod
    @contextmanager
    def claim(cls, path: Path | str) -> Iterator[Self]:
        """Makes the folder, and keeps a second run out of it."""
        path = Path(path)
        try:
            path.mkdir(parents=True, exist_ok=True)
            lock = FileLock(path / ".lock").acquire(blocking=False)
        except Timeout:
            raise UserError(f"{path}: another run is writing here; choose another `out=`") from None
        except OSError as error:
            raise UserError(f"{path}: cannot be the run's folder: {error.strerror}") from None
        with lock:
            yield cls(path)

    def files(self, *patterns: str) -> list[str]:
        """The names of those that it holds."""
        found = (path for pattern in patterns for path in self.path.glob(pattern))
        return [path.relative_to(self.path).as_posix() for path in found]

    def earlier_run(self, *patterns: str, may_replace: bool, can_resume: bool = False) -> list[str]:
        """The files of a run that is already here, which is refused unless it may be replaced."""
        if (earlier := self.files(*patterns)) and not may_replace:
            resume = "go on with `resume=`, " if can_resume else ""
            raise UserError(
                f"{self.path}: already holds a run; choose another `out=`, {resume}or replace it "
                "with `overwrite=`"
            )
        return earlier

    def write(self, files: Mapping[str, bytes], obsolete: Iterable[str] = ()) -> None:
        """Writes all the files or none, and then removes those obsolete that are not among them."""
        try:
            for name in files:
                (self.path / name).parent.mkdir(exist_ok=True)
            write_together({self.path / name: content for name, content in files.items()})
            for name in obsolete:
                if name not in files:
                    (self.path / name).unlink(missing_ok=True)
        except OSError as error:
            raise UserError(
                f"{error.filename}: cannot be written: {error.strerror}; what was there is kept. "
                "Mend that, and repeat the command"
            ) from None


def metrics_json(metrics: Mapping[str, object]) -> bytes:
    return json.dumps(metrics, indent=2).encode() + b"\n"


def find_actor(given: Path) -> Path:
    """The actor file that a user means: by its path, its folder, or a shipped model's name."""
    if not given.is_dir():
        return given if given.exists() else BY_NAME.get(str(given), given)
    if not (given / ACTOR_NAME).exists() and (within := sorted(given.glob(f"*/{ACTOR_NAME}"))):
        raise UserError(
            f"{given}: has an actor in each of its folders; name one: {within[-1].parent}"
        )
    return given / ACTOR_NAME
