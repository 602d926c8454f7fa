"""Which house an actor is run on, and the guard's settings there."""

from pathlib import Path

from heatpilot.shared.actor_file import ActorFile, ActorInfo
from heatpilot.shared.validation import validate
from heatpilot.trainer.plants.house import House
from heatpilot.trainer.plants.house_file import EXAMPLE_HOUSE, read_house


def house_for(actor: ActorFile, building: Path | None) -> House:
    """The building if one is given, else the actor's own house, else the example."""
    if building is None and actor.info.house is not None:
        return validate(House, actor.info.house, "the house in the actor's metadata")
    return read_house(building or EXAMPLE_HOUSE)


def guard_settings(actor: ActorFile, house: House) -> ActorInfo:
    """What an owner of `house` would configure: its pump's limits, its schedule and its clock."""
    of_house = {
        "limits": house.heat_pump.guard_limits(),
        "schedule": house.schedule,
        "timezone": house.timezone or actor.info.timezone,
    }
    return actor.info.model_copy(update=of_house)
