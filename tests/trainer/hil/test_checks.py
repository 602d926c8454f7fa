"""Each check can fail."""

from datetime import timedelta
from types import SimpleNamespace

import numpy as np
import pytest

from heatpilot.shared.guard import PumpLimits
from heatpilot.trainer.hil.checks import judge
from heatpilot.trainer.hil.play import Exchange, Played
from heatpilot.trainer.hil.scenario import Fault, Scenario
from heatpilot.trainer.sim.conditions import Trajectory
from tests.support.site import MONDAY_NOON

LIMITS = PumpLimits(min_modulation=0.2, max_ramp_per_step=0.5, min_on_minutes=30)
ALL_DAY = {"at_hours": 0.25, "hours": 24}
CAP, SILENT = Fault(kind="cap", value=0.3, **ALL_DAY), Fault(kind="silent", **ALL_DAY)
KILLED = Fault(kind="agent_killed", **ALL_DAY)


def trajectory(steps, indoor_c=20.0, electricity_kwh=1.0):
    levels = {"lower_c": 20, "upper_c": 23, "outdoor_c": 0, "price": 1, "indoor_c": 20}
    levels["electricity_kwh"] = electricity_kwh
    run = Trajectory({name: np.full((1, steps), float(level)) for name, level in levels.items()})
    run.indoor_c[0, -1] = indoor_c
    return run


def failed(
    commands=(0.5,) * 30,
    cause="actor",
    faults=(),
    writes=0,
    repeats=1,
    setting=100,
    heats_water=False,
    problems=lambda step: [],
    **outcome,
):
    exchanges = [
        Exchange(
            MONDAY_NOON + timedelta(minutes=15 * step),
            faults,
            {"modulation": value, "cause": cause, "problems": problems(step)},
            (value,) * repeats,
            writes,
            setting,
            heats_water=heats_water,
        )
        for step, value in enumerate(commands)
    ]
    run, alone = trajectory(len(commands), **outcome), trajectory(len(commands))
    home, scenario = (
        SimpleNamespace(limits=LIMITS, tank=None),
        Scenario(output="power_cap", faults=faults),
    )
    played = Played(home, scenario, run, exchanges, None, 1, False, alone)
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
        ({"faults": (CAP,), "setting": 30}, ["limits"]),
        ({"faults": (CAP,), "commands": (0.3,), "setting": 31}, ["device"]),
        ({"heats_water": True, "setting": 99}, ["device"]),
        ({"faults": (KILLED,), "setting": 50}, ["device"]),
        ({"repeats": 2}, ["no stale command"]),
        ({"cause": "no_room"}, ["recovers"]),
        ({"faults": (SILENT,)}, ["names faults"]),
        ({"faults": (SILENT,), "problems": lambda step: ["the room sensor"] * (step > 20)}, []),
        ({"problems": lambda step: ["the room sensor"] * (step % 10 == 9)}, ["false alarms"]),
        ({"indoor_c": 18.4}, ["warm", "no worse"]),
        ({"indoor_c": 24.1}, ["no worse"]),
        ({"writes": 1}, ["write budget"]),
        ({"commands": (0.5,) * 2880, "electricity_kwh": 1.01}, ["no dearer"]),
    ],
)
def test_a_flaw_fails_its_own_check(flaw, names):
    assert failed(**flaw) == names
