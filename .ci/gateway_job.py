"""Runs the installed agent against a broker on loopback, until its actor heats a cold room."""

import json
import os
import socket
import subprocess
import sys
import time
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

from paho.mqtt import publish, subscribe

assert not find_spec("torch"), "the gateway's install must not bring torch"
with socket.create_server(("127.0.0.1", 0)) as probe:
    port = probe.getsockname()[1]
address = {"hostname": "127.0.0.1", "port": port}

with TemporaryDirectory() as state:
    settings = {"SITE": "check", "CLOCK": "mqtt", "TIMEZONE": "UTC", "STATE_DIR": state}
    settings |= {"BROKER__HOST": "127.0.0.1", "BROKER__PORT": str(port)}
    # Without a config, Mosquitto listens on loopback alone.
    broker = subprocess.Popen(["mosquitto", "-p", str(port)], stderr=subprocess.DEVNULL)
    time.sleep(0.5)
    agent = subprocess.Popen(
        [Path(sys.executable).with_name("heatpilot-edge"), "run"],
        env=os.environ | {f"HEATPILOT_{name}": value for name, value in settings.items()},
    )
    try:
        subscribe.simple("heatpilot/check/availability", **address)
        day = {"start": "2025-01-06T00:00Z", "end": "2025-01-07T00:00Z", "value": 0.3}
        inputs = {"forecast/price": json.dumps([day]), "sensor/outdoor_c": "0"}
        inputs |= {"sensor/indoor_c": "19", "clock": "2025-01-06T07:00Z"}
        publish.multiple([(f"heatpilot/check/{t}", p, 1) for t, p in inputs.items()], **address)
        status = json.loads(subscribe.simple("heatpilot/check/status", **address).payload)
    finally:
        for process in agent, broker:
            process.terminate()
            process.wait()
assert (status["mode"], status["modulation"] > 0) == ("actor", True), status
print("The gateway's install heats a cold room at", status["modulation"])
