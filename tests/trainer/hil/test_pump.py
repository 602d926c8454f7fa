import numpy as np
import pytest

from heatpilot.trainer.hil.pump import SimulatedPump, own_setting
from heatpilot.trainer.hil.scenario import Scenario
from heatpilot.trainer.sim.house_file import EXAMPLE_HOUSE, read_house

HOUSE = read_house(EXAMPLE_HOUSE)
HOLDING = float(HOUSE.holding_modulation(20.7, np.array(0.0)))


def modulation(setting="own", outdoor_c=0.0, **scenario):
    scenario = Scenario(**scenario)
    setting = own_setting(scenario) if setting == "own" else setting
    return SimulatedPump(scenario, HOUSE).run(setting, 20.7, outdoor_c, cap=1.0)


@pytest.mark.parametrize(
    "output", ["modulation", "flow_temperature", "curve_shift", "power_cap", "sg_ready"]
)
def test_left_alone_it_about_holds_the_room_and_rests_in_summer(output):
    assert modulation(output=output) == pytest.approx(HOLDING, rel=0.08)
    assert modulation(output=output, outdoor_c=17) == 0


@pytest.mark.parametrize(
    ("output", "less", "more"),
    [("flow_temperature", 28, 42), ("curve_shift", -3, 3), ("sg_ready", 1, 3)],
)
def test_it_obeys_its_lever(output, less, more):
    assert modulation(less, output=output) < 0.85 * HOLDING
    assert modulation(more, output=output) > 1.15 * HOLDING


def test_a_cap_only_takes_heat_away_and_a_curve_may_be_set_wrong():
    assert modulation(30, output="power_cap") == pytest.approx(0.3)
    assert modulation(output="power_cap", curve_error_k=2) > 1.15 * HOLDING
