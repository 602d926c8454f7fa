"""Reads the source of a transfer: a run, a shipped model, or a lone actor file."""

from pathlib import Path

from heatpilot.models import BY_NAME, STARTER_DIR
from heatpilot.shared.actor_file import ACTOR_NAME, ActorFile
from heatpilot.shared.validation import UserError, validate
from heatpilot.trainer.learning.actor import Actor
from heatpilot.trainer.learning.checkpoint import CHECKPOINT_NAME, Checkpoint
from heatpilot.trainer.learning.distance import distance, time_constants_h
from heatpilot.trainer.learning.export import weights_in
from heatpilot.trainer.learning.tensor_file import under
from heatpilot.trainer.learning.transfer import Source
from heatpilot.trainer.plants.generated_homes import generate_homes
from heatpilot.trainer.plants.house import House

_POPULATION = 200


def choose_source(given: Path | None) -> Source:
    """The starter, unless another is given. It beats a choice among narrower sources."""
    if given is None:
        return read_source(STARTER_DIR)
    if str(given) in BY_NAME and not given.exists():
        return read_source(BY_NAME[str(given)].parent)
    return read_source(given)


def describe_choice(source: Source, house: House) -> str:
    envelope_h = time_constants_h(house)[0]
    if source.house is None:
        school = "homes of every kind" if source.actor.estimator else "one plant"
        return (
            f"Starting from {source.name}, which was trained on {school}. This house's slowest "
            f"time constant is {envelope_h:.0f} h."
        )
    apart = distance(source.house, house, [home.house for home in generate_homes(0, _POPULATION)])
    return (
        f"Starting from {source.name}, at a distance of {apart:.2f}: its house's slowest time "
        f"constant is {time_constants_h(source.house)[0]:.0f} h, and this one's {envelope_h:.0f} h."
    )


def read_source(path: Path) -> Source:
    """Critics come from the checkpoint beside the actor. Without one they start anew."""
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
        actor, info, tensors = checkpoint.best_actor(), checkpoint.record.info, checkpoint.tensors
    house = validate(House, info.house, path) if info.house else None
    name = path.resolve().name if path.is_dir() else path.name
    return Source(name, actor, under("sac.critics.", tensors), house)


def _actor_in(file: ActorFile, path: Path) -> Actor:
    if file.actuators != 1:
        raise UserError(
            f"{path}: the source drives {file.actuators} actuators, but the house has 1"
        )
    try:
        return Actor.from_weights(weights_in(path.read_bytes()))
    except (KeyError, RuntimeError):
        raise UserError(
            f"{path}: its network is not one that heatpilot can train further"
        ) from None
