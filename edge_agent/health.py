"""What needs the owner's attention, judged from the readings and from what the room does."""

from heatpilot.edge_agent import observer
from heatpilot.edge_agent.control import Decision
from heatpilot.edge_agent.inputs.readings import Readings
from heatpilot.edge_agent.setup import Setup
from heatpilot.edge_agent.state import State, Symptoms
from heatpilot.shared.steps import STEPS_PER_HOUR

# A step that is a kelvin further out of band counts twice.
_COLD_K, _WARM_K, _OUT_OF_BAND_STEPS = 0.35, 1.0, 4 * STEPS_PER_HOUR
_HEATING_MODULATION, _COLD_WEATHER_C = 0.1, 8.0
_EXCESS_STEPS, _MOST_EXCESS = 2 * STEPS_PER_HOUR, 0.25


def symptoms(setup: Setup, state: State, decision: Decision, seen: Readings) -> Symptoms:
    """At the end of this step."""
    before, room_c = state.opening.symptoms, decision.indoor_c
    cold_steps = warm_steps = 0
    if room_c is not None:
        under_k, over_k = decision.under_band_k, room_c - float(decision.band.upper_c[0])
        # A setback does not end the count: only reaching the day's warmest band does.
        if room_c < decision.band.lower_c.max() - _COLD_K / 2:
            cold_steps = before.cold_steps + (under_k > _COLD_K) + (under_k > _COLD_K + 1)
        # The sun warms a house past its band, and no pump is to blame for that.
        is_heated = (seen.applied or 0.0) > _HEATING_MODULATION and not seen.busy_with
        weather = decision.weather
        is_dark = weather.solar_w_m2 < 100 or not seen.solar_w_m2
        is_unexplained = seen.applied is None and weather.day_mean_c < _COLD_WEATHER_C and is_dark
        if over_k > _WARM_K and (is_heated or is_unexplained or over_k > 3 * _WARM_K):
            is_counted = not (seen.is_cooling or (state.closing.is_summer and not is_heated))
            warm_steps = (before.warm_steps + 1 + (over_k > _WARM_K + 1)) * is_counted

    excess = 0.0
    if seen.applied is not None and state.owner.mode != "shadow" and not seen.busy_with:
        if setup.output.kind == "modulation":
            excess = seen.applied - state.opening.modulation
        elif seen.cap < 1:
            excess = max(seen.applied - seen.cap, 0.0)
        elif not seen.applied and decision.weather.day_mean_c < _COLD_WEATHER_C:
            # What a lever's value comes to is only roughly known, but it is not nothing.
            is_wanted = state.opening.modulation > 0.5 and state.opening.applied[0] > 0.3
            excess = -0.5 if is_wanted else 0.0
    mean_excess = before.excess_modulation + (excess - before.excess_modulation) / _EXCESS_STEPS
    return Symptoms(cold_steps, warm_steps, mean_excess)


def problems(state: State, decision: Decision, seen: Readings) -> list[str]:
    closing, band, found = state.closing, decision.band, []
    if doubt := observer.doubt(closing.room):
        cure = ", or choose the mode again if it is right" if closing.room.offset_k else ""
        found.append(f"the room reading {doubt}; check the sensor{cure}")
    if closing.symptoms.cold_steps >= _OUT_OF_BAND_STEPS and decision.under_band_k > _COLD_K / 2:
        found.append(
            f"the room has stayed under its band, at {decision.indoor_c:.1f} °C for "
            f"{band.lower_now_c:g}; check that the pump runs and obeys, and its curve"
        )
    if closing.symptoms.warm_steps >= _OUT_OF_BAND_STEPS:
        found.append(
            f"the room has stayed over its band, at {decision.indoor_c:.1f} °C for "
            f"{band.upper_c[0]:g}; check the sensor, that the pump obeys, and its curve"
        )
    if abs(excess := closing.symptoms.excess_modulation) > _MOST_EXCESS:
        found.append(f"the pump does not obey: it gives {'more' if excess > 0 else 'less'} heat")
    found += [f"the room on {topic} is stale or missing" for topic in seen.rooms_unheard]
    if decision.weather.problem:
        found.append(decision.weather.problem)
    if not decision.weather.is_known:
        found.append("there is no outdoor temperature")
    if not seen.price:
        found.append("there is no price for now")
    return found
