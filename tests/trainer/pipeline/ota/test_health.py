import json
import time
from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from heatpilot.shared import topics
from heatpilot.trainer.pipeline.ota.health import CONDITIONS, health_of
from tests.support.site import needs_mosquitto


def status(age_s=0, **fields):
    sent = datetime.fromtimestamp(time.time() - age_s, UTC).isoformat()
    return json.dumps({"time": sent, "mode": "actor", "actor": "0123456789ab"} | fields).encode()


def leave(site, fleet):
    site.wire.connect()
    for name, payloads in fleet.items():
        for topic, payload in zip((topics.AVAILABILITY, topics.STATUS), payloads, strict=True):
            sent = site.wire.client.publish(topics.topic(name, topic), payload, 1, retain=True)
        site.wire.wait(sent.is_published)


def test_each_condition_is_told_apart_and_the_worst_comes_first(site, operator):
    fleet = {
        "healthy": (b"online", status()),
        "warning": (b"online", status(problems=["no price\x1b[2J"])),
        "fallback": (b"online", status(mode="fallback", cause="no_room")),
        "silent": (b"online", status(age_s=1500)),
        "offline": (b"offline", status()),
        "cold": (b"online", status(under_band_k=2.1)),
    }
    leave(site, fleet)
    code, out, _ = operator(f"health --json --site missing,{','.join(fleet)}")
    rows = [(row["site"], row["condition"]) for row in json.loads(out)["sites"]]
    assert (code, rows) == (1, [(condition, condition) for condition in CONDITIONS])
    assert "no price?[2J" in operator("health")[1]
    assert operator("health --site healthy")[0] == 0
    assert operator("health --site healthy,cold --tolerate 50")[0] == 0


def test_an_empty_broker_is_not_healthy(operator):
    assert operator("health")[0] == 1


@needs_mosquitto
def test_a_large_fleet_is_counted_whole_and_fits_a_screen(site, operator):
    leave(site, {f"h{n}": (b"online" if n % 50 else b"offline", status()) for n in range(1500)})
    lines = operator("health")[1].splitlines()
    assert lines[0] == "1,500 sites: 30 offline, 1,470 healthy"
    assert len(lines) < 30


def test_a_real_agent_is_seen_to_be_cold_and_then_offline(site, operator):
    site.start(schedule={"lower_c": 20, "upper_c": 23})
    site.step(17.5)
    assert "2.5 K under the band" in operator("health")[1]
    site.stop(kill=True)
    assert "1 site: 1 offline" in operator("health")[1]


@pytest.mark.parametrize("field", ["time", "sent_s", "mode", "under_band_k", "problems", "actor"])
@given(value=st.none() | st.floats() | st.integers() | st.text() | st.lists(st.text(), max_size=2))
def test_no_status_breaks_the_survey(field, value):
    assert health_of("home", b"online", status(**{field: value}), time.time()).detail.isprintable()
