"""One sensor's last good reading, and the checks that a new one must pass."""

import math
from contextlib import suppress
from datetime import tzinfo
from typing import Any, NamedTuple

from heatpilot.edge_agent.clock import Now
from heatpilot.edge_agent.inputs import payloads
from heatpilot.edge_agent.inputs.payloads import BadPayload, Message
from heatpilot.edge_agent.settings import Sensor
from heatpilot.shared.steps import STEP_S
from heatpilot.shared.units import celsius

_ALWAYS_PLAUSIBLE_K = 2.0
_CONFIRMATIONS = 3
_FAHRENHEIT_UNDER = 85  # which itself is what a DS18B20 reads as it starts
_COARSE_STEP_K, _ON_CHANGE_AGE_S = 0.099, 7 * 24 * 3600


class Quantity(NamedTuple):
    """What is plausible for one kind of reading."""

    lowest: float
    highest: float
    k_per_minute: float | None = None  # only temperatures have one
    zero_is_suspect: bool = False  # a loose wire reads as exactly 0.0
    is_averaged: bool = False  # over each step


# A room that has cooled to 5 °C reads 41 in Fahrenheit, and must not pass for a hot one.
ROOM = Quantity(-20, 40, k_per_minute=1.0, zero_is_suspect=True)
OUTSIDE = Quantity(-60, 55, k_per_minute=1.0)
SHARE = Quantity(0, 1)
SETTING = Quantity(-1e6, 1e6)
FLAG = Quantity(-math.inf, math.inf)
FLAG_OR_SHARE = Quantity(0, 1, is_averaged=True)
# A bath or a change of the valve moves these by tens of kelvin at once.
WATER = Quantity(0.5, 84, k_per_minute=math.inf)
# An inverter draws a little at night. HeishaMon's -200 means that there is no value.
POWER = Quantity(-100, 1e6, is_averaged=True)
SIGNED_POWER = Quantity(-1e6, 1e6, is_averaged=True)


class Reading(NamedTuple):
    value: float
    steady_s: float
    age_is_known: bool


class _StepMean:
    """A running integral, which is closed when a step is first asked for."""

    def __init__(self) -> None:
        self._slot: int | None = None
        self._mean = self._area = self._seconds = 0.0
        self._until_s = math.inf

    def add(self, held: float, now: Now) -> None:
        seconds = min(max(now.steady_s - self._until_s, 0.0), STEP_S)
        self._area, self._seconds = self._area + held * seconds, self._seconds + seconds
        self._until_s = now.steady_s

    def over_last_step(self, held: float, now: Now) -> float:
        if now.slot != self._slot:
            self.add(held, now)
            self._mean = self._area / self._seconds if self._seconds else held
            self._slot, self._area, self._seconds = now.slot, 0.0, 0.0
        return self._mean


