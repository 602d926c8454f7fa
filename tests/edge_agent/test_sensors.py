import contextlib
import json
from datetime import UTC

import pytest
from hypothesis import given
from hypothesis import strategies as st

from heatpilot.edge_agent.clock import Now
from heatpilot.edge_agent.inputs import sensors
from heatpilot.edge_agent.inputs.payloads import BadPayload, Message
from heatpilot.edge_agent.inputs.readings import Inputs
from heatpilot.edge_agent.inputs.sensors import SensorChannel
from heatpilot.edge_agent.settings import Sensor, Settings

NOW = Now(1_768_219_200.0, 0.0)


def later(minutes):
    return Now(NOW.epoch_s + 60 * minutes, 60.0 * minutes)


def room_inputs(**sensor):
    return Inputs(Settings.model_validate({"sensors": {"indoor": sensor}}))


def feed(channel, payload, now=NOW, retained=False):
    channel.receive(Message("t", payload.encode(), retained), now, UTC)
    return channel.value(now)


@pytest.mark.parametrize(
    ("preset", "device", "topic", "payload"),
    [
        ("home-assistant", "ha/sensor/hall", "ha/sensor/hall/state", "20"),
        ("zigbee2mqtt", "up/hall", "zigbee2mqtt/up/hall", '{"battery":9,"temperature":20}'),
        ("tasmota", "hall", "tele/hall/SENSOR", '{"SI7021":{"Temperature":68},"TempUnit":"F"}'),
        ("esphome", "node/sensor/hall", "node/sensor/hall/state", " 20.0\n"),
        ("shelly", "ht", "ht/status/temperature:0", '{"id":0,"tC":20,"tF":68}'),
        ("shelly-rpc", "ht", "ht/events/rpc", '{"params":{"temperature:0":{"tC":20}}}'),
        ("heishamon", "Z1_Temp", "panasonic_heat_pump/main/Z1_Temp", "20"),
        ("ems-esp", "roomtemp", "ems-esp/boiler_data", '{"roomtemp":20}'),
        ("ems-esp-room", "hc2", "ems-esp/thermostat_data", '{"hc2":{"currtemp":20}}'),
        ("espaltherma", "Indoor temp. (R1T)", "espaltherma/ATTR", '{"Indoor temp. (R1T)":20}'),
        ("ebusd", "ctl/Room", "ebusd/ctl/Room", "20;ok"),
        ("ebusd-json", "ctl/Room", "ebusd/ctl/Room", '{"temp":{"value":20},"id":7}'),
    ],
)
def test_each_preset_reads_its_device(preset, device, topic, payload):
    inputs = room_inputs(preset=preset, device=device)
    inputs.receive(Message(topic, payload.encode()), NOW, UTC)
    assert inputs.indoor_c(NOW) == pytest.approx(20)


@pytest.mark.parametrize(
    "bad", ["unavailable", "nan", "inf", "None", "", "-127", "85", "{}", "0.0"]
)
def test_a_bad_message_keeps_the_last_reading_and_its_age(bad):
    channel = SensorChannel(Sensor(), sensors.ROOM)
    feed(channel, "21.1")
    with pytest.raises(BadPayload):
        feed(channel, bad, later(100))
    assert (channel.value(later(150)), channel.value(later(151))) == (21.1, None)


def test_fahrenheit_is_suggested_and_never_guessed():
    with pytest.raises(BadPayload, match='unit = "F"'):
        feed(SensorChannel(Sensor(), sensors.ROOM), "69.8")


def test_a_message_without_the_field_is_no_news():
    channel = SensorChannel(Sensor(field=["temperature"]), sensors.ROOM)
    feed(channel, '{"temperature": 20.5}')
    assert feed(channel, '{"battery": 80}', later(149)) == 20.5
    assert channel.value(later(151)) is None


def test_a_jump_is_believed_once_it_is_confirmed():
    channel = SensorChannel(Sensor(), sensors.ROOM)
    feed(channel, "21")
    for minute in (1, 2):
        with pytest.raises(BadPayload, match="jump"):
            feed(channel, "9", later(minute))
    assert feed(channel, "9.1", later(3)) == 9.1


def test_a_fast_house_is_no_jump():
    channel = SensorChannel(Sensor(), sensors.ROOM)
    feed(channel, "18")
    assert feed(channel, "29.5", later(15)) == 29.5


def test_a_retained_room_reading_is_not_trusted_and_does_not_renew_a_live_one():
    inputs = room_inputs(topic="t")
    inputs.receive(Message("t", b"21", retained=True), NOW, UTC)
    assert inputs.indoor_c(NOW) is None
    inputs.receive(Message("t", b"21"), NOW, UTC)
    inputs.receive(Message("t", b"21", retained=True), later(140), UTC)
    assert (inputs.indoor_c(later(145)), inputs.indoor_c(later(155))) == (21, None)


def test_a_bridge_that_is_offline_voids_its_reading():
    inputs = room_inputs(preset="zigbee2mqtt", device="hall")
    inputs.receive(Message("zigbee2mqtt/hall", b'{"temperature":20}'), NOW, UTC)
    inputs.receive(Message("zigbee2mqtt/hall/availability", b'{"state":"offline"}'), NOW, UTC)
    assert inputs.indoor_c(NOW) is None


def test_an_unknown_state_is_neither_on_nor_off():
    channel = SensorChannel(Sensor(), sensors.FLAG)
    assert (feed(channel, "ON"), feed(channel, "0")) == (1, 0)
    with pytest.raises(BadPayload):
        feed(channel, "-1")


def test_a_compressor_frequency_becomes_a_share():
    channel = SensorChannel(Sensor(full_scale=80), sensors.SHARE)
    assert (feed(channel, "20"), feed(channel, "84")) == (0.25, 1)


scalars = st.none() | st.booleans() | st.floats() | st.integers() | st.text(max_size=8)
keys = st.sampled_from(["a", "t", "time", "unit"])
documents = st.recursive(scalars, lambda inner: st.lists(inner) | st.dictionaries(keys, inner))


@given(
    st.binary() | documents.map(lambda document: json.dumps(document).encode()),
    st.sampled_from(
        [{}, {"field": ["t"], "time_field": ["time"], "unit_field": ["unit"]}, {"field": ["*", 0]}]
    ),
)
def test_any_payload_is_a_plausible_reading_or_is_refused(payload, sensor):
    channel = SensorChannel(Sensor(**sensor), sensors.ROOM)
    with contextlib.suppress(BadPayload):
        channel.receive(Message("t", payload), NOW, UTC)
    assert channel.last is None or -20 <= channel.last.value <= 50
