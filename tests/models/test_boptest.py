import pytest

from heatpilot.models import BOPTEST_ACTOR
from heatpilot.shared.actor_file import ActorFile
from heatpilot.trainer.evaluation.kpis import on_case, run_case, run_period
from heatpilot.trainer.sim.boptest.boundary import generated_boundary, read_boundary
from heatpilot.trainer.sim.boptest.physics import random_variants
from heatpilot.trainer.sim.boptest.twin import Twin


@pytest.fixture(scope="module")
def actor():
    return ActorFile.load(BOPTEST_ACTOR)


def test_it_beats_the_pi_on_twins_that_are_a_tenth_off(actor):
    twins = Twin(generated_boundary("highly_dynamic"), random_variants(8, spread=0.1, seed=1))
    runs = [(twins.begin(16), run_case(twins, on_case(each)))[1] for each in (actor, None)]
    for ours, pi in zip(*runs, strict=True):
        assert ours.cost_tot < 0.85 * pi.cost_tot
        assert ours.tdis_tot < pi.tdis_tot


@pytest.mark.parametrize(
    ("period", "cost", "kelvin_hours"), [("peak", 0.63, 1), ("typical", 0.255, 4.5)]
)
def test_it_beats_published_mpc_in_the_cases_weather(actor, real_data, period, cost, kelvin_hours):
    twin = Twin(read_boundary(real_data / "boptest/boundary_900s.csv", "highly_dynamic"))
    kpis = run_period(twin, actor, period)
    assert kpis.cost_tot <= cost
    assert kpis.tdis_tot <= kelvin_hours
