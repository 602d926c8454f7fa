"""`heatpilot rollout`, through a real broker to a real agent."""

import json
import socket
import tomllib
from pathlib import Path

import pytest

from heatpilot.shared import topics
from heatpilot.shared.ids import short_id
from tests.support.actors import nan_when_warm, steady, write_actor


@pytest.fixture
def opt_in(heatpilot):
    return tomllib.loads(heatpilot("rollout key")[1])


def new_actor(path, policy):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    return short_id(write_actor(Path(path), policy).read_bytes())


def outcomes(out):
    return {row["site"]: row["outcome"] for row in json.loads(out)["sites"]}


def test_a_key_is_private_and_never_replaced(heatpilot, opt_in):
    assert Path("operator.key").stat().st_mode & 0o077 == 0
    assert json.loads(heatpilot("rollout key --json")[1]) == opt_in
    Path("notes").write_text("mine")
    assert heatpilot("rollout key --key notes")[0] == 2
    assert Path("notes").read_text() == "mine"


def test_an_actor_goes_out_outlives_a_kill_and_comes_back(site, operator, opt_in):
    site.start(**opt_in)
    own_id, first = site.step()["actor"], new_actor("run/actor.onnx", steady(0.25))
    code, out, _ = operator("rollout publish run --site home")
    assert (code, out.split()) == (0, ["home", "running", first, "1", "running"])
    assert (site.step()["actor"], site.step()["modulation"]) == (first, 0.25)

    site.stop(kill=True)
    site.start(**opt_in)
    assert site.step()["actor"] == first
    assert first in operator("health")[1]

    second = new_actor("second.onnx", steady(0.75))
    assert second in operator("rollout publish second.onnx --site home")[1]
    for _ in range(2):
        assert operator("rollout back --site home")[0] == 0
        assert site.step()["actor"] == first
    assert operator("rollout back --site home --all-the-way")[0] == 0
    assert site.step()["actor"] == own_id


def test_each_home_of_a_fleet_fares_on_its_own_and_an_order_waits(site, operator, opt_in):
    site.start(**opt_in)
    site.stop()
    ours = new_actor("fleet/home/actor.onnx", steady(0.25))
    for name in ("unknown/actor.onnx", "bad/actor.onnx", "poor/withheld.onnx", ".draft/actor.onnx"):
        new_actor(f"fleet/{name}", steady(1.5 if "bad" in name else 0.75))
    code, out, _ = operator("rollout publish fleet --wait 0 --json")
    assert (code, outcomes(out)) == (
        1,
        {"home": "pending", "unknown": "pending", "bad": "not_sent"},
    )
    answers = site.listen(topics.topic("home", topics.ANSWER))
    site.start(**opt_in)
    site.wait(lambda: answers and ours in answers[-1])
    assert site.step()["modulation"] == 0.25


def test_an_agent_that_has_not_opted_in_or_has_another_key_keeps_its_actor(
    site, operator, heatpilot, opt_in
):
    new_actor("new.onnx", steady(0.25))
    site.start()
    code, out, _ = operator("rollout publish new.onnx --site home --wait 0.5")
    assert (code, site.step()["modulation"]) == (1, pytest.approx(0.4))
    assert "no operator_key" in out

    site.stop()
    site.start(**opt_in)
    operator("rollout back --site home")
    heatpilot("rollout key --key other.key")
    code, out, _ = operator("rollout publish new.onnx --site home --key other.key --json")
    status = site.step()
    assert (code, outcomes(out), status["modulation"]) == (
        1,
        {"home": "refused"},
        pytest.approx(0.4),
    )
    assert "signature" in status["problems"][0]


def test_an_actor_that_keeps_failing_is_withdrawn_by_the_agent(site, operator, opt_in):
    site.start(**opt_in)
    own_id, answers = site.step()["actor"], site.listen(topics.topic("home", topics.ANSWER))
    new_actor("new.onnx", nan_when_warm)
    assert operator("rollout publish new.onnx --site home")[0] == 0
    assert {site.step(22)["cause"] for _ in range(4)} == {"bad_output"}
    site.wait(lambda: "reverted" in answers[-1])
    site.stop()
    site.start(**opt_in)
    assert site.step(22)["actor"] == own_id
    assert "was withdrawn, as its output was not finite" in operator("health")[1]


def test_two_deaths_in_mid_decision_withdraw_an_actor(site, operator, opt_in):
    site.start(**opt_in)
    own_id, answers = site.step()["actor"], site.listen(topics.topic("home", topics.ANSWER))
    new_actor("new.onnx", steady(0.25))
    operator("rollout publish new.onnx --site home")
    for _ in range(2):
        assert site.step()["actor"] != own_id
        site.stop(kill=True)
        (site.folder / "state/home.played.deciding").write_text("1")
        site.start(**opt_in)
    site.wait(lambda: "reverted" in answers[-1])
    assert site.step()["actor"] == own_id


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("publish a.onnx", "name its sites with --site"),
        ("publish absent --site home", "no such file"),
        ("publish . --site home", "holds no actor.onnx"),
        ("publish a.onnx --site a/#", "letters, digits"),
        ("publish operator.key --site home", "not an ONNX file"),
        ("publish a.onnx --site home --key absent", "heatpilot rollout key"),
        ("publish a.onnx --site home --key a.onnx", "a.onnx: "),
        ("publish a.onnx --site home --broker u:hunter2@127.0.0.1", "HOST:PORT"),
        ("publish a.onnx --site home", "cannot reach the broker"),
        ("back", "name the sites"),
    ],
)
def test_a_mistake_exits_2_with_its_cause(heatpilot, opt_in, command, cause):
    new_actor("a.onnx", steady(0.25))
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        action, _, rest = command.partition(" ")
        broker = f"--broker 127.0.0.1:{closed.getsockname()[1]}"
        code, _, err = heatpilot(f"rollout {action} {broker} {rest}")
    assert code == 2
    assert cause in err
    assert "hunter2" not in err
