"""The ways in which a user may name an actor."""

from pathlib import Path

from heatpilot.models import BY_NAME
from heatpilot.shared.actor_file import ACTOR_NAME
from heatpilot.shared.validation import UserError


def find_actor(given: Path) -> Path:
    """A file, the folder that holds one, or a shipped model's name."""
    if not given.is_dir():
        return given if given.exists() else BY_NAME.get(str(given), given)
    if not (given / ACTOR_NAME).exists() and (within := sorted(given.glob(f"*/{ACTOR_NAME}"))):
        raise UserError(
            f"{given}: has an actor in each of its folders; name one: {within[-1].parent}"
        )
    return given / ACTOR_NAME
