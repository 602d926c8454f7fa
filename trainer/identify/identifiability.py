"""Checks that a log can identify its house. Each refusal says what to record instead."""

from collections.abc import Mapping

import numpy as np

from heatpilot.shared.steps import STEPS_PER_DAY, STEPS_PER_HOUR
from heatpilot.shared.validation import UserError
from heatpilot.trainer.data.logs.house_log import HouseLog
from heatpilot.trainer.identify.history import Days, History
from heatpilot.trainer.identify.summary import KeyFigures
from heatpilot.trainer.sim.house import HEAT, OUTDOOR

MIN_DAYS = 7
_LEAST_HEATING_H = 6
_LEAST_HEAT_SWING = 0.1  # its standard deviation over its mean
_LEAST_ROOM_SWING_K, _LEAST_OUTDOOR_SWING_K, _LEAST_LIFT_K = 0.1, 0.5, 3.0
# A thermostat repeats yesterday's room more closely than even the true model foresees it, as it
# makes up for the occupants. Then a model must show its worth across the setback, six hours ahead.
_MOST_SHARE_OF_PERSISTENCE = 0.6
_GOOD_ENOUGH_K = 0.15  # little more than a sensor's step
_LEAST_HEAT_EFFECT = 1.05
_LEAST_DAILY_SWING, _LEAST_CORRELATION = 0.01, 0.5
_MOST_LOSS_ERROR_PERCENT, _MOST_WARMING_ERROR_PERCENT = 35, 14
# From a small passive house to a large block. Heat in the wrong unit is a thousand times off.
_LOSS_RANGE_W_PER_K, _MASS_RANGE_KWH_PER_K = (10, 100_000), (0.1, 5_000)
_TIME_CONSTANT_RANGE_H = (1.0, 2000)

_RECORD = "Record two weeks or more of cold weather"
_WITH_SETBACK = f"{_RECORD}, with the heating turned down by 2 to 3 K each night"


class InconclusiveError(UserError):
    """The log does not show how fast its house warms. It may still show the heat loss."""


def refusal(log: HouseLog, reason: str, cure: str, kind: type[UserError] = UserError) -> UserError:
    return kind(
        f"{log.name}: {reason}, so no model was written. {cure}. Until then, `heatpilot init` "
        "estimates the house without a log."
    )


def require_recordings(log: HouseLog) -> None:
    series = {"room temperature": log.indoor_c, "outdoor temperature": log.outdoor_c}
    for name, values in (series | {"heat": log.heat}).items():
        _require_length(log, np.isfinite(values).sum() / STEPS_PER_DAY, f"of {name}")
    hours = np.sum((log.heat > 0) & ~log.is_diverted & np.isfinite(log.outdoor_c)) / STEPS_PER_HOUR
    if hours < _LEAST_HEATING_H:
        reason = f"there is only {hours:g} h of heating" if hours else "there is no heating"
        raise refusal(log, reason, f"Check the heat's column. {_RECORD}, with the heating on")


def require_days(log: HouseLog, usable_days: int) -> None:
    _require_length(log, usable_days, "that are near heating and not mostly gaps")


def _require_length(log: HouseLog, days: float, which: str) -> None:
    # A week's export seldom holds its first and last hour.
    if days < MIN_DAYS - 0.25:
        reason = f"too short, with {days:.2g} days {which} where {MIN_DAYS} are needed"
        raise refusal(log, reason, _RECORD)


def require_variation(log: HouseLog, history: History, days: Days) -> None:
    if min((part & history.can_score(STEPS_PER_DAY)).sum() for part in days) < STEPS_PER_DAY / 4:
        reason = "gaps leave too few whole days to try a model on"
        raise refusal(log, reason, f"{_RECORD}, without breaks of more than half an hour")
    steps = days.usable & history.can_score(1)
    indoor_c = history.indoor_c[steps]
    heat_kw, outdoor_c = history.inputs[[HEAT, OUTDOOR]][:, steps]
    if outdoor_c.std() < _LEAST_OUTDOOR_SWING_K:
        reason = "there is no variation in the outdoor temperature"
        raise refusal(log, reason, f"Check its column and its sensor. {_RECORD}")
    if (lift_k := np.mean(indoor_c - outdoor_c)) < _LEAST_LIFT_K:
        reason = f"the room is on average {lift_k:+.1f} K from outdoors, which shows no heat loss"
        raise refusal(log, reason, f"Check that the two columns are not swapped. {_RECORD}")
    if heat_kw.std() <= _LEAST_HEAT_SWING * heat_kw.mean():
        raise refusal(log, "there is no variation in the heat", _WITH_SETBACK, InconclusiveError)
    if indoor_c.std() < _LEAST_ROOM_SWING_K:
        # A reading that never moves is a setpoint, or a dead sensor's.
        kind = InconclusiveError if np.ptp(indoor_c) else UserError
        raise refusal(log, "there is no variation in the room's temperature", _WITH_SETBACK, kind)


