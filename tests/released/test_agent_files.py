"""A released agent's settings, state, log and orders, and the harness's scenarios."""

import json
import shutil
import tomllib
from datetime import UTC, datetime, timedelta

import pytest
from pydantic import TypeAdapter

from heatpilot.edge_agent.settings import Settings, load_settings
from heatpilot.edge_agent.store import Store
from heatpilot.shared import orders
from heatpilot.trainer.hil.scenario import read_scenario
from tests.support.released import RELEASED, VERSIONS, assert_holds, names_of
from tests.support.site import site  # noqa: F401

AGENTS = names_of("*/agent-*")
OPT_IN = tomllib.loads((RELEASED / "0.2.0/rollout/operator.toml").read_text())


def stored(agent, name):
    return json.loads((RELEASED / agent / f"home.played.{name}").read_text())


def as_json(value):
    return TypeAdapter(type(value)).dump_python(value, mode="json")


@pytest.mark.parametrize("agent", AGENTS)
@pytest.mark.parametrize("name", ["state.json", "recent.json"])
def test_either_copy_of_the_state_keeps_every_value(agent, name, tmp_path):
    for kept in name, "house.json":
        shutil.copy(RELEASED / agent / f"home.played.{kept}", tmp_path)
    store = Store(Settings(state_dir=tmp_path, clock="mqtt"))
    state, old = store.load(), stored(agent, name) | {"format": 2}
    for step, old_step in (state.opening, old["opening"]), (state.closing, old["closing"]):
        heat, lift_k = old_step["room"].pop("heat_sum"), old_step["room"].pop("lift_sum_k")
        if step.demand.moments[2]:
            assert step.demand.normal_matrix[2][0] / step.demand.moments[2] == pytest.approx(
                heat / lift_k
            )
    assert_holds(as_json(state), old)
    assert_holds(as_json(store.load_info()), stored(agent, "house.json"))


@pytest.mark.parametrize("agent", AGENTS)
def test_the_agent_goes_on_with_its_state_and_log(site, agent):  # noqa: F811
    folder = shutil.copytree(RELEASED / agent, site.folder / "state")
    state, log = stored(agent, "state.json"), folder / "home.played.log.jsonl"
    before = log.read_text().splitlines()
    settings = OPT_IN if (folder / "home.played.rollout.json").exists() else {}
    if "curve-shift" in agent:
        site.actor, settings = (
            RELEASED / "0.1.0/starter/actor.onnx",
            {"output": {"kind": "curve_shift"}},
        )
    elif not settings:
        site.actor = RELEASED / "0.1.0/train/actor.onnx"
    site.time = datetime.fromtimestamp(state["epoch_s"], UTC) + timedelta(minutes=15)
    site.start(**settings)
    last = json.loads(before[-1])
    status = site.step(last["indoor_c"], last["outdoor_c"])
    site.stop()

    assert (status["mode"], status["target_c"], status["actor"]) == ("actor", 21, state["actor_id"])
    *old, new = log.read_text().splitlines()
    assert old == before
    assert json.loads(new).keys() >= last.keys()
    assert not list(folder.glob("*.unread"))


def test_a_signed_order_is_still_accepted():
    message = (RELEASED / "0.2.0/rollout/order.txt").read_bytes()
    orders.require_signature(message, OPT_IN["operator_key"])
    assert_holds(as_json(orders.read_unverified(message)), json.loads(message.partition(b" ")[2]))


def test_the_settings_that_init_wrote_keep_every_value():
    path = RELEASED / "0.2.0/init/edge.toml"
    settings = load_settings(path)
    assert (settings.mode, settings.timezone) == ("shadow", "Europe/Berlin")
    assert (settings.tariff.fee_per_kwh, settings.tariff.vat_percent) == (0.15, 19)
    assert (settings.prices.zone, settings.weather.latitude) == ("DE-LU", 52.5)


@pytest.mark.parametrize("version", VERSIONS)
def test_a_scenario_keeps_every_fault(version):
    path = RELEASED / version / "scenario.toml"
    expected = json.loads(path.with_suffix(".read.json").read_text())
    assert_holds(as_json(read_scenario(path)), expected)
