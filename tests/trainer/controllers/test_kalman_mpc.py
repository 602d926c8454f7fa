from heatpilot.trainer.controllers.kalman_mpc import KalmanMpc
from heatpilot.trainer.evaluation.metrics import metrics
from heatpilot.trainer.evaluation.runs import run_mpc
from heatpilot.trainer.sim.conditions import Conditions
from heatpilot.trainer.sim.heat_pump import HeatPump
from heatpilot.trainer.sim.linear import house_plant
from heatpilot.trainer.sim.rollout import simulate
from tests.support.training import short_split, spot_house


def test_it_holds_the_band_near_mpcs_cost_with_a_weaker_pump_than_its_model_has():
    house = spot_house().model_copy(update={"heat_pump": HeatPump(capacity_kw=13, cop=1)})
    conditions = Conditions.of(house, short_split().test)
    scores = metrics(
        simulate(house_plant(house), KalmanMpc(spot_house(), margin_k=0.15), conditions)
    )
    assert scores.max_deviation_k < 0.1
    assert scores.cost < 1.08 * metrics(run_mpc(house, conditions)).cost
