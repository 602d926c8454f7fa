"""The loopback server beside what real BOPTEST servers said."""

import json

import pandas as pd
import pytest
import requests

from heatpilot.trainer.sim.boptest.opening import open_case
from tests.support.boptest import Server

# How far the twin may be from the Modelica model, whose powers are those of an instant.
TOLERANCES = {"reaTZon_y": 0.25, "reaTSup_y": 1.5, "reaTRet_y": 1.5, "reaPHeaPum_y": 350}
TOLERANCES |= {"oveHeaPumY_u": 0.15, "tdis_tot": 2, "cost_tot": 0.02, "ener_tot": 0.1}
TOLERANCES |= {"emis_tot": 0.02}


@pytest.fixture
def samples(real_data):
    return real_data / "boptest/api_samples"


@pytest.fixture
def server(real_data):
    with Server("0.6.0", real_data / "boptest/boundary_900s.csv") as server:
        yield server


def assert_alike(ours, theirs, key=None):
    """The twin has fewer measurements, and its PI shows its speed as a step's mean."""
    if isinstance(theirs, dict):
        assert ours.keys() <= theirs.keys()
        assert all(name.startswith(("rea", "weaSta")) for name in theirs.keys() - ours.keys())
        for name in ours:
            assert_alike(ours[name], theirs[name], name)
    elif key == "message":
        assert ours.startswith("WARNING") == theirs.startswith("WARNING")
    elif isinstance(theirs, float | int | list):
        assert ours == pytest.approx(theirs, abs=TOLERANCES.get(key, 0.01)), key
    else:
        assert ours == theirs


def test_a_live_servers_transcript_is_answered_alike(server, samples):
    for call in json.loads((samples / "v0.6_live_transcript.json").read_text()):
        reply = requests.request(call["method"], server.url + call["path"], json=call["body"])
        assert reply.status_code == call["http_status"], call
        ours, theirs = reply.json(), call["reply"]
        if call["path"] in ("/scenario", "/initialize") and reply.ok:
            # The twin keeps no power from its warm-up.
            values = theirs["payload"].get("time_period", theirs["payload"])
            values["reaPHeaPum_y"] = 0.0
        assert_alike(ours, theirs)


@pytest.mark.parametrize("kind", ["inputs", "measurements", "forecast_points"])
def test_its_points_are_real_ones(server, samples, kind):
    real = json.loads((samples / f"get_{kind}.json").read_text())
    ours = requests.get(f"{server.url}/{kind}").json()["payload"]
    assert ours == {name: real[name] | {"Description": ""} for name in ours}


def test_its_defaults_and_forecast_are_the_real_ones(server, samples):
    step_s = pd.read_csv(samples / "get_step.csv").value[0]
    assert requests.get(f"{server.url}/step").json()["payload"] == step_s
    real = pd.read_csv(samples / "put_forecast_all.csv")
    names = list(requests.get(f"{server.url}/forecast_points").json()["payload"])
    body = {"point_names": names, "horizon": 7200, "interval": 1800}
    ours = requests.put(f"{server.url}/forecast", json=body).json()["payload"]
    pd.testing.assert_frame_equal(
        pd.DataFrame(ours), real[list(ours)], check_dtype=False, atol=0.005
    )


def test_the_client_reads_a_live_servers_own_replies(server, samples):
    calls = json.loads((samples / "v0.6_live_transcript.json").read_text())
    with open_case(server.url) as case:
        for call in reversed(calls):
            server.mishaps[call["path"][1:]] = [lambda _, call=call: (200, call["reply"])]
        server.mishaps.pop("forecast")
        case.begin_period("peak")
        assert case.time_s == 16 * 86_400
        assert case.readings().applied[0] == pytest.approx([0.628, 1, 1], abs=1e-3)
        assert case.kpis()[0][:2] == pytest.approx((0.9087, 8.381), abs=1e-3)
