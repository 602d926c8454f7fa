import itertools
from dataclasses import replace

import numpy as np
import pytest

from heatpilot.trainer.evaluation import summary_text
from heatpilot.trainer.evaluation.metrics import cold_kelvin_hours
from heatpilot.trainer.evaluation.results import Comfort, Saving
from heatpilot.trainer.evaluation.runs import run_lowest_curve
from heatpilot.trainer.evaluation.season_saving import season_saving
from heatpilot.trainer.sim.conditions import Conditions
from heatpilot.trainer.sim.heat_pump import HeatPump
from heatpilot.trainer.sim.house_file import EXAMPLE_HOUSE, read_house
from heatpilot.trainer.sim.linear import house_plant
from heatpilot.trainer.sim.plant import Stateless
from heatpilot.trainer.sim.rollout import simulate
from tests.support.training import short_split

HOUSE = read_house(EXAMPLE_HOUSE).model_copy(update={"heat_pump": HeatPump(capacity_kw=8, cop=4)})
STEADY = replace(
    short_split().test[0],
    outdoor_c=np.zeros(288),
    solar_w_m2=np.zeros(288),
    spot_per_kwh=np.full(288, 0.1),
)
SPLIT = replace(short_split(), train=(STEADY,), validation=(), test=(STEADY,) * 3)
HOLDING = HOUSE.holding_modulation(20.5, np.zeros(3))


def play(modulation_at):
    steps = itertools.count()
    controller = Stateless(lambda _: modulation_at(next(steps)))
    return simulate(house_plant(HOUSE), controller, Conditions.of(HOUSE, SPLIT.test))


HELD = play(lambda _: HOLDING)


def saving(actor, split=SPLIT, elsewhere=()):
    return season_saving(HOUSE, split, actor, {"curve": HELD}, elsewhere).against["curve"]


def cheaper(*shares):
    return HELD.replace(price=HELD.price * (1 - np.array(shares)[:, None]))


def test_the_bill_is_seven_months_with_fees_and_vat():
    kwh = HOLDING[0] * 8 / 4 * 24 * 212
    assert saving(HELD).bill == pytest.approx(kwh * (0.1 + 0.15) * 1.19)
    mild = replace(SPLIT, train=(replace(STEADY, outdoor_c=STEADY.outdoor_c + 25),) * 3)
    assert saving(HELD, mild).bill == pytest.approx(saving(HELD).bill / 2)


def test_ending_a_week_with_cold_walls_saves_nothing():
    coasting = play(lambda step: HOLDING * (step < 180))
    assert coasting.electricity_kwh.sum() < 0.95 * HELD.electricity_kwh.sum()
    assert 0 < saving(coasting).percent < 0.5


def test_the_range_grows_where_weeks_or_houses_disagree():
    alike = saving(cheaper(0.05, 0.05, 0.05))
    assert alike.low_percent < alike.percent == pytest.approx(5)
    assert saving(cheaper(0, 0.05, 0.1)).low_percent < alike.low_percent - 2
    doubtful = saving(cheaper(0.05, 0.05, 0.05), elsewhere=[(HOUSE, cheaper(0, 0, 0), HELD)])
    assert doubtful.low_percent < alike.low_percent - 1


@pytest.mark.parametrize(
    ("percents", "is_relative", "words"),
    [
        ((5, 3, 7), False, "saves 50 on a bill of 1,000 (5.0 %). The likely saving is 30 to 70."),
        ((5, 3, 7), True, "saves 5.0 %. The likely saving is 3.0 % to 7.0 %."),
        ((0.4, -1, 2), False, "That is negligible."),
        ((2, -1, 5), False, "anything from 10 more to 50 less."),
        ((-3, -5, -1), False, "cost 10 to 50 more."),
    ],
)
def test_the_answer_in_words(percents, is_relative, words):
    house = HOUSE.model_copy(update={"costs_are_relative": is_relative})
    assert summary_text.verdict(
        "curve", Saving(1000, *percents, Comfort(20, 0, 0)), house
    ).endswith(words)


def test_the_curve_is_as_low_as_its_allowance_of_cold_lets_it_be():
    conditions = Conditions.of(HOUSE, short_split().test)
    strict, lax = (run_lowest_curve(HOUSE, conditions, hours) for hours in (1, 20))
    assert cold_kelvin_hours(strict).mean() <= 1 < cold_kelvin_hours(lax).mean() <= 20
