import subprocess
import sys
from dataclasses import replace

from heatpilot.edge_agent.ota import probation
from heatpilot.edge_agent.state import Probation
from heatpilot.shared.schedule import Schedule
from heatpilot.shared.steps import STEPS_PER_DAY, STEPS_PER_WEEK
from tests.support.actors import nan_when_warm, steady

FLAT = Schedule(lower_c=20, upper_c=23)


def fails_after(agent, rooms_c):
    """The number of steps, or None."""
    for steps, indoor_c in enumerate(rooms_c, 1):
        agent.step(indoor_c)
        standing = probation.after_step(agent.state, agent.decision, agent.seen.cap)
        agent.state = replace(agent.state, probation=standing)
        if probation.has_failed(standing):
            return steps
    return None


def test_four_bad_outputs_fail_an_actor_unless_a_clean_day_lies_between(agent_with):
    assert fails_after(agent_with(nan_when_warm, schedule=FLAT), [22] * 9) == 4
    spread = ([21.2, 21.3, 21.2] + [20.8, 20.9] * (STEPS_PER_DAY // 2)) * 2
    assert fails_after(agent_with(nan_when_warm, schedule=FLAT), spread) is None


def test_two_takeovers_fail_an_actor_in_its_first_week_only(agent_with):
    twice_cold = ([19.2] * 3 + [20.2, 20.3] * 10) * 2
    assert fails_after(agent_with(steady(0.0), schedule=FLAT), twice_cold) == 26
    veteran = agent_with(steady(0.0), schedule=FLAT)
    veteran.state = replace(veteran.state, probation=Probation(heating_steps=STEPS_PER_WEEK))
    assert fails_after(veteran, twice_cold) is None


def test_an_actor_whose_own_limits_keep_a_room_cold_fails(agent_with):
    agent = agent_with(steady(1.0), {"limits": {"max_ramp_per_step": 0.001}}, schedule=FLAT)
    assert fails_after(agent, [18 - step / 100 for step in range(20)]) == 9


def test_a_cold_room_is_not_held_against_an_actor_in_shadow_mode_or_at_full_heat(agent_with):
    cooling = [18 - step / 100 for step in range(40)]
    shadow = agent_with(steady(0.0), schedule=FLAT)
    shadow.own(mode="shadow")
    assert fails_after(shadow, cooling) is None
    assert fails_after(agent_with(steady(1.0), schedule=FLAT), cooling) is None


def test_a_decision_that_hangs_ends_the_process_and_leaves_a_mark(tmp_path):
    script = """
import pathlib, sys, time
from heatpilot.edge_agent.ota import probation
probation._LONGEST_DECISION_S = 1
with probation.CrashMark(pathlib.Path(sys.argv[1])).deciding():
    time.sleep(30)
"""
    assert subprocess.run([sys.executable, "-c", script, tmp_path / "mark"]).returncode == -14
    mark = probation.CrashMark(tmp_path / "mark")
    assert mark.was_set
    with mark.deciding():
        pass
    assert not probation.CrashMark(tmp_path / "mark").was_set
