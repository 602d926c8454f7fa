from dataclasses import replace
from datetime import UTC, datetime
from functools import cache

import numpy as np
import pytest

from benchmarks.fit_logs import thermostat_log
from benchmarks.fit_real_logs import fit_real_log
from heatpilot.shared.validation import UserError
from heatpilot.trainer.data.logs.house_log import HouseLog
from heatpilot.trainer.data.sources import generated_season
from heatpilot.trainer.identify.fit import fit_log
from heatpilot.trainer.identify.history import History
from heatpilot.trainer.identify.predictor import GreyBoxModel, Prediction
from heatpilot.trainer.identify.pump import fit_pump
from heatpilot.trainer.identify.summary import KeyFigures
from heatpilot.trainer.sim.house_file import EXAMPLE_HOUSE, read_house
from heatpilot.trainer.sim.rc_network import GROUND, OUTSIDE, Building, Link, Network, Node

HOUSE = read_house(EXAMPLE_HOUSE)
PUMP = HOUSE.heat_pump
SEASON = generated_season(3, datetime(2026, 1, 5, tzinfo=UTC), 17, "UTC")


@cache
def log_of(control="setback"):
    """Of an occupied house, with its heat in kW."""
    frame = thermostat_log(HOUSE, SEASON, control, occupants_k=1)
    indoor_c, outdoor_c, sun, modulation = frame.to_numpy().T
    heat_kw, nowhere = modulation * PUMP.capacity_kw_at(outdoor_c), np.zeros(len(frame), bool)
    return HouseLog("log", frame.index[0], indoor_c, outdoor_c, heat_kw, "kw", sun, None, nowhere)


def assert_finds_the_house(log):
    fit = fit_log(log)
    found, true = (
        dynamics.step_response_k_per_kw(96)[[3, 23, 95]]
        for dynamics in (fit.network.discretise(), HOUSE.dynamics)
    )
    assert found == pytest.approx(true, rel=0.1)
    return fit


def test_an_occupied_house_is_found_though_its_thermostat_repeats_each_day():
    fit = assert_finds_the_house(log_of())
    errors_k = fit.held_out_rmse_k
    assert errors_k["persistence"][24] < errors_k["fitted model"][24]
    assert errors_k["fitted model"][24] < errors_k["one-state model"][24]
    assert abs(fit.figures.heat_loss_w_per_k / 190 - 1) < fit.uncertainty.heat_loss_percent / 50
    assert fit.heat_late_steps == 0
    assert not np.any(fit.days.held_out & (fit.days.fitting | fit.days.choosing))


def test_heat_that_is_logged_late_is_moved():
    fit = assert_finds_the_house(replace(log_of(), heat=np.roll(log_of().heat, 4)))
    assert any("60 minutes earlier" in caveat for caveat in fit.caveats)


