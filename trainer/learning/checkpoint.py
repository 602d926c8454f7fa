"""A run's checkpoint: tensors and a JSON record in one safetensors file."""

from pathlib import Path
from typing import NamedTuple, Self

from pydantic import ValidationError
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from heatpilot.shared.actor_file import ActorInfo
from heatpilot.shared.files import write_atomically
from heatpilot.shared.validation import Frozen, UserError
from heatpilot.trainer.evaluation.learning_curve import CurvePoint
from heatpilot.trainer.learning.actor import Actor, under
from heatpilot.trainer.learning.critics import Critics
from heatpilot.trainer.learning.settings import Settings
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
        try:
            with safe_open(path, "pt") as file:
                metadata = file.metadata() or {}
                if metadata["format"] != str(FORMAT):
                    raise UserError(
                        f"{path}: checkpoint format {metadata['format']!r}, but this release reads "
                        f"format {FORMAT}; upgrade heatpilot"
                    )
                tensors = {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118
            checkpoint = cls(Record.model_validate_json(metadata["record"]), tensors)
            Critics(checkpoint.best_actor().actuators).load_state_dict(
                under("sac.critics.", tensors)
            )
        except (SafetensorError, OSError, KeyError, RuntimeError, ValidationError):
            raise UserError(f"{path}: damaged, or not a heatpilot checkpoint") from None
        return checkpoint

    def save(self, run: Path) -> None:
        tensors = {name: t.detach().contiguous().clone() for name, t in self.tensors.items()}
        metadata = {"format": str(FORMAT), "record": self.record.model_dump_json()}
        write_atomically(run / CHECKPOINT_NAME, save(tensors, metadata))

    def best_actor(self) -> Actor:
        return Actor.from_weights(under("best.", self.tensors))
