"""Whatever is heard, in any order: from the readings to the value that the device holds."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import TypeAdapter

from heatpilot.edge_agent import lever
from heatpilot.edge_agent.state import StoredState
from heatpilot.shared import topics
from tests.support.actors import echo, write_actor
from tests.support.in_process import InProcessAgent, price_rows

STORED = TypeAdapter(StoredState)
OUTPUTS = {
    "shift": ({"kind": "curve_shift", "max_drop": 1}, 2),
    "cap": ({"kind": "power_cap"}, 85),
    "sg": ({"kind": "sg_ready"}, 0),
    "flow": ({"kind": "flow_temperature", "neutral": 35, "highest": 50}, 33),
}
events = st.fixed_dictionaries(
    {
        "indoor_c": st.none() | st.floats(17, 25) | st.sampled_from([5, 35, 70, "nan"]),
        "outdoor_c": st.none() | st.floats(-30, 40),
        "wish": st.floats(0, 1),
        "cap": st.sampled_from([1, 1, 1, 0.5, 0.123, 0]),
        "hot_water": st.sampled_from([0, 0, 1]),
        "cooling": st.sampled_from([0, 0, 0, 1]),
        "mode": st.sampled_from(["auto", "auto", "auto", "off", "boost", "away", "shadow"]),
        "crashes": st.booleans(),
        "steps": st.integers(1, 12),
    }
)


@pytest.fixture(scope="module")
def actor(tmp_path_factory):
    return write_actor(tmp_path_factory.mktemp("actor") / "actor.onnx", echo("price"))


def played(actor, name, script, steps):
    """For each step: its event, its status, the device's value, and the writes that it got."""
    output, held = OUTPUTS[name]
    agent = InProcessAgent(actor, output=output)
    flat = [(event, at == 0) for event in script for at in range(event["steps"])]
    for event, begins in (flat * steps)[:steps]:
        writes = 0
        if begins and event["crashes"] and agent.writes:
            if agent.write.will is not None:
                held, writes = agent.write.will, 1
            stored = STORED.validate_json(STORED.dump_json(agent.state))
            agent.state = replace(stored, device=lever.after_will(stored.device))
        agent.own(mode=event["mode"], boost_steps_left=8)
        agent.hear(topics.PRICES, price_rows(agent.time, [event["wish"]]))
        agent.hear(topics.SETPOINT, agent.settings.output.payload(held))
        for sensor in ("cap", "hot_water", "cooling"):
            agent.hear(f"sensor/{sensor}", event[sensor])
        status = agent.step(event["indoor_c"], event["outdoor_c"])
        if agent.write.send is not None:
            held, writes = agent.write.send, writes + 1
        assert agent.write.will in (None, OUTPUTS[name][1])
        assert (agent.write.will is None) == (held == OUTPUTS[name][1])
        yield event, status, held, writes


@pytest.mark.parametrize("name", OUTPUTS)
@settings(max_examples=25, deadline=None, derandomize=True)
@given(script=st.lists(events, min_size=1, max_size=10))
def test_the_device_is_within_its_limits_and_handed_back_when_it_must_be(actor, name, script):
    own = OUTPUTS[name][1]
    lowest, highest = {"shift": (-5, 5), "cap": (0, 85), "sg": (-1, 1), "flow": (20, 50)}[name]
    for event, status, held, _ in played(actor, name, script, 48):
        assert lowest <= held <= highest
        assert held == round(held)
        assert 0 <= status["modulation"] <= event["cap"]
        if event["mode"] == "shadow":
            assert held == own
        elif name == "cap":
            assert held <= 100 * event["cap"]
        if event["cap"] == 1:
            is_blind = status["believed_c"] is None and event["mode"] != "off"
            assert held == own or not (event["cooling"] or is_blind)
            assert held == own or not (event["hot_water"] and name in ("cap", "sg"))


@pytest.mark.parametrize("name", OUTPUTS)
@settings(max_examples=8, deadline=None, derandomize=True)
@given(script=st.lists(events, min_size=2, max_size=10))
def test_short_of_a_cap_frost_or_overheat_no_day_exceeds_the_budget(actor, name, script):
    script = [
        event | {"cap": 1, "indoor_c": 19 + 3 * event["wish"], "steps": 1} for event in script
    ]
    writes = [count for *_, count in played(actor, name, script, 150)]
    assert np.convolve(writes, np.ones(96)).max() <= 24
