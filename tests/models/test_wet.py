"""The shipped starter for wet homes, on the plant that steps by the minute."""

import numpy as np
import pytest
import torch

from heatpilot.models import WET_ACTOR
from heatpilot.shared.actor_file import ActorFile
from heatpilot.shared.spec import Signals
from heatpilot.shared.wet_spec import OPTIONAL_READINGS
from heatpilot.trainer.algorithms.settings import read_settings
from heatpilot.trainer.evaluation.wet.rivals import cheapest_curves
from heatpilot.trainer.evaluation.wet.runs import WetScores
from heatpilot.trainer.pipeline.checkpoint import Checkpoint
from heatpilot.trainer.policy.export import tensors_of
from heatpilot.trainer.policy.wet.forecast import hourly
from heatpilot.trainer.sim.rollout import Simulation
from heatpilot.trainer.sim.wet.by_minute import MinuteWetPlant
from heatpilot.trainer.tasks.wet.training import WET_TRAINING
from tests.support.wet import RADIATORS, Fixed, bench_of, wet_house

STARTER = ActorFile.load(WET_ACTOR)
NO_RANGE = {"lowest": None, "highest": None}
HOMES = {
    "floor": {},
    "radiators": RADIATORS,
    "room and outdoors alone": RADIATORS | {"heating": {"design_flow_c": 48, "sensors": []}},
    "curve too warm": RADIATORS
    | {"heating": {"design_flow_c": 48, "curve": [[-10, 51], [10, 35]]}},
    "curve too cold": RADIATORS
    | {"heating": {"design_flow_c": 48, "curve": [[-10, 44], [10, 28]]}},
    "flow": RADIATORS | {"output": NO_RANGE | {"kind": "flow_temperature"}},
    "modulation": RADIATORS | {"output": NO_RANGE | {"kind": "modulation"}},
    "SG-Ready": {"output": NO_RANGE | {"kind": "sg_ready"}},
    "one-time charge": {"hot_water": NO_RANGE | {"kind": "tank_charge", "neutral": None}},
}


@pytest.fixture(scope="module")
def scores():
    bench = bench_of(*(wet_house(**changes) for changes in HOMES.values()), days=14)
    runs = bench.run_actor(STARTER), bench.run(Fixed(), home=cheapest_curves(bench))
    return [WetScores.of(run, 1) for run in runs]


def test_it_was_built_from_the_committed_config_and_is_small():
    config = read_settings(WET_ACTOR.with_name("config.toml"), None, WET_TRAINING)
    assert Checkpoint.load(WET_ACTOR.parent).record.settings == config
    assert STARTER.info.format == 2
    assert WET_ACTOR.stat().st_size < 1e6


@pytest.mark.parametrize(("row", "name"), list(enumerate(HOMES)))
def test_it_saves_in_comfort_in_a_home_that_it_was_not_told_of(scores, row, name):
    actor, alone = scores
    assert actor.saving_percent(alone)[row] > 1
    assert actor.holds_comfort(alone)[row]


def test_another_currency_changes_nothing():
    bench = bench_of(wet_house(), days=3)
    crowns = {name: 8 * bench.forecasts[name] for name in ("price", "export_price")}
    in_crowns = bench._replace(forecasts=bench.forecasts.replace(**crowns))
    np.testing.assert_array_equal(
        in_crowns.run_actor(STARTER).heating, bench.run_actor(STARTER).heating
    )


def test_it_rides_out_lost_sensors_and_a_day_in_the_owners_hands():
    bench = bench_of(wet_house(**RADIATORS), days=7)
    errors, is_overridden = (
        bench.disturbances.sensor_errors.copy(),
        bench.disturbances.is_overridden.copy(),
    )
    errors[400:600, :, 1:], is_overridden[500:596] = np.nan, True
    faulty = bench.disturbances.replace(sensor_errors=errors, is_overridden=is_overridden)
    run = bench._replace(disturbances=faulty).run_actor(STARTER)
    assert (run.lower_c - run.indoor_c).max() < 0.6


def test_in_summer_it_leaves_the_heating_off_and_fills_the_tank_from_pv():
    bench = bench_of(wet_house(), days=7, month=7)
    actor, alone = bench.run_actor(STARTER), bench.run(Fixed())
    assert actor.tank_cost.sum() < 0.8 * alone.tank_cost.sum()
    assert actor.heat_kwh.sum() < 1.1 * alone.heat_kwh.sum()


@torch.no_grad()
def test_the_file_decides_hourly_as_training_does():
    policy, bench = Checkpoint.load(WET_ACTOR.parent).best, bench_of(wet_house(), days=3)
    plant = MinuteWetPlant(bench.batch.home, bench.batch.levers)
    simulation = Simulation(plant, bench.disturbances, bench.forecasts)
    memory, trained_memory, hour = STARTER.empty_memory(), policy.reset(1), []
    for step in range(120):
        hour.append(obs := simulation.observe())
        outputs, memory = STARTER.act(obs, memory)
        if step % 4 == 0:
            averaged = set(OPTIONAL_READINGS) - {"tank_c"}
            means = {name: np.mean([seen[name] for seen in hour], axis=0) for name in averaged}
            given = hourly(tensors_of(obs.replace(**means, pv_forecast_w=np.nan * obs.price)))
            decision, hour = policy.decide(given, trained_memory), []
            wanted, trained_memory = policy.action(decision.mean, decision, given)
        np.testing.assert_allclose(outputs.heating, wanted.heating.clamp(-5, 5), atol=0.01)
        np.testing.assert_allclose(outputs.tank, wanted.tank.clamp(40, 55), atol=0.01)
        simulation.step(Signals(outputs))
