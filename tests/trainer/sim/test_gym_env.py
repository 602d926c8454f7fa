import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from heatpilot.shared.guard import PumpLimits
from heatpilot.shared.tariff import Tariff
from heatpilot.shared.validation import UserError
from heatpilot.trainer.data.sources import load_split
from heatpilot.trainer.sim.conditions import Conditions
from heatpilot.trainer.sim.gym_spaces import flat_observation, flat_policy
from heatpilot.trainer.sim.house_file import EXAMPLE_HOUSE, read_house
from heatpilot.trainer.sim.linear import house_plant
from heatpilot.trainer.sim.rollout import Simulation, simulate

ID = "heatpilot.trainer.sim.gym:heatpilot/House-v0"
STEPS = 48
HOUSE = read_house(EXAMPLE_HOUSE)
UNLIMITED = HOUSE.model_copy(
    update={"heat_pump": HOUSE.heat_pump.model_copy(update=PumpLimits().model_dump())}
)
WEEK = load_split(None, None, None).test[2]
# It has room for one episode, so every reset starts at the same step.
ONE_EPISODE = {"seasons": [WEEK.cut(0, STEPS + 96)], "episode_steps": STEPS}


def play(env, policy):
    seen, _ = env.reset(seed=0)
    steps = []
    for _ in range(STEPS):
        seen, *outcome = env.step(policy(seen))
        steps.append((seen, *outcome))
    return steps


def column(steps, name):
    return np.array([info[name] for *_, info in steps])


def too_cool(seen):
    return np.tanh(-1 - 2 * seen[..., :1])


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("discrete", [False, True])
def test_gymnasiums_checker_passes(discrete):
    check_env(gymnasium.make(ID, building=str(EXAMPLE_HOUSE), discrete=discrete).unwrapped)


def test_the_reward_is_the_papers_and_the_end_a_truncation():
    steps = play(gymnasium.make(ID, building=HOUSE, comfort_weight=2, **ONE_EPISODE), too_cool)
    _, rewards, terminated, truncated, _ = zip(*steps, strict=True)
    assert not any(terminated)
    assert truncated == (False,) * (STEPS - 1) + (True,)
    lower_c = Conditions.of(HOUSE, [WEEK]).lower_c[0, :STEPS]
    too_cold_k = np.maximum(lower_c - column(steps, "indoor_c"), 0)
    assert too_cold_k.any()
    np.testing.assert_allclose(column(steps, "comfort_reward"), -2 * too_cold_k**2)
    np.testing.assert_allclose(rewards, -2 * too_cold_k**2 + column(steps, "cost_reward"))
    assert np.corrcoef(column(steps, "cost"), column(steps, "cost_reward"))[0, 1] < -0.999999


def test_a_policy_run_as_a_controller_does_what_it_did_in_the_environment():
    steps = play(gymnasium.make(ID, building=UNLIMITED, **ONE_EPISODE), too_cool)
    conditions = Conditions.of(UNLIMITED, ONE_EPISODE["seasons"])
    run = simulate(house_plant(UNLIMITED), flat_policy(too_cool), conditions)
    np.testing.assert_allclose(run.indoor_c[0], column(steps, "indoor_c"))
    np.testing.assert_allclose((run.electricity_kwh * run.price)[0], column(steps, "cost"))


def test_the_vector_environment_equals_single_ones_and_resets_itself():
    actions = np.float32([[-0.9], [0.1], [1.0]])
    vector = gymnasium.make_vec(ID, num_envs=3, **ONE_EPISODE)
    singles = gymnasium.make_vec(ID, num_envs=3, vectorization_mode="sync", **ONE_EPISODE)
    np.testing.assert_allclose(vector.reset(seed=0)[0], singles.reset(seed=0)[0], atol=1e-6)
    for _ in range(STEPS + 3):
        (*ours, info), (*theirs, their_info) = vector.step(actions), singles.step(actions)
        assert info.keys() == their_info.keys()
        for one, other in zip(
            [*ours, *info.values()], [*theirs, *map(their_info.get, info)], strict=True
        ):
            np.testing.assert_allclose(one, other, atol=1e-6)


def test_episodes_start_all_over_the_seasons_but_never_cross_between_them():
    seasons = [WEEK.cut(first, 2 + 96 + 1) for first in (0, 300)]
    vector = gymnasium.make_vec(ID, num_envs=64, seasons=seasons, episode_steps=2)
    assert len(np.unique(vector.reset(seed=0)[0].round(4), axis=0)) == 4


def test_the_pumps_limits_bind_and_levels_are_quarters():
    env = gymnasium.make(ID, discrete=True, **ONE_EPISODE)
    env.reset(seed=0)
    applied = [env.step(level)[-1]["modulation"] for level in (3, 0, 0, 4, 1)]
    assert applied == [0.75, HOUSE.heat_pump.min_modulation, 0, 1, 0.25]


def test_the_pump_stops_above_the_band():
    steps = play(gymnasium.make(ID, discrete=True, **ONE_EPISODE), lambda _: 4)
    upper_c = Conditions.of(HOUSE, [WEEK]).upper_c[0, 1:STEPS]
    is_hot = column(steps, "indoor_c")[:-1] > upper_c + 0.5
    assert is_hot.any()
    assert not column(steps, "modulation")[1:][is_hot].any()


def test_the_currency_changes_neither_observation_nor_reward():
    def outcomes(spot_factor):
        house = HOUSE.model_copy(update={"tariff": Tariff(spot_factor=spot_factor)})
        steps = play(gymnasium.make(ID, building=house, **ONE_EPISODE), too_cool)
        return [[*seen, reward] for seen, reward, *_ in steps]

    np.testing.assert_allclose(outcomes(11), outcomes(1), atol=1e-5)


def test_a_forecast_with_unknown_slots_is_refused():
    seen = Simulation.of(house_plant(HOUSE), Conditions.of(HOUSE, [WEEK])).observe()
    with pytest.raises(ValueError, match="all 96 slots"):
        flat_observation(seen.replace(known_slots=seen.known_slots / 2))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"episode_steps": 673}, "lower episode_steps"),
        ({"comfort_wieght": 1}, "use comfort_weight"),
        ({"prices": "prices.csv"}, "either seasons, or"),
    ],
)
def test_a_wrong_argument_is_named(arguments, message):
    with pytest.raises(UserError, match=message):
        gymnasium.make(ID, seasons=[WEEK], **arguments)
