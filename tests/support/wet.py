"""Wet homes and short stretches of weather for tests."""

import tomllib
from datetime import datetime
from functools import cache
from zoneinfo import ZoneInfo

import numpy as np

from heatpilot.shared.spec import Signals
from heatpilot.trainer.data.sources import generated_season
from heatpilot.trainer.evaluation.wet.runs import WetBench
from heatpilot.trainer.sim.house_file import EXAMPLE_WET_HOME, OwnersFile
from heatpilot.trainer.sim.wet.scenarios import Outside


def wet_tables(**changes):
    """The example's tables, each updated by its change. None removes a table."""
    tables = tomllib.loads(EXAMPLE_WET_HOME.read_text())
    for name, change in changes.items():
        tables[name] = None if change is None else tables.get(name, {}) | change
    return {name: table for name, table in tables.items() if table is not None}


def wet_house(**changes):
    return OwnersFile.model_validate(wet_tables(**changes)).house("home")


RADIATORS = {"building": {"emitter": "radiators"}, "heating": {"design_flow_c": 48}}


@cache
def weather(days, month=1):
    return generated_season(
        3, datetime(2026, month, 5, tzinfo=ZoneInfo("Europe/Berlin")), days + 1, "Europe/Berlin"
    )


def bench_of(*houses, days=4, month=1):
    return WetBench.of(
        [house.wet_home() for house in houses], Outside.of([weather(days, month)]), 0
    )


class Fixed:
    """Holds each lever at a value, one for all homes or one each. NaN leaves the pump alone."""

    def __init__(self, heating=np.nan, tank=np.nan):
        self._action = Signals(heating=np.array(heating), tank=np.array(tank))

    def reset(self, batch):
        return None

    def act(self, obs, carry):
        return self._action.map(lambda value: value + np.zeros_like(obs.indoor_c)), None
