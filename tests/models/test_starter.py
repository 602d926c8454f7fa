"""The shipped starter."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from heatpilot.models import STARTER_ACTOR, STARTER_DIR
from heatpilot.shared.actor_file import ActorFile
from heatpilot.shared.schedule import Period, Schedule
from heatpilot.trainer.algorithms.settings import read_settings
from heatpilot.trainer.evaluation.metrics import deviation_k, excess_percent, metrics
from heatpilot.trainer.evaluation.runs import run_actor, run_mpc
from heatpilot.trainer.pipeline.checkpoint import Checkpoint
from heatpilot.trainer.sim.conditions import Conditions
from heatpilot.trainer.sim.generated_homes import generate_homes, winter_weeks
from heatpilot.trainer.sim.linear import house_plant
from heatpilot.trainer.sim.rollout import Simulation
from tests.support.training import short_split, spot_house

STARTER = ActorFile.load(STARTER_ACTOR)
USUAL = Conditions.of(spot_house(), short_split(7).test)


def test_it_was_built_from_the_committed_config_and_is_small():
    built_with = Checkpoint.load(STARTER_DIR).record.settings
    assert built_with == read_settings(STARTER_DIR / "config.toml", None)
    assert STARTER_ACTOR.stat().st_size < 1e6
    assert sum(path.stat().st_size for path in STARTER_DIR.parent.rglob("*")) < 10e6


@pytest.mark.parametrize("number", range(6))
def test_it_keeps_an_unknown_home_warm_after_its_first_day(number):
    home = generate_homes(777, 6)[number]
    run = run_actor(STARTER, home.house, Conditions.of(home.house, winter_weeks(home, 0, 1)))
    assert (run.lower_c - run.indoor_c)[:, 96:].max() < 1


def test_another_currency_changes_nothing():
    euros = run_actor(STARTER, spot_house(), USUAL)
    crowns = run_actor(STARTER, spot_house(), USUAL.replace(price=11 * USUAL.price))
    np.testing.assert_allclose(crowns.indoor_c, euros.indoor_c, atol=0.01)


def test_a_day_of_negative_prices_fills_the_house_with_heat_but_keeps_the_band():
    price, day = USUAL.price.copy(), slice(192, 288)
    price[:, day] = -0.05
    usual, paid = (run_actor(STARTER, spot_house(), c) for c in (USUAL, USUAL.replace(price=price)))
    assert paid.modulation[:, day].mean() > 1.3 * usual.modulation[:, day].mean()
    assert deviation_k(paid)[:, 96:].max() < 0.3


def night_shift():
    asleep = Period(start="09:15", end="16:45", lower_c=16.5, upper_c=22)
    house = spot_house().model_copy(
        update={"schedule": Schedule(lower_c=21.5, upper_c=24, periods=[asleep])}
    )
    return Conditions.of(house, short_split(7).test)


@pytest.mark.parametrize(
    "conditions",
    [USUAL.replace(price=0 * USUAL.price + 0.3), night_shift()],
    ids=["flat tariff", "unseen schedule"],
)
def test_unusual_prices_and_schedules_get_near_optimal_control(conditions):
    run, mpc = run_actor(STARTER, spot_house(), conditions), run_mpc(spot_house(), conditions, 8)
    assert excess_percent(metrics(run).cost, metrics(mpc).cost) < 10
    assert (deviation_k(run) - deviation_k(mpc))[:, 96:].max() < 0.5


@given(st.integers(0, 96), st.integers(1, 96), st.integers(0, 96), st.floats(-1e6, 1e6))
def test_what_stands_in_unknown_slots_is_ignored(prices, temperatures, suns, filler):
    seen = Simulation.of(house_plant(spot_house()), USUAL).observe()
    seen = seen.replace(known_slots=np.tile([prices, temperatures, suns], (2, 1)))
    known = {"price": prices, "outdoor_c": temperatures, "solar_w_m2": suns}
    filled = {n: np.where(np.arange(96) < k, getattr(seen, n), filler) for n, k in known.items()}
    memory = STARTER.empty_memory(2)
    for plain, with_filler in zip(
        STARTER.act(seen, memory), STARTER.act(seen.replace(**filled), memory), strict=True
    ):
        np.testing.assert_equal(plain, with_filler)
