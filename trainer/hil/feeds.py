"""What the house's sensors and feeds publish at each step, faults included."""

import json
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

import numpy as np

from heatpilot.shared import topics
from heatpilot.shared.steps import HORIZON_SLOTS, STEP_S, STEPS_PER_HOUR
from heatpilot.trainer.hil.scenario import Fault, Scenario, Target
from heatpilot.trainer.sim.conditions import Conditions
from heatpilot.trainer.sim.faults import PRICES_PUBLISHED_H

_FORECAST_EVERY_STEPS = 4 * STEPS_PER_HOUR
GARBAGE = (
    b"unavailable",
    b"nan",
    b"",
    b"\xff\xfe\x00",
    b"1e999",
    b'{"value": null}',
    b"[" * 5000,
    b'[{"start": "soon", "value": "cheap", "outdoor_c": "mild"}]',
)


class Post(NamedTuple):
    name: str
    payload: str | bytes
    retain: bool = False


class Feeds:
    def __init__(self, scenario: Scenario, conditions: Conditions, start: datetime) -> None:
        self._scenario, self._conditions, self._start = scenario, conditions, start
        self._last_true_c: dict[Target, float] = {}
        self.readings_c: dict[str, float] = {}  # the numbers that the last step sent
        self._sent_at_step: dict[Target, int] = {}

    def instant(self, step: int) -> datetime:
        return (self._start + timedelta(seconds=step * STEP_S)).astimezone(UTC)

    def forget(self) -> None:
        """A broker that restarts loses its retained forecasts."""
        self._sent_at_step.clear()

    def posts(self, step: int, room_c: float, faults: Sequence[Fault]) -> Iterator[Post]:
        of_target = {fault.target: fault for fault in faults if fault.is_of_a_source}
        self.readings_c = {}
        if step_k := self._scenario.sensor_step_k:
            room_c = round(round(room_c / step_k) * step_k, 6)
        outdoor_c = float(self._conditions.outdoor_c[0, step])

        names: dict[Target, str] = {
            "prices": topics.PRICES,
            "weather": topics.WEATHER,
            "indoor": topics.INDOOR,
            "outdoor": topics.OUTDOOR,
        }
        for target, name in names.items():
            fault = of_target.get(target)
            if fault and fault.kind == "garbage":
                yield Post(name, GARBAGE[step % len(GARBAGE)])
            elif fault and fault.kind == "silent":
                continue
            elif target in ("indoor", "outdoor"):
                true_c = room_c if target == "indoor" else outdoor_c
                self.readings_c[target] = self._reading_c(target, true_c, fault)
                yield Post(name, repr(self.readings_c[target]))
            elif step - self._sent_at_step.get(target, -(10**9)) >= _FORECAST_EVERY_STEPS:
                self._sent_at_step[target] = step
                yield Post(name, json.dumps(self._forecast(target, step)), retain=True)

    def _reading_c(self, target: Target, true_c: float, fault: Fault | None) -> float:
        if fault is None:
            self._last_true_c[target] = true_c
            return true_c
        if fault.kind == "stuck":
            return self._last_true_c.get(target, true_c)
        if fault.kind == "fahrenheit":
            return true_c * 9 / 5 + 32
        return (fault.value or 0.0) + (true_c if fault.kind == "offset" else 0.0)

    def _forecast(self, target: Target, step: int) -> list[dict[str, object]]:
        given = self._conditions
        stop = step + HORIZON_SLOTS + _FORECAST_EVERY_STEPS
        if target == "prices" and self._scenario.foresight == "day_ahead":
            hour = given.hour_of_week[0, step] % 24
            until_h = 48 if hour >= PRICES_PUBLISHED_H else 24
            stop = step + round((until_h - hour) * STEPS_PER_HOUR)
        slots = np.arange(step, min(stop, given.price.shape[1]))
        times = [self.instant(slot).isoformat() for slot in range(step, step + len(slots) + 1)]
        # Spot prices go to an agent that has the tariff.
        columns = {
            "end": times[1:],
            "value": given.get("spot_per_kwh", given.price)[0, slots].tolist(),
        }
        if target == "weather":
            columns = {
                "outdoor_c": given.outdoor_c[0, slots].tolist(),
                "solar_w_m2": given.solar_w_m2[0, slots].tolist(),
            }
        columns = {"start": times[:-1]} | columns
        return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
