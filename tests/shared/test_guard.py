from itertools import groupby

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from heatpilot.shared.guard import TAKEOVER_STEPS, GuardState, Limits, Rule, guard
from heatpilot.shared.thermostat import Thermostat

shares = st.floats(0, 1)
any_limits = st.builds(
    Limits,
    min_modulation=shares,
    max_ramp_per_step=st.floats(0.05, 1),
    min_on_minutes=st.floats(0, 90),
    min_off_minutes=st.floats(0, 90),
)
proposals = st.lists(st.floats() | shares | st.just(0.0), min_size=1, max_size=16)


def run(limits, wishes, indoor_c=21.0, cap=1.0):
    state, commands, rules = GuardState.at_rest(), [], []
    band = {"lower_c": np.full(96, 20.0), "upper_c": np.full(96, 23.0)}
    for wish, room_c in np.broadcast(wishes, indoor_c):
        state, rule = guard(limits, Thermostat(), state, wish, indoor_c=room_c, cap=cap, **band)
        commands.append(float(state.pump.modulation))
        rules.append(Rule(int(rule)))
    return commands, rules


@given(any_limits, proposals, st.floats(-20, 50), shares)
def test_every_command_is_one_that_the_pump_can_run_at(limits, wishes, indoor_c, cap):
    for command in run(limits, wishes, indoor_c, cap)[0]:
        assert command == 0 or limits.min_modulation <= command <= cap
        assert command == 0 or indoor_c < limits.overheat_c


@given(any_limits, proposals)
def test_ramp_and_minimum_times_hold(limits, wishes):
    commands, _ = run(limits, wishes)
    assert (
        np.abs(np.diff([0, *commands])).max()
        <= max(limits.max_ramp_per_step, limits.min_modulation) + 1e-12
    )
    spells = [(is_on, 15 * len(list(steps))) for is_on, steps in groupby(commands, bool)]
    for is_on, minutes in spells[1:-1]:
        assert minutes >= (limits.min_on_minutes if is_on else limits.min_off_minutes)


@given(st.lists(shares, min_size=1, max_size=8))
def test_without_limits_a_proposal_passes_unchanged_unless_it_is_negligible(wishes):
    assert run(Limits(), wishes)[0] == [wish if wish >= 0.005 else 0 for wish in wishes]


def test_frost_heats_fully_and_only_a_cap_holds_it_back():
    assert run(Limits(), [0.0], 9.0) == ([1], [Rule.FROST])
    assert run(Limits(), [0.0], 9.0, cap=0.4)[0] == [0.4]


def test_a_missing_proposal_goes_to_the_thermostat():
    assert run(Limits(), [np.nan], 20.0) == ([pytest.approx(0.2)], [Rule.NO_PROPOSAL])


def test_a_takeover_follows_three_misses_and_ends_by_itself():
    _, rules = run(Limits(), 0.0, [19.0] * 3 + [21.0] * TAKEOVER_STEPS)
    assert rules == [Rule.PROPOSAL] * 2 + [Rule.TAKEOVER] * TAKEOVER_STEPS + [Rule.PROPOSAL]


@pytest.mark.parametrize(("wish", "indoor_c"), [(1.0, 17.0), (0.0, 26.0)])
def test_no_takeover_where_a_thermostat_could_do_no_better(wish, indoor_c):
    assert set(run(Limits(), [wish] * 8, indoor_c)[1]) == {Rule.PROPOSAL}
