"""A small house, data and settings, for tests that train."""

from dataclasses import replace
from functools import cache

from heatpilot.trainer.algorithms.settings import choose_settings
from heatpilot.trainer.data.sources import load_split
from heatpilot.trainer.sim.heat_pump import HeatPump
from heatpilot.trainer.sim.house_file import EXAMPLE_HOUSE, read_house

TINY = {"updates": 6, "validations": 2, "episodes": 8, "steps": 16, "practice_weeks": 8}


@cache
def spot_house():
    """The example house with an ideal heater and bare spot prices, where control matters most."""
    house = read_house(EXAMPLE_HOUSE)
    pump = HeatPump(capacity_kw=14, cop=1)
    return house.model_copy(update={"heat_pump": pump, "tariff": type(house.tariff)()})


@cache
def short_split(days=2):
    """Two winter weeks for each use, cut to their first `days`."""
    split = load_split(None, None, "Europe/Berlin")
    validation, test = (
        tuple(week.cut(0, (days + 1) * 96) for week in weeks[1:3])
        for weeks in (split.validation, split.test)
    )
    return replace(split, validation=validation, test=test)


def tiny(**changes):
    return choose_settings(TINY | changes, "test")


def write_tiny_config(path, **changes):
    path.write_text("".join(f"{name} = {value!r}\n" for name, value in (TINY | changes).items()))
    return path
