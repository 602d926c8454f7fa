"""Everything that the agent has heard, by topic, and what of it holds now."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import tzinfo
from typing import NamedTuple

import numpy as np

from heatpilot.edge_agent.clock import Now
from heatpilot.edge_agent.inputs import sensors
from heatpilot.edge_agent.inputs.forecasts import Forecast, read_prices, read_pv, read_weather
from heatpilot.edge_agent.inputs.payloads import Message
from heatpilot.edge_agent.inputs.sensors import SensorChannel
from heatpilot.edge_agent.settings import Sensor, Settings
from heatpilot.shared import topics
from heatpilot.shared.levers import SG_BLOCK
from heatpilot.shared.steps import HORIZON_SLOTS, STEP_S, STEPS_PER_HOUR
from heatpilot.shared.tariff import LocalTimes
from heatpilot.shared.wet_spec import OPTIONAL_READINGS

_COMPLAINT_S = 3600
# Some forecasts begin at the next full hour.
_MOST_BRIDGED_SLOTS = 2 * STEPS_PER_HOUR
_SENSORS = {
    "indoor": (topics.INDOOR, sensors.ROOM),
    "outdoor": (topics.OUTDOOR, sensors.OUTSIDE),
    "applied": (topics.APPLIED, sensors.SHARE),
    "cap": (topics.CAP, sensors.SHARE),
    "defrost": (topics.DEFROST, sensors.FLAG),
    "hot_water": (topics.HOT_WATER, sensors.FLAG_OR_SHARE),
    "setpoint": (topics.SETPOINT, sensors.SETTING),
    "ready": (topics.READY, sensors.FLAG),
    "follows_room": (topics.FOLLOWS_ROOM, sensors.FLAG),
    "cooling": (topics.COOLING, sensors.FLAG),
    "tank_setpoint": (topics.TANK_SETPOINT, sensors.SETTING),
    "flow": (topics.sensor("flow_c"), sensors.WATER),
    "tank": (topics.sensor("tank_c"), sensors.WATER),
    "power": (topics.sensor("power_w"), sensors.POWER),
    "heat": (topics.sensor("heat_w"), sensors.SIGNED_POWER),  # a defrost takes heat back
    "pv": (topics.sensor("pv_w"), sensors.POWER),
    "grid": (topics.sensor("grid_w"), sensors.SIGNED_POWER),
}
# The optional readings of a wet home, by the names that an actor and the log have for them.
_MEASURED = {
    signal: name
    for name, (topic, _) in _SENSORS.items()
    if (signal := topic.removeprefix(topics.sensor(""))) in OPTIONAL_READINGS
}

Receiver = Callable[[Message, Now, tzinfo], None]


class ReadBack(NamedTuple):
    """The setting that a device last reported, however long ago."""

    value: float
    age_steps: float


@dataclass(frozen=True)
class Readings:
    """None is unknown. Each forecast is the run of known slots from now."""

    indoor_c: float | None = None  # of several rooms, the coldest against its own band
    rooms_heard: tuple[int, ...] = ()
    rooms_unheard: Sequence[str] = ()  # their topics
    indoor_if_fahrenheit_c: float | None = None  # where the reading was refused as such
    outdoor_c: float | None = None
    applied: float | None = None
    cap: float = 1.0
    busy_with: str | None = None
    knows_hot_water: bool = False
    is_cooling: bool = False
    setpoint: ReadBack | None = None
    has_read_back: bool = False  # a topic was named for it, so it is waited for
    ready: bool = True
    follows_room: bool = False
    tank_setpoint: ReadBack | None = None
    has_tank_read_back: bool = False
    measured: Mapping[str, float] = field(default_factory=dict)
    price: Sequence[float] = ()
    export_price: Sequence[float] = ()
    pv_ahead_w: Sequence[float] = ()
    outdoor_ahead_c: Sequence[float] = ()
    solar_w_m2: Sequence[float] = ()


class Inputs:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self._price, self._outdoor_c, self._solar_w_m2 = Forecast(), Forecast(), Forecast()
        self._pv_w = Forecast()
        self._refusals: dict[str, tuple[float, str]] = {}
        self.channels: dict[str, SensorChannel] = {}
        self.topics_of: dict[str, tuple[str, ...]] = {}
        self.receivers: defaultdict[str, list[Receiver]] = defaultdict(list)
        for name, (default, quantity) in _SENSORS.items():
            self._add_sensor(name, getattr(settings.sensors, name), default, quantity)
        self._rooms = {"indoor": 0.0}
        for number, room in enumerate(settings.sensors.rooms, start=2):
            self._add_sensor(f"room {number}", room, room.topic, sensors.ROOM)
            self._rooms[f"room {number}"] = room.band_offset_k
        currency = settings.prices.currency or settings.tariff.currency
        self._price_feed = settings.prices.model_copy(update={"currency": currency})
        self._listen("pv forecast", settings.pv.topic, topics.PV, self._receive_pv)
        self._listen("prices", settings.prices.topic, topics.PRICES, self._receive_prices)
        self._listen("weather", settings.weather.topic, topics.WEATHER, self._receive_weather)

    def receive(self, message: Message, now: Now, zone: tzinfo) -> None:
        self._refusals.pop(message.topic, None)
        for receiver in self.receivers.get(message.topic, ()):
            try:
                receiver(message, now, zone)
            except Exception as error:  # BadPayload as a rule; no message may stop the heating
                self._refusals[message.topic] = (now.steady_s, f"{error!s:.200}")

    def refusals(self, now: Now) -> list[str]:
        """Why the latest message on a topic was not used."""
        return [
            f"{topic}: {cause}"
            for topic, (steady_s, cause) in self._refusals.items()
            if now.steady_s - steady_s < _COMPLAINT_S
        ]

    def indoor_c(self, now: Now) -> float | None:
        return min((room_c for room_c in self._rooms_c(now) if room_c is not None), default=None)

    def _rooms_c(self, now: Now) -> list[float | None]:
        """Each less its band's offset. A retained reading may be from a long dead sensor."""
        rooms_c = []
        for name, offset_k in self._rooms.items():
            channel = self.channels[name]
            room_c = channel.value(now) if channel.last and channel.last.age_is_known else None
            rooms_c.append(None if room_c is None else room_c - offset_k)
        return rooms_c

    def cap(self, now: Now) -> float:
        cap = self.channels["cap"].value(now)
        return 1.0 if cap is None else cap

    def busy_with(self, now: Now) -> str | None:
        if self.channels["hot_water"].value(now):
            return "hot water"
        return "defrost" if self.channels["defrost"].value(now) else None

    def readings(self, now: Now, timezone: str) -> Readings:
        settings, channels = self.settings, self.channels
        outdoor_c, rooms_c = channels["outdoor"].value(now), self._rooms_c(now)
        prices, export_prices = self._prices(now, timezone) if now.trusted else ((), ())
        heard = tuple(index for index, room_c in enumerate(rooms_c) if room_c is not None)
        room_topics = [self.topics_of[name][0] for name in self._rooms] if heard else []
        # A room's target can pass for a flow, but not for a shift.
        could_be_target = settings.output.kind == "flow_temperature"
        return Readings(
            indoor_c=self.indoor_c(now),
            rooms_heard=heard,
            rooms_unheard=[name for index, name in enumerate(room_topics) if index not in heard],
            indoor_if_fahrenheit_c=channels["indoor"].if_fahrenheit_c,
            outdoor_c=outdoor_c,
            applied=channels["applied"].value(now),
            cap=self.cap(now),
            busy_with=self.busy_with(now),
            knows_hot_water=channels["hot_water"].value(now) is not None,
            is_cooling=self._setup_flag("cooling", False, until_heard=False),
            setpoint=self._output_read_back(now),
            tank_setpoint=self._read_back("tank_setpoint", now),
            has_tank_read_back=settings.sensors.tank_setpoint.topic is not None,
            measured=self._measured(now),
            has_read_back=settings.sensors.setpoint.topic is not None,
            ready=self._setup_flag("ready", True, until_heard=False),
            follows_room=self._setup_flag("follows_room", False, until_heard=could_be_target),
            price=prices,
            export_price=export_prices,
            pv_ahead_w=self._pv_w.ahead(now.slot),
            outdoor_ahead_c=_bridged(self._outdoor_c, now.slot, outdoor_c),
            solar_w_m2=_bridged(self._solar_w_m2, now.slot, None),
        )

    def _setup_flag(self, name: str, by_default: bool, *, until_heard: bool) -> bool:
        """What the pump last said of its set-up, however long ago, if it has a topic for that."""
        channel = self.channels[name]
        if channel.last:
            return bool(channel.last.value)
        return by_default if channel.sensor.topic is None else until_heard

    def _prices(self, now: Now, timezone: str) -> tuple[Sequence[float], Sequence[float]]:
        """Of import and export. A tariff that ignores the spot price needs no feed."""
        tariff, is_all_in = self.settings.tariff, self.settings.prices.all_in
        needs_feed = tariff.spot_factor or tariff.export_spot_factor or is_all_in
        spot = np.array(self._price.ahead(now.slot) if needs_feed else [0.0] * HORIZON_SLOTS)
        times = None
        if tariff.periods:
            times = LocalTimes.of_steps(now.slot * STEP_S, len(spot), timezone)
        bought = spot if is_all_in else tariff.all_in(spot, times)
        return bought.tolist(), tariff.export_price(spot).tolist()

    def _measured(self, now: Now) -> dict[str, float]:
        """In lockstep, a message is the last step's mean already."""
        averages, measured = self.settings.clock == "system", {}
        for signal, name in _MEASURED.items():
            channel = self.channels[name]
            is_averaged = averages and channel.quantity.is_averaged
            if (value := channel.step_mean(now) if is_averaged else channel.value(now)) is not None:
                measured[signal] = value
        return measured

    def _read_back(self, name: str, now: Now) -> ReadBack | None:
        last = self.channels[name].last
        return last and ReadBack(last.value, (now.steady_s - last.steady_s) / STEP_S)

    def _output_read_back(self, now: Now) -> ReadBack | None:
        output, read_back = self.settings.output, self._read_back("setpoint", now)
        if read_back is None or output.kind != "sg_ready":
            return read_back
        if (payload := f"{read_back.value:g}") not in output.sg_payloads:
            return None
        return read_back._replace(value=SG_BLOCK + output.sg_payloads.index(payload))

    def _add_sensor(
        self, name: str, sensor: Sensor, default: str, quantity: sensors.Quantity
    ) -> None:
        channel = self.channels[name] = SensorChannel(sensor, quantity)
        self._listen(name, (sensor.topic,) if sensor.topic else (), default, channel.receive)
        if sensor.availability_topic:
            self.receivers[sensor.availability_topic].append(channel.receive_availability)

    def _listen(self, name: str, chosen: tuple[str, ...], default: str, receiver: Receiver) -> None:
        self.topics_of[name] = chosen or (topics.topic(self.settings.site, default),)
        for topic in self.topics_of[name]:
            self.receivers[topic].append(receiver)

    def _receive_prices(self, message: Message, now: Now, zone: tzinfo) -> None:
        self._price.update(read_prices(self._price_feed, message, now, zone), now)

    def _receive_pv(self, message: Message, now: Now, zone: tzinfo) -> None:
        self._pv_w.update(read_pv(self.settings.pv, message, now, zone), now)

    def _receive_weather(self, message: Message, now: Now, zone: tzinfo) -> None:
        outdoor_c, solar_w_m2 = read_weather(self.settings.weather, message, now, zone)
        self._outdoor_c.update(outdoor_c, now)
        self._solar_w_m2.update(solar_w_m2, now)


def _bridged(forecast: Forecast, slot: int, present: float | None) -> list[float]:
    """From now on. If the forecast begins a little later, a line leads there from the present."""
    for gap in range(_MOST_BRIDGED_SLOTS + 1):
        if ahead := forecast.ahead(slot + gap):
            start = ahead[0] if present is None else present
            line = [start + (ahead[0] - start) * index / gap for index in range(gap)]
            return (line + ahead)[:HORIZON_SLOTS]
    return []
