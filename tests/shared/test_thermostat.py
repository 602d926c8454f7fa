import numpy as np
import pytest

from heatpilot.shared.thermostat import Thermostat


def test_the_setpoint_ramps_up_to_meet_a_coming_rise():
    lower_c, upper_c = np.where(np.arange(96) < 16, 17.0, 20.0), np.full(96, 23.0)
    assert Thermostat(preheat_k_per_h=0.5, margin_k=0.1).setpoint_c(lower_c, upper_c) == 18.1


def test_the_setpoint_stays_under_a_narrow_bands_top():
    assert Thermostat(margin_k=1).setpoint_c(np.full(96, 20.0), np.full(96, 20.5)) == 20.25


def test_it_settles_a_room_on_its_setpoint_after_a_day_at_its_limit():
    thermostat, integral, room_c = Thermostat(), np.array(0.0), 18.0
    for step in range(400):
        modulation = thermostat.modulation(integral, room_c, 20.5)
        integral = thermostat.track(integral, modulation)
        outdoor_c = -20 if step < 96 else 5
        room_c += 0.02 * (35 * modulation - (room_c - outdoor_c))
        assert room_c < 22
    assert room_c == pytest.approx(20.5, abs=0.01)
