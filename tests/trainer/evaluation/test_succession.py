import numpy as np
import pytest

from heatpilot.trainer.evaluation.succession import Showing, Succession
from heatpilot.trainer.evaluation.wet.runs import WetScores

HOUSES = 40
BILLS = np.linspace(20, 40, HOUSES)


def scores(share_of_bill, **misses):
    fields = (
        dict.fromkeys(WetScores._fields, 0.0) | misses | {"cost_per_week": BILLS * share_of_bill}
    )
    return WetScores(**{name: np.broadcast_to(value, HOUSES) for name, value in fields.items()})


def judged(candidate, in_charge, alone=None):
    alone = alone or scores(1.0)
    return Succession.of(*(Showing.of_wet(one, alone) for one in (candidate, in_charge, alone)))


def test_a_cheaper_candidate_in_comfort_takes_over():
    verdict = judged(scores(0.92, cold_kh_per_week=1.2), scores(0.95))
    assert not verdict.objection
    assert verdict[:3] == pytest.approx((8, 5, 3))


@pytest.mark.parametrize(
    ("candidate", "in_charge", "objection"),
    [
        (scores(0.95), scores(0.95), "gains 0.00 points"),
        (scores(0.945 + 0.1 * (-1.0) ** np.arange(HOUSES)), scores(0.95), "are needed"),
        (scores(1.02), scores(1.1), "no better than no actor"),
        (scores(0.7, cold_kh_per_week=2.0), scores(0.95), "under the band"),
        (scores(0.7, coldest_k=1.2), scores(0.95), "worst falls"),
        (scores(0.7, hot_kh_per_week=3.0), scores(0.95), "over the band"),
        (scores(0.7, missing_tap_percent=0.8), scores(0.95), "taps"),
        (scores(0.7, starts_per_day=4.0), scores(0.95), "starts"),
        (scores(np.nan), scores(0.95), "no better"),
    ],
)
def test_a_candidate_is_withheld(candidate, in_charge, objection):
    assert objection in judged(candidate, in_charge).objection


def test_a_dearer_candidate_takes_over_from_one_that_leaves_the_house_cold():
    assert not judged(scores(0.96), scores(0.94, cold_kh_per_week=10.0)).objection


def test_a_pump_that_is_cheap_because_its_curve_is_too_low_is_no_bar():
    cold = scores(1.0, cold_kh_per_week=200.0)
    assert not judged(scores(1.05), scores(1.08), cold).objection


def test_heat_that_no_controller_avoids_is_not_held_against_the_candidate():
    sunny = {"hot_kh_per_week": 30.0}
    assert not judged(scores(0.9, **sunny), scores(0.95, **sunny), scores(1.0, **sunny)).objection
