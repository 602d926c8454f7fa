"""Everything that the agent has heard, by topic, and what of it holds now."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import tzinfo
from typing import NamedTuple

import numpy as np

from heatpilot.edge_agent.clock import Now
from heatpilot.edge_agent.inputs import sensors
from heatpilot.edge_agent.inputs.forecasts import Forecast, read_prices, read_weather
from heatpilot.edge_agent.inputs.payloads import Message
from heatpilot.edge_agent.inputs.sensors import SensorChannel
from heatpilot.edge_agent.settings import Settings
from heatpilot.shared import topics
from heatpilot.shared.levers import SG_BLOCK
from heatpilot.shared.steps import HORIZON_SLOTS, STEP_S, STEPS_PER_HOUR

_COMPLAINT_S = 3600
# Some forecasts begin at the next full hour.
_MOST_BRIDGED_SLOTS = 2 * STEPS_PER_HOUR
_SENSORS = {
    "indoor": (topics.INDOOR, sensors.ROOM),
    "outdoor": (topics.OUTDOOR, sensors.OUTSIDE),
    "applied": (topics.APPLIED, sensors.SHARE),
    "cap": (topics.CAP, sensors.SHARE),
    "defrost": (topics.DEFROST, sensors.FLAG),
    "hot_water": (topics.HOT_WATER, sensors.FLAG),
    "setpoint": (topics.SETPOINT, sensors.SETTING),
    "ready": (topics.READY, sensors.FLAG),
    "follows_room": (topics.FOLLOWS_ROOM, sensors.FLAG),
    "cooling": (topics.COOLING, sensors.FLAG),
}

Receiver = Callable[[Message, Now, tzinfo], None]


class ReadBack(NamedTuple):
    """The setting that a device last reported, however long ago."""

    value: float
    age_steps: float


@dataclass(frozen=True)
class Readings:
    """None is unknown. Each forecast is the run of known slots from now."""

    indoor_c: float | None = None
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
    price: Sequence[float] = ()
    outdoor_ahead_c: Sequence[float] = ()
    solar_w_m2: Sequence[float] = ()


class Inputs:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._price, self._outdoor_c, self._solar_w_m2 = Forecast(), Forecast(), Forecast()
        self._refusals: dict[str, tuple[float, str]] = {}
        self.channels: dict[str, SensorChannel] = {}
        self.topics_of: dict[str, tuple[str, ...]] = {}
        self.receivers: defaultdict[str, list[Receiver]] = defaultdict(list)
        for name, (default, quantity) in _SENSORS.items():
            sensor = getattr(settings.sensors, name)
            channel = self.channels[name] = SensorChannel(sensor, quantity)
            self._listen(name, (sensor.topic,) if sensor.topic else (), default, channel.receive)
            if sensor.availability_topic:
                self.receivers[sensor.availability_topic].append(channel.receive_availability)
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
        """A retained reading does not count: its sensor may have died weeks ago."""
        channel = self.channels["indoor"]
        return channel.value(now) if channel.last and channel.last.age_is_known else None

    def cap(self, now: Now) -> float:
        cap = self.channels["cap"].value(now)
        return 1.0 if cap is None else cap

    def busy_with(self, now: Now) -> str | None:
        if self.channels["hot_water"].value(now):
            return "hot water"
        return "defrost" if self.channels["defrost"].value(now) else None

    def readings(self, now: Now) -> Readings:
        settings, channels = self._settings, self.channels
        prices, outdoor_c = self._price.ahead(now.slot), channels["outdoor"].value(now)
        if not settings.prices.all_in:
            prices = settings.tariff.all_in(np.array(prices)).tolist()
        # A room's target can pass for a flow, but not for a shift.
        could_be_target = settings.output.kind == "flow_temperature"
        return Readings(
            indoor_c=self.indoor_c(now),
            indoor_if_fahrenheit_c=channels["indoor"].if_fahrenheit_c,
            outdoor_c=outdoor_c,
            applied=channels["applied"].value(now),
            cap=self.cap(now),
            busy_with=self.busy_with(now),
            knows_hot_water=channels["hot_water"].value(now) is not None,
            is_cooling=self._setup_flag("cooling", False, until_heard=False),
            setpoint=self._read_back(now),
            has_read_back=settings.sensors.setpoint.topic is not None,
            ready=self._setup_flag("ready", True, until_heard=False),
            follows_room=self._setup_flag("follows_room", False, until_heard=could_be_target),
            price=prices if now.trusted else (),
            outdoor_ahead_c=_bridged(self._outdoor_c, now.slot, outdoor_c),
            solar_w_m2=_bridged(self._solar_w_m2, now.slot, None),
        )

    def _setup_flag(self, name: str, by_default: bool, *, until_heard: bool) -> bool:
        """What the pump last said of its set-up, however long ago, if it has a topic for that."""
        channel = self.channels[name]
        if channel.last:
            return bool(channel.last.value)
        return by_default if channel.sensor.topic is None else until_heard

    def _read_back(self, now: Now) -> ReadBack | None:
        if not (last := self.channels["setpoint"].last):
            return None
        output, value = self._settings.output, last.value
        if output.kind == "sg_ready":
            if f"{value:g}" not in output.sg_payloads:
                return None
            value = SG_BLOCK + output.sg_payloads.index(f"{value:g}")
        return ReadBack(value, (now.steady_s - last.steady_s) / STEP_S)

    def _listen(self, name: str, chosen: tuple[str, ...], default: str, receiver: Receiver) -> None:
        self.topics_of[name] = chosen or (topics.topic(self._settings.site, default),)
        for topic in self.topics_of[name]:
            self.receivers[topic].append(receiver)

    def _receive_prices(self, message: Message, now: Now, zone: tzinfo) -> None:
        self._price.update(read_prices(self._settings.prices, message, now, zone), now)

    def _receive_weather(self, message: Message, now: Now, zone: tzinfo) -> None:
        outdoor_c, solar_w_m2 = read_weather(self._settings.weather, message, now, zone)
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
