"""Everything that the agent has heard, by topic, and what of it holds now."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import tzinfo

import numpy as np

from heatpilot.edge_agent import sensors
from heatpilot.edge_agent.clock import Now
from heatpilot.edge_agent.forecasts import Forecast, read_prices, read_weather
from heatpilot.edge_agent.payloads import Message
from heatpilot.edge_agent.sensors import Gauge
from heatpilot.edge_agent.settings import Settings
from heatpilot.shared import topics

_COMPLAINT_S = 3600
_SENSORS = {
    "indoor": (topics.INDOOR, sensors.ROOM),
    "outdoor": (topics.OUTDOOR, sensors.OUTSIDE),
    "applied": (topics.APPLIED, sensors.SHARE),
    "cap": (topics.CAP, sensors.SHARE),
    "defrost": (topics.DEFROST, sensors.FLAG),
    "hot_water": (topics.HOT_WATER, sensors.FLAG),
    "setpoint": (topics.SETPOINT, sensors.SETTING),
    "ready": (topics.READY, sensors.FLAG),
}

Receiver = Callable[[Message, Now, tzinfo], None]


@dataclass(frozen=True)
class Readings:
    """None is unknown. Each forecast is the run of known slots from now."""

    indoor_c: float | None = None
    outdoor_c: float | None = None
    applied: float | None = None
    cap: float = 1.0
    busy_with: str | None = None
    setpoint: float | None = None
    ready: bool = True
    price: Sequence[float] = ()
    outdoor_ahead_c: Sequence[float] = ()
    solar_w_m2: Sequence[float] = ()


class Inputs:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._price, self._outdoor_c, self._solar_w_m2 = Forecast(), Forecast(), Forecast()
        self._refusals: dict[str, tuple[float, str]] = {}
        self.gauges: dict[str, Gauge] = {}
        self.topics_of: dict[str, tuple[str, ...]] = {}
        self.receivers: defaultdict[str, list[Receiver]] = defaultdict(list)
        for name, (default, quantity) in _SENSORS.items():
            sensor = getattr(settings.sensors, name)
            gauge = self.gauges[name] = Gauge(sensor, quantity)
            self._listen(name, (sensor.topic,) if sensor.topic else (), default, gauge.receive)
            if sensor.availability_topic:
                self.receivers[sensor.availability_topic].append(gauge.receive_availability)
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
        gauge = self.gauges["indoor"]
        return gauge.value(now) if gauge.last and gauge.last.age_is_known else None

    def cap(self, now: Now) -> float:
        cap = self.gauges["cap"].value(now)
        return 1.0 if cap is None else cap

    def busy_with(self, now: Now) -> str | None:
        if self.gauges["hot_water"].value(now):
            return "hot water"
        return "defrost" if self.gauges["defrost"].value(now) else None

    def readings(self, now: Now) -> Readings:
        spot = np.array(self._price.ahead(now.slot))
        return Readings(
            indoor_c=self.indoor_c(now),
            outdoor_c=self.gauges["outdoor"].value(now),
            applied=self.gauges["applied"].value(now),
            cap=self.cap(now),
            busy_with=self.busy_with(now),
            setpoint=self.gauges["setpoint"].value(now),
            ready=self._is_ready(),
            price=self._settings.tariff.all_in(spot).tolist() if now.trusted else (),
            outdoor_ahead_c=self._outdoor_c.ahead(now.slot),
            solar_w_m2=self._solar_w_m2.ahead(now.slot),
        )

    def _is_ready(self) -> bool:
        """A pump that has a topic to say so must have said so, however long ago."""
        gauge = self.gauges["ready"]
        return bool(gauge.last.value) if gauge.last else gauge.sensor.topic is None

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
