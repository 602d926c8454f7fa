"""Each check can fail."""

from datetime import timedelta

import numpy as np
import pytest

from heatpilot.trainer.hil.checks import judge
from heatpilot.trainer.hil.play import Exchange, Played
from heatpilot.trainer.hil.scenario import Fault, Scenario
from heatpilot.trainer.plants.house_file import EXAMPLE_HOUSE, read_house
from heatpilot.trainer.plants.simulation import Trajectory
from tests.support.site import MONDAY_NOON

HOUSE = read_house(EXAMPLE_HOUSE)
RAMPED = HOUSE.model_copy(
    update={"heat_pump": HOUSE.heat_pump.model_copy(update={"max_ramp_per_step": 0.5})}
)
CAP = Fault(kind="cap", value=0.3, at_hours=1, hours=1)


def failed(commands=(0.5,) * 30, cause="actor", indoor_c=20.0, faults=(), writes=0, repeats=1):
    exchanges = [
        Exchange(
            MONDAY_NOON + timedelta(minutes=15 * step),
            faults,
            {"modulation": value, "cause": cause},
            (value,) * repeats,
            writes,
            0,
        )
        for step, value in enumerate(commands)
    ]
    run = Trajectory(*np.full((7, 1, len(commands)), 20.0))
    run.indoor_c[0, -1] = indoor_c
    played = Played(RAMPED, Scenario(output="power_cap"), run, exchanges, None, 1, False)
    return [check.name for check in judge(played) if not check.passed]


@pytest.mark.parametrize(
    ("flaw", "names"),
    [
        ({}, []),
        ({"commands": (0, 0.5, 0.5, 0)}, []),
        ({"commands": (0, 0.5, 0)}, ["limits"]),
        ({"commands": (0.1,)}, ["limits"]),
        ({"commands": (1.1,)}, ["limits"]),
        ({"commands": (0.2, 0.9)}, ["limits"]),
        ({"faults": (CAP,)}, ["limits"]),
        ({"repeats": 2}, ["no stale command"]),
        ({"cause": "no_room"}, ["recovers"]),
        ({"indoor_c": 18.4}, ["warm"]),
        ({"writes": 1}, ["write budget"]),
    ],
)
def test_a_flaw_fails_its_own_check(flaw, names):
    assert failed(**flaw) == names
