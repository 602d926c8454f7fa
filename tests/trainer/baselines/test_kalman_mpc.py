from heatpilot.trainer.controllers.kalman_mpc import kalman_mpc
from heatpilot.trainer.controllers.mpc import run_mpc
from heatpilot.trainer.controllers.actor import run_closed_loop
from heatpilot.trainer.evaluation.metrics import score
from heatpilot.trainer.sim.heat_pump import HeatPump
from heatpilot.trainer.sim.linear import LinearPlant
from heatpilot.trainer.sim.conditions import Conditions, Simulation
from tests.support.training import short_split, spot_house


def test_it_holds_the_band_near_mpcs_cost_with_a_weaker_pump_than_its_model_has():
    house = spot_house().model_copy(update={"heat_pump": HeatPump(capacity_kw=13, cop=1)})
    conditions = Conditions.of(house, short_split().test)
    simulation = Simulation(LinearPlant.of([house]), conditions)
    scores = score(run_closed_loop(simulation, kalman_mpc(spot_house(), 2, margin_k=0.15)))
    assert scores.max_deviation_k < 0.1
    assert scores.cost < 1.08 * score(run_mpc(house, conditions)).cost
