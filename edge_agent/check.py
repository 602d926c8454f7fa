"""`heatpilot-edge check`: tries all that the agent needs, and publishes nothing."""

import secrets
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from datetime import datetime
from typing import Literal
from zoneinfo import ZoneInfo

from heatpilot.edge_agent import lever, outdoors
from heatpilot.edge_agent.clock import Clock, Now
from heatpilot.edge_agent.inputs import fetch
from heatpilot.edge_agent.inputs.payloads import BadPayload, Message
from heatpilot.edge_agent.inputs.readings import Inputs
from heatpilot.edge_agent.mqtt_client import MqttClient, read_once
from heatpilot.edge_agent.outputs.heating import not_ready
from heatpilot.edge_agent.settings import Settings
from heatpilot.edge_agent.setup import ActorWatch
from heatpilot.edge_agent.state import Outdoors
from heatpilot.shared.steps import STEP_H

Finding = tuple[Literal["ok", "note", "MEND"], str, str]
_LINGER_S = 0.5


def check(settings: Settings, wait_s: float) -> bool:
    """Whether nothing needs mending."""
    verdicts = []
    for verdict, subject, text in _findings(settings, wait_s):
        print(f"{verdict:4}  {subject:9}  {text}", flush=True)
        verdicts.append(verdict)
    return "MEND" not in verdicts


def _findings(settings: Settings, wait_s: float) -> Iterator[Finding]:
    output = settings.output
    yield "ok", "settings", f"site {settings.site}, mode {settings.mode}, output {output.kind}"
    yield _state_dir(settings)
    actors = ActorWatch(settings)
    yield _actor(actors)
    if settings.operator_key:
        yield "ok", "roll-out", f"an actor signed for {settings.operator_key} outranks that one"
    zone, now = (
        ZoneInfo(actors.setup.timezone),
        Clock(None, is_trusted=settings.trust_clock).from_system(),
    )
    local = f"{datetime.fromtimestamp(now.epoch_s, zone):%a %Y-%m-%d %H:%M} in {zone.key}"
    if settings.clock == "mqtt":
        yield "note", "clock", 'played over MQTT; for a real house, remove clock = "mqtt"'
    elif not now.trusted:
        yield "MEND", "clock", f"{local}, but not synchronised; if it is right, set trust_clock"
    elif settings.timezone:
        yield "ok", "clock", local
    else:
        yield "note", "clock", f"{local}; if that is not the time in the house, set timezone"

    inputs = Inputs(settings)
    for service in fetch.services(settings):
        try:
            reply = Message(inputs.topics_of[service.name][0], fetch.fetch(service))
            inputs.receive(reply, now, zone)
        except (OSError, BadPayload) as error:
            yield "MEND", service.name, fetch.failure(service, error)
    yield from _listen(settings, inputs, now, zone, wait_s)


def _state_dir(settings: Settings) -> Finding:
    folder = settings.state_dir.absolute()
    try:
        nearest = next(place for place in (folder, *folder.parents) if place.exists())
        tempfile.TemporaryFile(dir=nearest).close()
    except OSError as error:
        return "MEND", "state", f"cannot write in {folder}: {error.strerror}; check state_dir"
    return "ok", "state", str(folder)


def _actor(actors: ActorWatch) -> Finding:
    # In a process of its own, because a build for another CPU kills whatever imports it.
    probe = "from heatpilot.shared.actor_file import load_onnxruntime; load_onnxruntime()"
    command = [sys.executable, "-P", "-c", probe]
    if code := subprocess.run(command, capture_output=True).returncode:
        return "MEND", "actor", f"onnxruntime fails to load here ({code}); install another version"
    if not actors.look():
        return "MEND", "actor", str(actors.problem)
    return "ok", "actor", f"{actors.path} ({actors.setup.actor_id})"


def _listen(
    settings: Settings, inputs: Inputs, now: Now, zone: ZoneInfo, wait_s: float
) -> Iterator[Finding]:
    # Another client id than the agent's, which may be running.
    link = MqttClient(
        settings.broker,
        f"heatpilot-check-{secrets.token_hex(3)}",
        subscriptions=list(inputs.receivers),
        on_message=lambda message: inputs.receive(message, now, zone),
    )
    deadline_s = time.monotonic() + max(wait_s, _LINGER_S)
    while link.maintain() and not link.failure and time.monotonic() < deadline_s:
        read_once([link], 0.1)
        if inputs.indoor_c(now) is not None and inputs.readings(now, zone.key).price:
            deadline_s = min(deadline_s, time.monotonic() + _LINGER_S)
    host, port = settings.broker.address
    if not link.is_up:
        cause = link.failure or "no answer"
        yield "MEND", "broker", f"{host}:{port}: {cause}; check [broker], and that it is running"
        return
    link.close()
    if link.problem:
        yield "MEND", "broker", link.problem
    yield "ok", "broker", f"{host}:{port}, {'with' if settings.broker.uses_tls else 'without'} TLS"
    yield from _topics(settings, inputs, now, zone)


def _topics(settings: Settings, inputs: Inputs, now: Now, zone: ZoneInfo) -> Iterator[Finding]:
    for refusal in inputs.refusals(now):
        yield "MEND", "payload", refusal
    seen = inputs.readings(now, zone.key)
    for name, channel in inputs.channels.items():
        topic, value = inputs.topics_of[name][0], channel.value(now)
        if channel.last and value is None:
            yield "MEND", name, f"{topic}: its sensor is offline, or its reading is too old"
        elif channel.last:
            age = "" if channel.last.age_is_known else ", retained and so of unknown age"
            yield "ok", name, f"{value:g} on {topic}{age}"
        elif name in ("indoor", "outdoor") or channel.sensor.topic:
            advice = "check the topic, or --wait longer if the sensor seldom reports"
            yield "note", name, f"nothing yet on {topic}; {advice}"
    output = settings.output
    if output.kind != "modulation" and (cause := not_ready(output, seen)):
        yield "MEND", "output", cause
    elif seen.setpoint and not output.resets:
        own = f"{seen.setpoint.value:g}"
        yield "ok", "output", f"unless the agent wrote {own}, it is yours, and is handed back to"
    tank, read_back = settings.hot_water, seen.tank_setpoint
    if tank and (cause := lever.not_ready(tank, read_back, seen.has_tank_read_back)):
        yield "MEND", "hot water", cause
    if settings.prices.all_in and settings.tariff.model_fields_set & {"fee_per_kwh", "vat_percent"}:
        yield "note", "tariff", "not added, as these prices are all-in; else set all_in = false"
    if problem := outdoors.follow(Outdoors(), seen, 0.0)[0].problem:
        yield "MEND", "outdoor", problem
    forecasts = (("prices", seen.price, "per kWh"), ("weather", seen.outdoor_ahead_c, "°C"))
    for name, values, unit in forecasts:
        if values:
            yield "ok", name, f"{values[0]:.4g} {unit} now, {len(values) * STEP_H:g} hours known"
        else:
            where = ", ".join(inputs.topics_of[name])
            advice = "publish them retained, or have them fetched"
            yield "note", name, f"none for now on {where}; {advice}"
