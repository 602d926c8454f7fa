"""The weather to act on: the outdoor sensor and the forecast, checked against each other."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from heatpilot.edge_agent.inputs.readings import Readings
from heatpilot.edge_agent.state import Outdoors
from heatpilot.shared.steps import STEPS_PER_DAY, STEPS_PER_HOUR
from heatpilot.shared.units import celsius

_DISAGREE_K, _AGREE_K = 6.0, 3.0
# The sun on a sensor, or cold air in a valley, passes within this.
_NAMED_AFTER_STEPS = 5 * STEPS_PER_HOUR
_STILL_STEPS = 4 * STEPS_PER_HOUR
# With no news, the last day's mean fades to the cold side, but only so far.
_FADE_K_PER_STEP, _MOST_FADE_K = 1 / STEPS_PER_DAY, 4.0
_COLDEST_GUESSED_C = -5.0


class Weather(NamedTuple):
    outdoor_c: float
    ahead_c: Sequence[float]  # from now on; empty if the forecast is not believed
    solar_w_m2: float  # now, or the recent mean without a forecast
    day_mean_c: float  # over the last day and the next
    day_mean_solar_w_m2: float
    is_known: bool
    is_sound: bool  # known, and not contradicted
    problem: str | None


def follow(past: Outdoors, seen: Readings, lower_c: float) -> tuple[Weather, Outdoors]:
    sensor_c, forecast_c = seen.outdoor_c, next(iter(seen.outdoor_ahead_c), None)
    unchanged_steps = past.unchanged_steps + 1 if sensor_c == past.sensor_c else 0
    suspect, problem = None, None
    if sensor_c is not None and forecast_c is not None:
        suspect = _suspect(past, sensor_c, forecast_c, unchanged_steps >= _STILL_STEPS)
        problem = _disagreement(suspect, sensor_c, forecast_c, past.disagreeing_steps)
    ahead_c = () if suspect == "forecast" else seen.outdoor_ahead_c
    known_c = forecast_c if sensor_c is None or suspect == "sensor" else sensor_c

    # A room that reads in Fahrenheit suggests that an outdoor sensor with no rival does too.
    room_f = seen.indoor_if_fahrenheit_c
    is_alone = forecast_c is None and sensor_c is not None
    if is_alone and sensor_c is not None and room_f is not None and room_f < lower_c:
        known_c = min(sensor_c, max(celsius(sensor_c, "F"), _COLDEST_GUESSED_C))

    mean_c, mean_solar_w_m2, known_steps = past.mean_c, past.mean_solar_w_m2, past.known_steps
    if known_c is None:
        fade_k = min(past.unknown_steps * _FADE_K_PER_STEP, _MOST_FADE_K) if known_steps else 0.0
        outdoor_c = day_mean_c = mean_c - fade_k
    else:
        known_steps = min(known_steps + 1, STEPS_PER_DAY)
        outdoor_c, mean_c = known_c, mean_c + (known_c - mean_c) / known_steps
        day_mean_c = mean_c
        if len(ahead_c) >= STEPS_PER_DAY / 2:
            past_share = known_steps / STEPS_PER_DAY / 2
            day_mean_c = past_share * mean_c + (1 - past_share) * sum(ahead_c) / len(ahead_c)
    solar_w_m2 = seen.solar_w_m2[0] if seen.solar_w_m2 else mean_solar_w_m2
    mean_solar_w_m2 += (solar_w_m2 - mean_solar_w_m2) / STEPS_PER_DAY

    is_known = known_c is not None
    facts = (outdoor_c, ahead_c, solar_w_m2, day_mean_c, mean_solar_w_m2)
    return Weather(*facts, is_known, is_known and not suspect, problem), Outdoors(
        known_steps=known_steps,
        mean_c=mean_c,
        mean_solar_w_m2=mean_solar_w_m2,
        unknown_steps=0 if is_known else past.unknown_steps + 1,
        sensor_c=sensor_c,
        forecast_c=forecast_c,
        unchanged_steps=unchanged_steps,
        suspect=suspect,
        disagreeing_steps=past.disagreeing_steps + 1 if suspect else 0,
    )


def after_gap(past: Outdoors) -> Outdoors:
    """The last readings are forgotten, and the means soon give way to new ones."""
    known_steps = min(past.known_steps, STEPS_PER_HOUR)
    return Outdoors(known_steps, past.mean_c, past.mean_solar_w_m2, suspect=past.suspect)


def _suspect(
    past: Outdoors, sensor_c: float, forecast_c: float, is_still: bool
) -> Literal["sensor", "forecast"] | None:
    """The source to distrust: a sensor in Fahrenheit, else the one that leapt, else the warmer."""
    apart_k = abs(sensor_c - forecast_c)
    if apart_k < (_AGREE_K if past.suspect or is_still else _DISAGREE_K):
        return None
    if _is_in_fahrenheit(sensor_c, forecast_c):
        return "sensor"
    if past.suspect:
        return past.suspect
    if past.forecast_c is not None:
        return "forecast" if abs(forecast_c - past.forecast_c) > apart_k / 2 else "sensor"
    # A forecast in Fahrenheit is the warmer too.
    return "sensor" if sensor_c > forecast_c or is_still else "forecast"


def _is_in_fahrenheit(value: float, other_c: float) -> bool:
    return value - other_c > 2 * _DISAGREE_K and abs(celsius(value, "F") - other_c) < _AGREE_K


def _disagreement(
    suspect: str | None, sensor_c: float, forecast_c: float, steps: int
) -> str | None:
    both = f"the outdoor sensor says {sensor_c:.0f} and the forecast {forecast_c:.0f}"
    if suspect == "sensor" and _is_in_fahrenheit(sensor_c, forecast_c):
        return f'{both}; if the sensor is in Fahrenheit, set unit = "F" under [sensors.outdoor]'
    if suspect == "forecast" and _is_in_fahrenheit(forecast_c, sensor_c):
        return f'{both}; if the forecast is in Fahrenheit, set unit = "F" under [weather]'
    if suspect and steps >= _NAMED_AFTER_STEPS:
        return f"{both}, so the {suspect} is not used; check it"
    return None
