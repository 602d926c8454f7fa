"""The agent's settings and state folder, as `heatpilot learn` reads and writes them."""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock, Timeout

from heatpilot.shared.actor_file import ActorFile
from heatpilot.shared.files import write_atomically
from heatpilot.shared.learning import SETUP_MODULE, USER_ERROR, LearnerSetup
from heatpilot.shared.validation import UserError
from heatpilot.shared.wet_spec import is_wet
from heatpilot.trainer.data.logs.agent_log import read_agent_log
from heatpilot.trainer.data.logs.house_log import HouseLog
from heatpilot.trainer.evaluation.succession import Succession
from heatpilot.trainer.pipeline.checkpoint import read_source
from heatpilot.trainer.tasks.transfer import Source

LEARNED, LEARNED_BEFORE, PROPOSED = "learned.onnx", "learned-before.onnx", "proposed.onnx"


class InCharge(NamedTuple):
    file: ActorFile
    source: Source
    learned: bytes | None  # its content, if it is one that `learn` left


class Candidate(NamedTuple):
    content: bytes
    verdict: Succession


def read_setup(config: Path | None) -> LearnerSetup:
    """The agent reads its own settings, in a process, as the trainer may not import it."""
    command = [sys.executable, "-P", "-m", SETUP_MODULE, *([str(config)] if config else [])]
    done = subprocess.run(command, stdout=subprocess.PIPE)
    if done.returncode == USER_ERROR:
        raise UserError(done.stdout.decode())
    done.check_returncode()
    return LearnerSetup.model_validate_json(done.stdout)


@contextmanager
def claim(setup: LearnerSetup) -> Iterator[None]:
    """Keeps a second round out. A kill lets go of the lock."""
    try:
        lock = FileLock(setup.path("learn.lock")).acquire(blocking=False)
    except Timeout:
        raise UserError(f"{setup.log.parent}: another round is running; let it end") from None
    with lock:
        yield


def agents_log(setup: LearnerSetup) -> HouseLog | None:
    """All of its files, the rotated ones first."""
    pattern = setup.path("log*.jsonl").name
    paths = sorted(setup.log.parent.glob(pattern), key=lambda path: path == setup.log)
    if not any(path.stat().st_size for path in paths):
        return None
    lines = chain.from_iterable(path.read_text("utf-8", "replace").splitlines() for path in paths)
    return read_agent_log(setup.log, lines, needs_heat=not setup.is_wet)


def actor_in_charge(setup: LearnerSetup) -> InCharge:
    """As the agent chooses it. A learned one borrows the critics of the one that it came from."""
    starter = read_source(setup.starter)
    for name in (LEARNED, LEARNED_BEFORE) if setup.takes_learned_actor else ():
        try:
            source, content = read_source(path := setup.path(name)), path.read_bytes()
        except UserError:
            continue
        if is_wet((file := ActorFile(content, path)).spec) == setup.is_wet:
            return InCharge(file, source._replace(critics=starter.critics), content)
    file = ActorFile.load(setup.starter)
    if is_wet(file.spec) != setup.is_wet:
        raise UserError(
            f"{setup.starter}: was made for other levers than [output] and [hot_water] name; "
            "remove `actor` from the settings, and the agent learns its own"
        )
    return InCharge(file, starter, None)


def put_in_charge(setup: LearnerSetup, content: bytes, before: InCharge) -> Path:
    """Each step leaves a working actor, and the last keeps one to roll back to."""
    if not setup.takes_learned_actor:
        write_atomically(setup.path(PROPOSED), content)
        return setup.path(PROPOSED)
    if before.learned:
        write_atomically(setup.path(LEARNED_BEFORE), before.learned)
    else:
        setup.path(LEARNED_BEFORE).unlink(missing_ok=True)
    write_atomically(setup.path(LEARNED), content)
    return setup.path(LEARNED)
