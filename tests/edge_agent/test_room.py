"""The room model, in a loop with houses whose air answers the heat at once, or hardly at all."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import TypeAdapter

from heatpilot.edge_agent import room as room_model
from heatpilot.edge_agent.state import Room, State, Step

OUTDOOR_C = 0.0


class Home:
    """Air that full heat lifts by `first_step_k` at once, over a fabric that takes days."""

    def __init__(self, first_step_k, holding):
        self.first_step_k, self.holding = first_step_k, holding
        self.air_k, self.fabric_c, self.room = 0.0, 20.0, Room()
        rng = np.random.default_rng(0)
        for modulation in np.repeat(rng.uniform(0, 2 * holding, 100), 3):
            self.step(float(modulation))

    @property
    def indoor_c(self):
        return self.fabric_c + self.air_k

    def step(self, modulation, offset_k=0.0, reading_c=None, steps=1, arrives=True):
        """How far the belief is above the truth."""
        for _ in range(steps):
            surplus = modulation * arrives - self.holding
            self.air_k = 0.4 * self.air_k + self.first_step_k * surplus
            self.fabric_c += 0.06 * surplus / self.holding
        reading_c = reading_c or round(self.indoor_c + offset_k, 2)
        slope = room_model.modulation_per_k(self.room, None)
        self.room = room_model.follow(self.room, reading_c, OUTDOOR_C, modulation, slope, steps)
        return room_model.believed_c(self.room) - self.indoor_c


HOMES = pytest.mark.parametrize("build", [(11.0, 0.15), (2.0, 0.3), (0.2, 0.45)], ids=str)


@HOMES
def test_a_leap_is_seen_in_the_step_in_which_the_heat_stops(build):
    home = Home(*build)
    for _ in range(4):
        home.step(2 * home.holding)
    errors_k = [home.step(0.0, offset_k=3) for _ in range(8)]
    assert np.abs(errors_k).max() < 0.3
    assert home.step(home.holding) == pytest.approx(0, abs=0.01)


@HOMES
@pytest.mark.parametrize("steps", [1, 3])
def test_what_the_heat_explains_is_no_leap_even_after_missed_steps(build, steps):
    home = Home(*build)
    errors_k = [home.step(modulation, steps=steps) for modulation in (0.0, 1.0, 0.0, 0.5, 0.0)]
    assert np.abs(errors_k).max() < 0.01


@HOMES
def test_a_reading_that_sticks_high_is_not_followed_down(build):
    home = Home(*build)
    for _ in range(4):
        home.step(2 * home.holding)
    stuck_c = home.room.reading_c
    assert max(home.step(0.0, reading_c=stuck_c) for _ in range(16)) < 1


def test_heat_that_does_not_arrive_is_not_blamed_on_the_sensor():
    home = Home(11.0, 0.15)
    for _ in range(12):
        home.step(0.0)
    home.step(1.0, arrives=False)
    assert home.room.offset_k == 0


def test_a_state_without_a_learned_response_raises_no_false_alarm():
    home = Home(11.0, 0.15)
    home.room = replace(home.room, response=Room().response, usual_surprise_k=0.3)
    errors_k = [home.step(modulation) for modulation in (0.15, 0.4, 0.0, 0.4, 0.1)]
    assert np.abs(errors_k).max() < 0.01


@settings(max_examples=25, deadline=None, derandomize=True)
@given(
    st.lists(
        st.tuples(st.none() | st.floats(-20, 50), st.none() | st.floats(0, 1), st.integers(1, 8)),
        min_size=1,
        max_size=12,
    )
)
def test_no_run_of_readings_makes_the_state_unreadable(pattern):
    room, shape = Room(), TypeAdapter(State)
    for reading_c, applied, steps in pattern * (200 // len(pattern)):
        slope = room_model.modulation_per_k(room, None)
        room = room_model.follow(room, reading_c, OUTDOOR_C, applied, slope, steps)
    state = State(closing=Step(room=room))
    assert shape.validate_json(shape.dump_json(state)) == state