def heat_follows_weather(history: History, days: Days) -> bool:
    """Whether colder days took more heat, as they do in any heated house."""
    steps = np.flatnonzero(days.usable & (history.sound_steps > 0))
    day, counts = np.unique(steps // STEPS_PER_DAY, return_inverse=True, return_counts=True)[1:]
    heat_kw, outdoor_c = (
        np.bincount(day, series) / counts for series in history.inputs[[HEAT, OUTDOOR]][:, steps]
    )
    if heat_kw.std() <= _LEAST_DAILY_SWING * heat_kw.mean() or not outdoor_c.std():
        return False
    return bool(np.corrcoef(heat_kw, -outdoor_c)[0, 1] > _LEAST_CORRELATION)


def require_heat_to_matter(log: HouseLog, error_k: float, error_with_even_heat_k: float) -> None:
    if error_with_even_heat_k < _LEAST_HEAT_EFFECT * error_k:
        reason = "the room does not clearly follow the heat"
        cure = "Check that the heat's column is this room's, and its clock the same"
        raise refusal(log, reason, f"{cure}. {_WITH_SETBACK}", InconclusiveError)


def require_a_building(log: HouseLog, figures: KeyFigures, has_true_sizes: bool) -> None:
    """Refuses figures that no building has. Without true sizes, only their ratio can tell."""
    loss, mass = figures.heat_loss_w_per_k, figures.thermal_mass_kwh_per_k
    checks = [("a time constant", 1000 * mass / max(loss, 1e-9), "h", _TIME_CONSTANT_RANGE_H)]
    if has_true_sizes:
        checks.append(("a heat loss", loss, "W/K", _LOSS_RANGE_W_PER_K))
        checks.append(("a thermal mass", mass, "kWh/K", _MASS_RANGE_KWH_PER_K))
    for what, value, unit, (least, most) in checks:
        if not least <= value <= most:
            reason = f"the best model has {what} of {value:.3g} {unit}, which no building has"
            cure = "Check that the heat is the whole house's, and its unit and any `capacity_kw=`"
            raise refusal(log, reason, cure)


def require_skill(
    log: HouseLog, errors_k: Mapping[int, float], persistence_k: Mapping[int, float]
) -> None:
    """Refuses a model that does no better than persistence. Errors are by the hours ahead."""
    if (
        errors_k[24] > max(persistence_k[24], _GOOD_ENOUGH_K)
        and errors_k[6] > _MOST_SHARE_OF_PERSISTENCE * persistence_k[6]
    ):
        reason = (
            f"on the held-out days the best model misses the room by {errors_k[24]:.2f} K a day "
            f"ahead, and yesterday's reading by only {persistence_k[24]:.2f} K"
        )
        raise refusal(
            log, reason, f"{_WITH_SETBACK}, and no stove lit or window left open", InconclusiveError
        )


def require_confidence(log: HouseLog, std_errors_percent: KeyFigures) -> None:
    for what, percent, most_percent in (
        ("the heat loss", std_errors_percent.heat_loss_w_per_k, _MOST_LOSS_ERROR_PERCENT),
        ("how fast it warms", std_errors_percent.six_hours_k_per_kw, _MOST_WARMING_ERROR_PERCENT),
    ):
        if not percent <= most_percent:
            reason = (
                f"there is too little variation to find {what}, which may be {percent:.0f} % off"
            )
            raise refusal(log, reason, _WITH_SETBACK, InconclusiveError)
