"""A run's checkpoint, and the source of a transfer: a run, a shipped model or a lone actor file."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple, Self

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from heatpilot.models import BY_NAME, STARTER_DIR, WET_ACTOR
from heatpilot.shared.actor_file import ACTOR_NAME, ActorFile, ActorInfo
from heatpilot.shared.validation import Frozen, UserError, validate
from heatpilot.trainer.algorithms.critics import Critics
from heatpilot.trainer.algorithms.settings import TrainingSettings
from heatpilot.trainer.evaluation.metrics import CurvePoint
from heatpilot.trainer.policy.base import Policy, under
from heatpilot.trainer.policy.export import weights_in, with_spec
from heatpilot.trainer.policy.networks import load_policy
from heatpilot.trainer.sim.house import House
from heatpilot.trainer.tasks.transfer import Source

FORMAT = 2
CHECKPOINT_NAME = "checkpoint.safetensors"
# A run that replaces another keeps its checkpoint here, so the other stays whole until the end.
NEXT_CHECKPOINT_NAME = "checkpoint.next.safetensors"

_RENAMED_IN_FORMAT_2 = {
    "episodes.is_told": "episodes.context_given",
    "episodes.mishaps": "episodes.randomization",
    "episodes.state": "plant.x",
    **{f"episodes.{n}": f"plant.{n}" for n in ("applied", "step_ago_c", "steps_since_switch")},
    **{f"episodes.{n}": f"memory.{n}" for n in ("means", "age_steps", "evidence", "owed")},
}


class RunRecord(Frozen):
    """What the run was asked to do, and how far it has come."""

    settings: TrainingSettings
    regime: str | None
    fingerprint: str  # of the house, the weather, the prices and the source
    info: ActorInfo  # its spec names the network of the tensors
    update: int = 0
    seconds: float = 0.0
    curve: tuple[CurvePoint, ...] = ()


class Checkpoint(NamedTuple):
    record: RunRecord
    tensors: dict[str, Tensor]
    best: Policy

    @classmethod
    def load(cls, run: Path, name: str = CHECKPOINT_NAME) -> Self:
        if not (path := run / name).is_file():
            raise UserError(f"{run}: not a run: it holds no {CHECKPOINT_NAME}")
        with reading_tensors(path, FORMAT, "checkpoint") as (tensors, texts):
            record = RunRecord.model_validate_json(texts["record"])
            best = load_policy(record.info, under("best.", tensors), path)
            with torch.random.fork_rng(devices=[]):
                critics = Critics(tensors["sac.critics.weights.0"].size(-2))
            critics.load_state_dict(under("sac.critics.", tensors))
            return cls(record, _from_format_1(tensors) if texts["format"] == "1" else tensors, best)

    @classmethod
    def load_latest(cls, run: Path) -> Self:
        """The checkpoint of a stopped run that was to replace the folder's, or else its own."""
        is_replacing = (run / NEXT_CHECKPOINT_NAME).exists()
        return cls.load(run, NEXT_CHECKPOINT_NAME if is_replacing else CHECKPOINT_NAME)

    def content(self) -> bytes:
        record = self.record.model_copy(update={"info": with_spec(self.record.info, self.best)})
        return tensor_file(FORMAT, self.tensors, record=record.model_dump_json())


def _from_format_1(tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    """Format 1 kept an unfinished run's plant and memory among its episodes."""
    tensors = {_RENAMED_IN_FORMAT_2.get(name, name): tensor for name, tensor in tensors.items()}
    if "plant.x" in tensors:
        tensors["plant.limited"] = tensors["plant.applied"]
        tensors["plant.step_ago_c"] = tensors["plant.step_ago_c"][:, 0]
        tensors["plant.steps_since_switch"] = tensors["plant.steps_since_switch"][:, None]
    return tensors


def choose_source(given: Path | None, house: House | None = None) -> Source:
    """The starter that suits the house, unless another is given. It beats narrower sources."""
    if given is None:
        return read_source(WET_ACTOR.parent if house and house.wet else STARTER_DIR)
    if str(given) in BY_NAME and not given.exists():
        return read_source(BY_NAME[str(given)].parent)
    return read_source(given)


def read_source(path: Path) -> Source:
    """The source at a path. Its critics come from the checkpoint beside the actor, if any."""
    if not path.exists():
        raise UserError(f"{path}: no such run or actor file")
    folder, actor_path = (path, path / ACTOR_NAME) if path.is_dir() else (path.parent, path)
    has_checkpoint = actor_path.name == ACTOR_NAME and (folder / CHECKPOINT_NAME).exists()
    if actor_path.exists():
        file = ActorFile.load(actor_path)
        actor, info = _actor_in(file, actor_path), file.info
        tensors = Checkpoint.load(folder).tensors if has_checkpoint else {}
    else:
        checkpoint = Checkpoint.load(folder)
        actor, info, tensors = checkpoint.best, checkpoint.record.info, checkpoint.tensors
    house = validate(House, info.house, path) if info.house else None
    name = path.resolve().name if path.is_dir() else path.name
    return Source(name, actor, under("sac.critics.", tensors), house)


def _actor_in(file: ActorFile, path: Path) -> Policy:
    if file.actuators != 1:
        raise UserError(
            f"{path}: the source drives {file.actuators} actuators, but the house has 1"
        )
    return load_policy(file.info, weights_in(path.read_bytes()), path)


def tensor_file(version: int, tensors: Mapping[str, Tensor], **texts: str) -> bytes:
    # The library refuses tensors that share their memory.
    copies = {name: tensor.detach().contiguous().clone() for name, tensor in tensors.items()}
    return save(copies, {"format": str(version), **texts})


@contextmanager
def reading_tensors(
    path: Path, version: int, kind: str
) -> Iterator[tuple[dict[str, Tensor], dict[str, str]]]:
    """Reads a file of any format up to `version`. If the block finds it unfit, it is damaged."""
    try:
        with safe_open(path, "pt") as file:
            texts = file.metadata() or {}
            if texts["format"] not in map(str, range(1, version + 1)):
                raise UserError(
                    f"{path}: {kind} format {texts['format']!r}, but this release reads "
                    f"format {version}; upgrade heatpilot"
                )
            tensors = {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118
        yield tensors, texts
    except (SafetensorError, OSError, KeyError, RuntimeError, TypeError, ValueError):
        raise UserError(f"{path}: damaged, or not a heatpilot {kind}") from None
