"""A run's checkpoint: tensors and a JSON record in one safetensors file."""

from pathlib import Path
from typing import NamedTuple, Self

from torch import Tensor

from heatpilot.shared.actor_file import ActorInfo
from heatpilot.shared.validation import Frozen, UserError
from heatpilot.trainer.evaluation.learning_curve import CurvePoint
from heatpilot.trainer.learning.actor import Actor
from heatpilot.trainer.learning.critics import Critics
from heatpilot.trainer.learning.settings import Settings
from heatpilot.trainer.learning.tensor_file import reading_tensors, under, write_tensors
from heatpilot.trainer.learning.transfer import Regime

FORMAT = 1
CHECKPOINT_NAME = "checkpoint.safetensors"


class Record(Frozen):
    """What the run was asked to do, and how far it has come."""

    settings: Settings
    regime: Regime | None
    fingerprint: str  # of the house, the weather, the prices and the source
    info: ActorInfo
    update: int = 0
    seconds: float = 0.0
    curve: tuple[CurvePoint, ...] = ()


class Checkpoint(NamedTuple):
    record: Record
    tensors: dict[str, Tensor]

    @classmethod
    def load(cls, run: Path) -> Self:
        path = run / CHECKPOINT_NAME
        if not path.is_file():
            raise UserError(f"{run}: not a run: it holds no {CHECKPOINT_NAME}")
        with reading_tensors(path, FORMAT, "checkpoint") as (tensors, texts):
            checkpoint = cls(Record.model_validate_json(texts["record"]), tensors)
            critics = Critics(checkpoint.best_actor().actuators)
            critics.load_state_dict(under("sac.critics.", tensors))
        return checkpoint

    def save(self, run: Path) -> None:
        record = self.record.model_dump_json()
        write_tensors(run / CHECKPOINT_NAME, FORMAT, self.tensors, record=record)

    def best_actor(self) -> Actor:
        return Actor.from_weights(under("best.", self.tensors))