class SensorChannel:
    """The readings of one sensor."""

    def __init__(self, sensor: Sensor, quantity: Quantity) -> None:
        self.sensor, self.quantity = sensor, quantity
        self.last: Reading | None = None
        self.offline = False
        self.if_fahrenheit_c: float | None = None  # of a last reading that was refused as such
        self._jumped_to, self._repeats = math.nan, 0
        # Coarse steps that came after a silence; -1 once a reading repeats or moves finely.
        self._coarse_changes = 0
        self._mean = _StepMean()

    def step_mean(self, now: Now) -> float | None:
        """The mean over the last step, with each reading held until the next."""
        value = self.value(now)
        return None if value is None else self._mean.over_last_step(value, now)

    def value(self, now: Now) -> float | None:
        """The last reading, while it is young enough."""
        if self.last is None or self.offline:
            return None
        max_age_s = self.sensor.max_age_minutes * 60
        # A coarse sensor that reports only changes is rightly silent in a steady room. Whether it
        # has died is then judged as if it were stuck.
        if self._coarse_changes > 0 and "max_age_minutes" not in self.sensor.model_fields_set:
            max_age_s = _ON_CHANGE_AGE_S
        return self.last.value if now.steady_s - self.last.steady_s <= max_age_s else None

    def receive(self, message: Message, now: Now, zone: tzinfo) -> None:
        """Raises BadPayload, and keeps the last good reading, if this one cannot be right."""
        sensor = self.sensor
        self.if_fahrenheit_c = None
        if message.payload == b"unavailable" and not sensor.field:
            self._coarse_changes = min(self._coarse_changes, 0)
        document = self._document(message.payload)
        if (found := payloads.dig(document, sensor.field)) is None:
            if self.last is None:
                cure = "set field or topic under [sensors] to what this device publishes"
                raise BadPayload(f"it has no field {list(sensor.field)}; {cure}")
            return
        is_flag = self.quantity is FLAG or self.quantity is FLAG_OR_SHARE
        value = self._flag(found) if is_flag else self._number(found, document)
        stamp = payloads.dig(document, sensor.time_field) if sensor.time_field else None
        if stamp is not None and now.trusted:
            age_s = max(now.epoch_s - payloads.epoch_s_of(stamp, zone), 0)
            reading = Reading(value, now.steady_s - age_s, age_is_known=True)
        else:
            reading = Reading(value, now.steady_s, age_is_known=not message.retained)
        # The broker repeats a retained message at each reconnection, which makes it no younger.
        if self.last and not reading.age_is_known:
            has_live_temperature = self.last.age_is_known and self.quantity.k_per_minute
            if has_live_temperature or value == self.last.value:
                return
        self._require_no_jump(reading)
        if self.quantity is ROOM and self.last and self.last.age_is_known:
            is_coarse = self._coarse_changes >= 0 and abs(value - self.last.value) > _COARSE_STEP_K
            was_quiet = reading.steady_s - self.last.steady_s > 2 * STEP_S
            self._coarse_changes = self._coarse_changes + was_quiet if is_coarse else -1
        if self.quantity.is_averaged:
            self._mean.add(self.last.value if self.last else value, now)
        self.last, self._repeats = reading, 0
        if not message.retained:
            self.offline = False

    def receive_availability(self, message: Message, now: Now, zone: tzinfo) -> None:
        self.offline = "offline" in payloads.text_of(message.payload).lower()

    def _document(self, payload: bytes) -> Any:
        if self.sensor.split:
            return payloads.text_of(payload).split(self.sensor.split)
        return payloads.json_of(payload) if self.sensor.field else payloads.text_of(payload)

    def _flag(self, found: Any) -> float:
        word = str(found).lower()
        on, off = ({text.lower() for text in words} for words in (self.sensor.on, self.sensor.off))
        if word not in on | off and "*" not in off:
            with suppress(BadPayload):
                if (
                    self.quantity is FLAG_OR_SHARE
                    and 0 <= (share := payloads.number_of(found)) <= 1
                ):
                    return share
            cure = "add it to `on` or `off` under [sensors]"
            raise BadPayload(f"{payloads.quoted(found)} is neither on nor off; {cure}")
        return float(word in on)

    def _number(self, found: Any, document: Any) -> float:
        given = payloads.number_of(found)
        lowest, highest, k_per_minute, *_ = self.quantity
        if k_per_minute is None:
            value = given / self.sensor.full_scale * (1000 if self.sensor.unit == "kW" else 1)
            cure = "check unit and full_scale"
            # A compressor may run a little past its rated speed.
            value = min(value, highest) if value < 1.2 * highest else value
        else:
            stated = payloads.dig(document, self.sensor.unit_field)
            is_stated = self.sensor.unit_field and stated in ("C", "F")
            value = celsius(given, stated if is_stated else self.sensor.unit)
            in_fahrenheit = self.sensor.unit == "C" and highest < given < _FAHRENHEIT_UNDER
            self.if_fahrenheit_c = celsius(given, "F") if in_fahrenheit else None
            cure = 'if it is Fahrenheit, set unit = "F"' if in_fahrenheit else "check the sensor"
        if not lowest <= value <= highest:
            raise BadPayload(f"{value:g} is outside {lowest:g} to {highest:g}; {cure}")
        return value

    def _require_no_jump(self, new: Reading) -> None:
        last, k_per_minute = self.last, self.quantity.k_per_minute
        change_k = abs(new.value - last.value) if last else math.inf
        if self.quantity.zero_is_suspect and new.value == 0 and change_k > _ALWAYS_PLAUSIBLE_K:
            raise BadPayload("exactly 0.0 is what a loose wire reads; check the sensor")
        if last is None or k_per_minute is None or not last.age_is_known:
            return
        minutes = max(new.steady_s - last.steady_s, 0) / 60
        if math.isfinite(k_per_minute) and change_k > _ALWAYS_PLAUSIBLE_K + k_per_minute * minutes:
            is_repeat = abs(new.value - self._jumped_to) <= _ALWAYS_PLAUSIBLE_K
            self._jumped_to, self._repeats = new.value, self._repeats + 1 if is_repeat else 1
            if self._repeats < _CONFIRMATIONS:
                raise BadPayload(f"a jump from {last.value:g} to {new.value:g} is not believed yet")
