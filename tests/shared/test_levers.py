import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from heatpilot.shared.levers import Lever, LeverLimits, LeverState, a_step_later, move

SHIFT = Lever(kind="curve_shift", lowest=-5, highest=5, step=1, neutral=0, writes_per_day=24)
SG_READY = Lever(kind="sg_ready", lowest=-1, highest=1, step=1, neutral=0, writes_per_day=24)


def values(lever, wishes, xp=np, **options):
    limits = LeverLimits(*(xp.asarray([value], dtype=xp.float64) for value in lever.limits()))
    state, written = LeverState.handed_back(limits, 0 * limits.step), []
    for wish in wishes:
        wanted = xp.asarray([wish], dtype=xp.float64)
        state = move(limits, a_step_later(limits, state, xp), wanted, xp=xp, **options)
        written.append(float(state.value[0]))
    return written


@settings(max_examples=30, deadline=None, derandomize=True)
@given(st.lists(st.floats(-9, 9), min_size=1, max_size=20), st.integers(6, 60))
def test_any_wishes_keep_to_range_steps_and_budget_alike_in_numpy_and_torch(pattern, budget):
    lever, wishes = SHIFT.model_copy(update={"writes_per_day": budget}), (pattern * 200)[:200]
    written = values(lever, wishes)
    assert set(written) <= set(range(-5, 6))
    assert np.convolve(np.diff([0, *written]) != 0, np.ones(96)).max() <= budget
    assert values(lever, wishes[:40], torch) == written[:40]


def test_plain_modulation_passes_unchanged():
    assert values(Lever(), [0.3, 0.31, 1.5, 0.0] * 100) == pytest.approx([0.3, 0.31, 1, 0] * 100)


def test_a_spent_budget_never_leaves_the_lever_on_the_wrong_side():
    wishes = [5, -5] * 50
    assert all(wish * value >= 0 for wish, value in zip(wishes, values(SHIFT, wishes), strict=True))


def test_urgent_writes_and_a_ceiling_outrank_the_budget():
    assert values(SHIFT, [5, -5] * 10, is_urgent=True) == [5, -5] * 10
    assert max(values(SHIFT, [5, -5] * 10, ceiling=-1.5)) == -2


def test_only_a_stop_falls_faster_than_max_drop():
    gentle = SHIFT.model_copy(update={"max_drop": 1})
    assert values(gentle, [3, -5, -5]) == [3, 2, 1]
    assert values(gentle, [3, -5], is_stop=True) == [3, -5]


def test_a_block_lasts_two_hours_and_rests_as_long():
    assert values(SG_READY, [-1] * 32) == ([-1] * 8 + [0] * 8) * 2
