"""The wet plant, by the minute and in its smooth form."""

import numpy as np
import pytest
import torch

from heatpilot.shared.spec import Signals
from heatpilot.shared.steps import STEP_H
from heatpilot.trainer.data.generators.weather import random_climate
from heatpilot.trainer.evaluation.wet.runs import WARM_UP_STEPS, WetScores
from heatpilot.trainer.sim.rollout import Simulation
from heatpilot.trainer.sim.wet import household
from heatpilot.trainer.sim.wet.generated import random_wet_home
from heatpilot.trainer.sim.wet.parameters import parameters_of
from heatpilot.trainer.sim.wet.smooth import SmoothWetPlant
from tests.support.wet import RADIATORS, Fixed, bench_of, wet_house


def scores(bench, **levers):
    return WetScores.of(bench.run(Fixed(**levers)), 1)


def run_smooth(bench, heating, tank):
    batch = bench.batch
    plant = SmoothWetPlant(batch.home.map(torch.from_numpy), batch.levers.map(torch.from_numpy))
    series = bench.disturbances.map(lambda values: torch.tensor(values, dtype=torch.float32))
    simulation = Simulation(
        plant, series.replace(ripple=0 * series.price), Signals(at=series.price)
    )
    while not simulation.finished:
        simulation.step(Signals(heating=heating, tank=tank))
    return simulation.outcomes().map(lambda values: values[WARM_UP_STEPS:])


def test_the_heat_that_goes_in_is_lost_tapped_or_stored():
    bench = bench_of(wet_house(), wet_house(**RADIATORS))
    run, home = bench.run(Fixed(2, 48)), bench.batch.home.map(lambda values: values[:, None])
    # The fabric's temperature is not measured, but over days its mean is that of a steady state.
    solar_kw = home.aperture_m2 * run.solar_w_m2 / 1000
    lost_kw = home.loss_kw_per_k * (run.indoor_c - run.outdoor_c)
    lost_kw += home.room_loss_kw_per_k * run.draught * (20 - run.outdoor_c)
    lost_kw += home.tank_loss_kw_per_k * (run.tank_c - 20)
    used_kwh = STEP_H * (lost_kw - solar_kw - run.gains_kw) + run.tap_kwh - run.missing_tap_kwh
    stored_kwh = run.stored_house_kwh + run.stored_tank_kwh
    kept_kwh = stored_kwh[:, -1] - stored_kwh[:, 0]
    np.testing.assert_allclose(run.heat_kwh.sum(1), used_kwh.sum(1) + kept_kwh, rtol=0.02)


def test_the_smooth_form_agrees_with_the_hard_one():
    by_flow = {"heating": {"design_flow_c": 48, "control": "flow"}}
    bench = bench_of(wet_house(), wet_house(**RADIATORS), wet_house(**RADIATORS | by_flow))
    hard = bench.run(Fixed(1, 46))
    smooth = run_smooth(bench, torch.ones(3), torch.full((3,), 46.0))
    np.testing.assert_allclose(smooth.cost.sum(0), hard.cost.sum(1), rtol=0.06)
    np.testing.assert_allclose(smooth.indoor_c.mean(0), hard.indoor_c.mean(1), atol=0.3)


def test_gradients_pass_through_both_levers_and_match_whole_steps():
    bench = bench_of(*[wet_house(**RADIATORS, pv=None)] * 3, days=3)
    bench = bench._replace(disturbances=bench.disturbances.map(lambda x: x[:, [0, 0, 0]]))
    shift = torch.tensor([0.0, -1, 1], requires_grad=True)
    tank = torch.full((3,), 48.0, requires_grad=True)
    cost = run_smooth(bench, shift, tank).cost.sum(0)
    by_shift, by_tank = torch.autograd.grad(cost[0], (shift, tank))
    assert by_shift[0].item() == pytest.approx((cost[2] - cost[1]).item() / 2, rel=0.15)
    assert by_tank[0] > 0


def test_a_warmer_curve_gives_a_warmer_room_at_a_worse_cop():
    run = bench_of(*[wet_house(**RADIATORS)] * 2).run(Fixed([0, 3]))
    cop = run.heat_kwh.sum(1) / run.electricity_kwh.sum(1)
    assert run.indoor_c[1].mean() > run.indoor_c[0].mean() + 1
    assert 2.5 < cop[1] < 0.98 * cop[0] < 4


def test_an_oversized_pump_starts_more_often():
    large = wet_house(**RADIATORS, heat_pump={"capacity_kw": 18})
    right, oversized = scores(bench_of(wet_house(**RADIATORS), large)).starts_per_day
    assert oversized > 2 * right


def test_a_boost_that_the_pump_cannot_reach_starts_the_backup_heater():
    small = wet_house(heat_pump={"capacity_kw": 2.7})
    calm, boosted = scores(bench_of(small, small), heating=[-2, 5]).backup_kwh_per_week
    assert boosted > 20 + 5 * calm


def test_a_cooler_tank_is_cheaper_until_the_taps_run_cold():
    house = wet_house(hot_water={"lowest": 32, "hygiene_days": 0}, pv=None)
    bench = bench_of(house, house, house)
    bench = bench._replace(disturbances=bench.disturbances.map(lambda x: x[:, [0, 0, 0]]))
    run = bench.run(Fixed(tank=[55, 46, 32]))
    assert (np.diff(run.tank_cost.sum(1)) < 0).all()
    missing = run.missing_tap_kwh.sum(1) / run.tap_kwh[0].sum()
    assert missing[0] < 0.001
    assert missing[2] > 0.03


def test_no_lever_hinders_the_pumps_disinfection():
    run = bench_of(wet_house(), days=7).run(Fixed(tank=40))
    assert run.tank_c.max() >= 60


def test_without_disinfection_the_hygiene_rule_keeps_the_tank_at_neutral():
    run = bench_of(wet_house(tank={"weekly_disinfection": False})).run(Fixed(tank=40))
    assert (run.tank == 50).all()


def test_a_block_stops_the_pump_for_two_hours_at_most():
    tables = {"kind": "sg_ready", "lowest": None, "highest": None, "writes_per_day": 96}
    run = bench_of(wet_house(output=tables)).run(Fixed(-1))
    is_blocked = run.heating[0] < 0
    assert not run.heat_kwh[0, is_blocked].any()
    assert np.convolve(is_blocked, np.ones(9)).max() == 8


def test_pv_that_the_pump_uses_costs_its_export_price():
    run = bench_of(wet_house(), month=4).run(Fixed())
    is_covered = run.bought_kwh == 0
    assert is_covered.mean() > 0.2
    np.testing.assert_allclose(run.cost[is_covered], 0.08 * run.electricity_kwh[is_covered], 1e-4)


def test_taps_add_up_to_what_the_owner_said():
    hours = np.tile(np.arange(96 * 60) * STEP_H % 168, (2, 1))
    taps = household.taps_kwh(np.random.default_rng(0), hours, np.array([6.0, 0.0]))
    assert taps.sum(1) / 60 == pytest.approx([6, 0], rel=0.1)
    assert taps[0, hours[0] % 24 < 4].sum() < 0.05 * taps.sum()


def test_generated_homes_have_finite_parameters_and_every_lever():
    rng = np.random.default_rng(0)
    homes = [random_wet_home(rng, random_climate(rng)) for _ in range(120)]
    assert len({home.wet.output.kind for home in homes}) == 5
    assert np.isfinite([parameters_of(h.wet, h.heat_pump, 20, rng) for h in homes]).all()
