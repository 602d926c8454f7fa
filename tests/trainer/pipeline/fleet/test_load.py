import numpy as np
from safetensors.numpy import save

from heatpilot.trainer.pipeline.fleet.load import SummedLoad


def home(start_s, actor_kw):
    actor_kw = np.array([actor_kw], np.float32)
    series = {"actor_kw": actor_kw, "thermostat_kw": 0 * actor_kw + 1, "spot_per_kwh": -actor_kw}
    return save(series | {"week_start_s": np.array([start_s])})


def test_loads_add_up_at_the_same_instant_whatever_the_clock():
    early, late = home(0, [0, 0, 5, 1]), home(900, [0, 5, 1, 9])
    load = SummedLoad.of([(early, True), (late, True), (late, False)])
    assert load.homes == 3
    assert load.start_s.tolist() == [900, 1800, 2700]
    assert load.fleet_kw.tolist() == [1, 11, 3]
    assert load.thermostats_kw.tolist() == [3, 3, 3]
    assert (load.peak, load.steepest_rise_kw(load.fleet_kw)) == (1, 10)
    assert load.dearer_share() == 2 / 3
