import numpy as np
import pytest

from heatpilot.trainer.hil.pump import SimulatedPump
from heatpilot.trainer.plants.house_file import EXAMPLE_HOUSE, read_house

HOUSE = read_house(EXAMPLE_HOUSE)
HOLDING = HOUSE.holding_modulation(20.5, np.array(0.0))


@pytest.mark.parametrize(
    ("kind", "setting", "modulation"),
    [
        ("flow_temperature", 35.5, 0.5),
        ("flow_temperature", 0, HOLDING),
        ("curve_shift", 0, HOLDING),
        ("curve_shift", 3, HOLDING + 0.1),
        ("power_cap", 30, 0.3),
        ("power_cap", 5, 0),
        ("sg_ready", 1, 0),
        ("sg_ready", 2, HOLDING),
        ("sg_ready", 3, HOLDING + 5 / 30),
    ],
)
def test_the_pump_obeys_its_lever_and_at_neutral_holds_the_room(kind, setting, modulation):
    pump = SimulatedPump(kind, HOUSE)
    pump.setting = setting
    assert pump.run(indoor_c=20.5, outdoor_c=0.0) == pytest.approx(modulation)