def test_hot_water_gaps_and_a_late_sun_sensor_do_no_harm():
    log, step = log_of(), np.arange(len(log_of().heat))
    makes_water = (step % 3 == 0) & (log.heat == 0)
    heat = np.where(step // 96 == 4, np.nan, np.where(makes_water, 9, log.heat))
    sun = np.where(step > 1000, log.solar_w_m2, np.nan)
    assert_finds_the_house(replace(log, heat=heat, is_diverted=makes_water, solar_w_m2=sun))


def test_a_forecast_sees_no_later_reading():
    network = Building(heat_loss_w_per_k=150, thermal_mass_kwh_per_k=9).network()
    model, log = GreyBoxModel(network, np.full(3, 0.4), np.zeros(3)), log_of()
    changed = replace(log, indoor_c=log.indoor_c + (np.arange(len(log.heat)) > 500))
    before, after = (
        Prediction.of(model, History.of(one, one.heat)).ahead(24) for one in (log, changed)
    )
    assert after[24:525] == pytest.approx(before[24:525])
    assert after[525] != pytest.approx(before[525])


@pytest.mark.parametrize(
    ("spoil", "reason"),
    [
        (
            lambda log: replace(log, heat=np.r_[log.heat[:300], log.heat[300:] * np.nan]),
            "too short",
        ),
        (lambda log: replace(log, heat=log.heat * 0), "no heating"),
        (lambda log: replace(log, heat=log.heat * 0 + 3), "no variation in the heat"),
        (lambda log: replace(log, indoor_c=log.outdoor_c, outdoor_c=log.indoor_c), "no heat loss"),
        (lambda log: replace(log, heat=log.heat.max() - log.heat), "does not clearly follow"),
        (lambda log: replace(log, indoor_c=log.indoor_c * 0 + 21), "no variation in the room"),
    ],
)
def test_a_log_that_cannot_tell_is_refused_with_what_to_record(spoil, reason):
    with pytest.raises(UserError, match=f"{reason}.*no model was written.*Record two weeks"):
        fit_log(spoil(log_of()))


@pytest.mark.parametrize("control", ["no setback", "heating curve"])
def test_a_log_with_little_variation_gives_the_heat_loss_and_says_what_it_assumed(control):
    fit = fit_log(log_of(control))
    true_w_per_k = 1000 / HOUSE.dynamics.steady_gains()[0]
    assert fit.figures.heat_loss_w_per_k == pytest.approx(true_w_per_k, rel=0.15)
    assert fit.uncertainty.first_hour_percent >= 80
    assert any("usual house" in caveat for caveat in fit.caveats)


def test_the_pump_gets_the_effects_that_its_meter_shows_and_no_others():
    log = log_of()
    capacity_kw, given = PUMP.capacity_kw_at(log.outdoor_c), {"capacity_kw": PUMP.capacity_kw}
    shares = PUMP.running_share(log.heat / capacity_kw) * (log.heat > 0)
    metered = replace(log, electric_kw=capacity_kw / PUMP.cop_at(log.outdoor_c) * shares)
    found = fit_pump(metered, given)
    assert found.has_true_costs
    assert found.pump.low_flow_saving == pytest.approx(0.3, abs=0.03)
    assert found.pump.cop_at(np.array([-2, 6])) == pytest.approx([2.99, 3.86], rel=0.05)
    plain = fit_pump(replace(log, electric_kw=log.heat / 3), given)
    assert set(plain.origins) == {"capacity_kw", "cop"}
    assert plain.pump.cop_at(np.array([-20, 20])) == pytest.approx(3)


def test_the_quebec_house_is_foreseen_to_half_a_kelvin(real_data):
    assert fit_real_log("quebec_ehbe_2019").held_out_rmse_k["fitted model"][24] <= 0.5


def test_electricity_alone_gives_true_sizes_by_a_usual_cop():
    log = log_of()
    electric_kw = log.heat / PUMP.cop_at(log.outdoor_c)
    fit = fit_log(replace(log, heat=electric_kw, heat_unit="electric_kw", electric_kw=electric_kw))
    assert fit.figures.heat_loss_w_per_k == pytest.approx(190, rel=0.15)
    assert any("usual air-source pump's" in caveat for caveat in fit.caveats)


def test_a_house_that_loses_next_to_nothing_is_never_written():
    with pytest.raises(UserError, match=r"heat loss of 1\.\d+ W/K, which no building has"):
        fit_log(replace(log_of(), heat=log_of().heat / 150))


def test_the_loss_to_the_ground_stands_apart():
    links = [
        Link(between=("room", OUTSIDE), w_per_k=150),
        Link(between=("room", GROUND), w_per_k=60),
    ]
    room = Node(name="room", capacity_kwh_per_k=9, heat_share=1)
    figures = KeyFigures.of(Network(nodes=[room], links=links, ground_c=12))
    assert (figures.heat_loss_w_per_k, figures.ground_loss_w_per_k) == pytest.approx((150, 60))
