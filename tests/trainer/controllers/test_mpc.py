import numpy as np
import pandas as pd
import pytest

from benchmarks.paper import authors_run
from heatpilot.shared.thermostat import Thermostat
from heatpilot.trainer.evaluation.metrics import metrics, selection_score
from heatpilot.trainer.evaluation.runs import run_mpc, run_thermostat, tune_thermostat
from heatpilot.trainer.sim.conditions import Conditions
from heatpilot.trainer.sim.house_file import EXAMPLE_HOUSE, read_house
from tests.support.training import short_split, spot_house


def test_mpc_reproduces_the_cost_of_the_papers_authors(real_data):
    ours = authors_run()
    theirs = pd.read_csv(real_data / "paper" / "mpc_building_18.csv")["action"]
    assert (ours.price * ours.modulation).sum() == pytest.approx(ours.price[0] @ theirs, rel=1e-3)


def test_mpc_holds_the_band_and_beats_the_thermostat_which_tuning_improves():
    house, weeks = spot_house(), short_split(7).test
    conditions = Conditions.of(house, weeks)
    mpc = run_mpc(house, conditions)
    tuned = run_thermostat(house, conditions, tune_thermostat(house, short_split(7).validation))
    untuned = run_thermostat(house, conditions, Thermostat())
    assert metrics(mpc).max_deviation_k < 1e-4
    assert 5 < selection_score(tuned, mpc) < selection_score(untuned, mpc)


def test_the_pumps_limits_bind_both_baselines():
    house = read_house(EXAMPLE_HOUSE)
    conditions = Conditions.of(house, short_split().test)
    for run in run_mpc(house, conditions), run_thermostat(house, conditions, Thermostat()):
        assert run.modulation[run.modulation > 0].min() >= house.heat_pump.min_modulation
        assert metrics(run).max_deviation_k < 0.3


def test_mpc_heats_flat_out_when_the_band_is_out_of_reach():
    house = spot_house()
    conditions = Conditions.of(house, short_split().test)
    run = run_mpc(house, conditions.replace(outdoor_c=conditions.outdoor_c * 0 - 80))
    np.testing.assert_allclose(run.modulation[:, 48:], 1, atol=1e-6)


def test_mpc_heats_gently_where_cooler_water_saves_electricity():
    bursty = spot_house()
    pump = bursty.heat_pump.model_copy(update={"low_flow_saving": 0.5})
    gentle = bursty.model_copy(update={"heat_pump": pump})
    conditions = Conditions.of(bursty, short_split().test)
    conditions = conditions.replace(price=conditions.price + 0.2)
    bursts, steady = (run_mpc(house, conditions) for house in (bursty, gentle))
    assert steady.modulation.std() < 0.7 * bursts.modulation.std()
    assert metrics(steady).cost < 0.8 * metrics(bursts).cost
