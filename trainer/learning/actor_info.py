"""What an actor's file says of its making, and of its house."""

from importlib.metadata import version

from heatpilot.shared.actor_file import ActorInfo
from heatpilot.shared.thermostat import Thermostat
from heatpilot.trainer.data.season import Split
from heatpilot.trainer.learning.settings import Settings
from heatpilot.trainer.learning.transfer import Transfer
from heatpilot.trainer.plants.house import HEAT, House
from heatpilot.trainer.plants.simulation import Conditions


def origin_of(settings: Settings, transfer: Transfer | None, data: str, *details: str) -> str:
    how = f"{transfer.regime} transfer from {transfer.source.name}" if transfer else "training"
    facts = how, *details, f"{settings.mode} mode", f"seed {settings.seed}", f"on {data}"
    return f"heatpilot {version('heatpilot')}: {', '.join(facts)}"


def info_of_training(
    settings: Settings, transfer: Transfer | None, split: Split, practised: Conditions
) -> ActorInfo:
    return ActorInfo(
        origin=origin_of(settings, transfer, split.description),
        trained_on={
            name: (round(float(series.min()), 1), round(float(series.max()), 1))
            for name, series in practised._asdict().items()
            if name not in ("price", "hour_of_week")
        },
    )


def with_house(info: ActorInfo, house: House, thermostat: Thermostat) -> ActorInfo:
    full_lift_k = house.dynamics.steady_gains()[HEAT] * house.heat_pump.freezing_capacity_kw
    of_house = {
        "house": house.model_dump(mode="json"),
        "limits": house.heat_pump.guard_limits(),
        "schedule": house.schedule,
        "timezone": house.timezone,
        "thermostat": thermostat,
        "modulation_per_k": float(1 / full_lift_k),
    }
    return info.model_copy(update=of_house)
