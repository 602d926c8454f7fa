import numpy as np
import pandas as pd
import pytest
import torch
from scipy.integrate import solve_ivp

from heatpilot.shared.spec import Signals
from heatpilot.trainer.sim.heat_pump import HeatPump
from heatpilot.trainer.sim.house import Dynamics, House
from heatpilot.trainer.sim.house_file import EXAMPLE_HOUSE, read_house
from heatpilot.trainer.sim.linear import LinearPlant
from heatpilot.trainer.sim.rc_network import Link, Network, Node
from heatpilot.trainer.sim.rollout import instants, stack

NETWORK = Network(
    nodes=(
        Node(name="room", capacity_kwh_per_k=0.5, solar_aperture_m2=3, internal_gains_w=200),
        Node(name="floor", capacity_kwh_per_k=2, heat_share=1),
    ),
    links=(
        Link(between=("room", "outdoor"), w_per_k=150),
        Link(between=("floor", "room"), w_per_k=800),
    ),
)
PUMP = HeatPump(
    capacity_kw=((-10, 4), (10, 8)), cop=((-10, 2), (10, 4)), min_modulation=0.2, part_load_loss=0.1
)
HOUSE = House(name="two nodes", dynamics=NETWORK.discretise(), heat_pump=PUMP)


def tensor(values):
    return torch.tensor(values, dtype=torch.float64)


def roll_out(plant, state, modulation, outdoor_c, solar_w_m2):
    """The series are (steps, B), and the states after each step (steps, B, n)."""
    inputs = plant.prepare(Signals(outdoor_c=outdoor_c, solar_w_m2=solar_w_m2))
    states = [Signals(x=state)]
    for held, now in zip(modulation, instants(inputs), strict=True):
        states.append(plant.step(states[-1], Signals(modulation=held[:, None]), now))
    return stack(states[1:]).x


def test_a_step_solves_the_heat_equations_exactly():
    def slope_k_per_h(_, state):
        room, floor = state
        from_floor_kw = 0.8 * (floor - room)
        return (from_floor_kw - 0.15 * room + 0.3 + 0.2) / 0.5, (0.5 * 6 - from_floor_kw) / 2

    exact = solve_ivp(slope_k_per_h, (0, 0.25), [18, 27], rtol=1e-11, atol=1e-11).y[:, -1]
    inputs = tensor([[18, 27]]), tensor([[0.5]]), tensor([[0]]), tensor([[100]])
    np.testing.assert_allclose(roll_out(LinearPlant.of([HOUSE]), *inputs)[0, 0], exact, atol=1e-8)


def test_heat_put_in_is_stored_or_lost():
    modulation = tensor(np.random.default_rng(0).random((300, 1)))
    zeros, start = torch.zeros_like(modulation), tensor([[20, 20]])
    states = roll_out(LinearPlant.of([HOUSE]), start, modulation, zeros, zeros)[:, 0].numpy()
    gained_kwh = 0.25 * float((6 * modulation + 0.2).sum())
    stored_kwh = (states[-1] - 20) @ [0.5, 2]
    lost_kwh = 0.15 * np.trapezoid([20, *states[:, 0]], dx=0.25)
    assert stored_kwh + lost_kwh == pytest.approx(gained_kwh, rel=1e-4)


def test_the_steady_state_stays_under_the_holding_modulation():
    plant, outdoor_c = LinearPlant.of([HOUSE]), tensor([-5, 8])
    state = plant.steady_state(tensor([21, 21]), outdoor_c)
    held = tensor(HOUSE.holding_modulation(21, outdoor_c.numpy()))
    after = roll_out(plant, state, held[None], outdoor_c[None], tensor([[0, 0]]))[0]
    torch.testing.assert_close(after, state)
    torch.testing.assert_close(after[:, 0], tensor([21, 21]))


def test_houses_of_any_order_and_basis_run_together_as_alone():
    basis, (a, b, c) = np.array([[1, 2], [-3, 1]]), HOUSE.dynamics.model_dump().values()
    back = np.linalg.inv(basis)
    turned = Dynamics(a=(basis @ a @ back).tolist(), b=(basis @ b).tolist(), c=(c @ back).tolist())
    example = read_house(EXAMPLE_HOUSE)

    def rooms(*houses):
        plant, ones = LinearPlant.of(houses), torch.ones(30, len(houses), dtype=torch.float64)
        start = plant.steady_state(20 * ones[0], 3 * ones[0])
        return roll_out(plant, start, 0.9 * ones, -2 * ones, 50 * ones)[..., 0]

    together = rooms(HOUSE.model_copy(update={"dynamics": turned}), example)
    torch.testing.assert_close(together, torch.cat([rooms(HOUSE), rooms(example)], dim=1))


def test_gradients_of_temperature_and_electricity_are_right():
    plant, weather = LinearPlant.of([HOUSE, HOUSE]), torch.ones(3, 2, dtype=torch.float64)

    def outcomes(modulation):
        states = roll_out(plant, tensor([[20, 24]] * 2), modulation, weather, weather)
        return states, plant.electricity_kwh(modulation, plant.at_full_load(weather)[1])

    modulation = tensor([[0.1, 0.5], [0.9, 0.3], [0.6, 0.7]]).requires_grad_()
    assert torch.autograd.gradcheck(outcomes, modulation)


@pytest.mark.parametrize(
    ("outdoor_c", "modulation", "kw"),
    [(0, 1, 6 / 3), (-30, 1, 4 / 2), (5, 1, 7 / 3.5), (0, 0.5, 2 * (0.45 + 0.1)), (0, 0, 0)],
)
def test_electricity_follows_the_data_sheet_and_the_part_load_loss(outdoor_c, modulation, kw):
    plant = LinearPlant.of([HOUSE])
    full_kwh = plant.at_full_load(tensor([outdoor_c]))[1]
    assert plant.electricity_kwh(tensor([modulation]), full_kwh).item() == pytest.approx(kw / 4)


def test_the_authors_run_is_reproduced(real_data):
    plant = LinearPlant.of([read_house(real_data / "buildings" / "home_18.json")])
    run = pd.read_csv(real_data / "paper" / "mpc_building_18.csv")
    season = pd.read_csv(real_data / "paper" / "weather_price_15min.csv")[: len(run)]
    columns = run["action"], season["t_ambient_C"], season["solar_W_m2"]
    modulation, *weather = (tensor(column.to_numpy())[:, None] for column in columns)

    states = roll_out(plant, tensor([[21] * 5]), modulation, *weather)
    np.testing.assert_allclose(states[:, 0, 0], run["t_in_next_C"], atol=1e-3, rtol=0)
    electricity_kwh = plant.electricity_kwh(modulation, plant.at_full_load(weather[0])[1])
    cost = electricity_kwh[:, 0].numpy() @ season["price_eur_mwh"]
    assert cost == pytest.approx(169_769.94, rel=1e-6)
