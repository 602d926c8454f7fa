import gc

import gymnasium
import numpy as np
import pytest
from gymnasium.envs.registration import EnvSpec
from gymnasium.utils.env_checker import check_env

from heatpilot.shared.validation import UserError
from heatpilot.trainer.evaluation.kpis import run_case
from heatpilot.trainer.sim.boptest.opening import open_case
from heatpilot.trainer.sim.boptest.twin import Twin
from heatpilot.trainer.sim.plant import Stateless
from tests.support.boptest import Server

TWIN = "heatpilot.trainer.sim.gym:heatpilot/Twin-v0"
BOPTEST = "heatpilot.trainer.sim.gym:heatpilot/Boptest-v0"


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("options", [{}, {"actuators": 3, "discrete": True}])
def test_gymnasiums_checker_passes(options):
    saved = gymnasium.make(TWIN, **options).spec.to_json()
    check_env(gymnasium.make(EnvSpec.from_json(saved)).unwrapped)


def test_a_period_ends_with_the_kpis_that_its_rewards_add_up_to():
    env = gymnasium.make(TWIN, period="peak", comfort_weight=2)
    seen, total, is_over = env.reset()[0], 0, False
    while not is_over:
        seen, reward, _, is_over, info = env.step(-np.sign(seen[:1]))
        total += reward
    with open_case("twin") as twin:
        twin.begin_period("peak")
        (kpis,) = run_case(twin, Stateless(lambda obs: 1.0 * (obs.indoor_c < obs.lower_c[:, 0])))
    assert info["starts_per_day"] == pytest.approx(kpis.pop("starts_per_day"), abs=0.1)
    assert {name: info[name] for name in kpis} == pytest.approx(kpis)
    assert -total == pytest.approx(192 * kpis.cost_tot + 2 * kpis.tdis_tot, rel=0.03)
    with pytest.raises(RuntimeError, match="reset"):
        env.step(np.ones(1))


def test_training_never_meets_a_test_period(monkeypatch):
    days, begin = [], Twin.begin
    monkeypatch.setattr(Twin, "begin", lambda twins, at: (days.extend(at), begin(twins, at)))
    envs = gymnasium.make_vec(TWIN, num_envs=2000)
    assert envs.reset(seed=0)[0].shape == (2000, 35)
    met = set(np.add.outer(days, range(7)).flat)
    assert met.isdisjoint([*range(16, 30), *range(108, 122), 200])
    assert {15, 30, 107, 122, 350} <= met


def test_a_level_holds_the_speed_the_fan_and_the_pump():
    envs = gymnasium.make_vec(TWIN, num_envs=3, actuators=3, discrete=True, episode_steps=1)
    envs.reset(seed=0)
    seen, _, _, truncated, info = envs.step(np.array([4 + 5 + 10, 5, 2 + 10]))
    assert info["modulation"].tolist() == [1, 0, 0.5]
    assert seen[:, 29:31].tolist() == [[1, 1], [1, -1], [-1, 1]]
    assert truncated.all()
    assert not envs.step(np.zeros(3))[3].any()


def test_a_server_gives_the_twins_episode_and_is_freed():
    with Server() as server:
        runs = []
        for name, more in (TWIN, {}), (BOPTEST, {"url": server.url}):
            with gymnasium.make(name, actuators=3, episode_steps=20, **more) as env:
                env.reset(seed=3), env.action_space.seed(3)
                steps = [env.step(env.action_space.sample()) for _ in range(20)]
            runs.append(
                [[*seen, reward, info.get("cost_tot", 0)] for seen, reward, *_, info in steps]
            )
        np.testing.assert_allclose(*runs, atol=1e-5)
        assert not server.tests

        env = gymnasium.make(BOPTEST, url=server.url)
        assert server.tests
        del env
        gc.collect()
        assert not server.tests
        with pytest.raises(UserError, match="a worker for each"):
            gymnasium.make_vec(BOPTEST, num_envs=2, url=server.url)


@pytest.mark.parametrize(
    ("options", "action", "cause"),
    [
        ({"discrete": True}, 5, "from 0 to 4"),
        ({"discrete": True, "actuators": 3}, -1, "from 0 to 19"),
        ({"actuators": 3}, [0.5], "takes 3 numbers"),
    ],
)
def test_an_action_outside_its_space_is_refused(options, action, cause):
    env = gymnasium.make(TWIN, **options).unwrapped
    env.reset(seed=0)
    with pytest.raises(ValueError, match=cause):
        env.step(action)
