"""A wet home's logs as one table of steps, and the stretches of it that a fit uses."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from heatpilot.shared.arrays import Bools, Floats, Ints
from heatpilot.shared.levers import Lever
from heatpilot.shared.steps import STEPS_PER_DAY, STEPS_PER_HOUR
from heatpilot.shared.validation import UserError
from heatpilot.trainer.data.generators.sun import sun_height
from heatpilot.trainer.data.local_time import STEP
from heatpilot.trainer.data.logs.house_log import HouseLog
from heatpilot.trainer.data.season import Season
from heatpilot.trainer.sim.wet.scenarios import Outside
from heatpilot.trainer.sim.wet.tables import OPTIONAL_SENSORS, OptionalSensor

SETTLING_STEPS, SCORED_STEPS = STEPS_PER_DAY, 2 * STEPS_PER_DAY
_LEAST_STRETCHES, _MOST_STRETCHES = 3, 14
_LONGEST_BRIDGED_STEPS = 3 * STEPS_PER_HOUR
_WARMEST_DAY_C, _LEAST_LIFT_K = 14.0, 3.0
_LEAST_SWING_K = 0.02
# Where the log has no sun: central Europe's path of it, under a usual winter's sky.
_LATITUDE_DEG, _NOON_H, _USUAL_SUN_W_M2 = 50.0, 12.3, 450.0
_COLUMNS = ("indoor_c", "outdoor_c", "solar_w_m2", "price", "tank_lever", "is_left_alone")


class Record(NamedTuple):
    """The steps from the first stretch to the last. NaN is a missing reading."""

    steps: pd.DataFrame
    outside: Outside  # one row, without gaps, and without prices
    heating: Floats  # the lever's value, or NaN where the pump was left alone
    is_usable: Bools  # a day of heating, with room, weather and lever known
    stretches: Ints  # (steps, stretches): places in the others, the first day of each to settle in
    own_shift: float | None  # the owner's setting of a curve shift, as last handed back

    @classmethod
    def of(cls, logs: Sequence[HouseLog], lever: Lever, timezone: str) -> Self:
        """Where two logs have a step, the first counts. Too few days raise a UserError."""
        steps = _joined(logs, lever.kind)
        is_alone, setting = steps["is_left_alone"] > 0, steps[lever.kind]
        own_shifts = setting[is_alone].dropna() if lever.kind == "curve_shift" else setting[:0]
        # A flow outside the range is a word for "take your own control back".
        is_reset = is_alone & (lever.kind == "flow_temperature") & (setting < lever.lowest)
        outdoor_c = steps["outdoor_c"].interpolate(limit=_LONGEST_BRIDGED_STEPS)
        day_mean_c = outdoor_c.rolling(STEPS_PER_DAY, min_periods=1, center=True).mean()
        is_usable = (
            (is_alone | setting.notna())
            & outdoor_c.notna()
            & (day_mean_c < _WARMEST_DAY_C)
            & (steps["indoor_c"] > day_mean_c + _LEAST_LIFT_K)
        ).to_numpy()
        stretches = _stretches(is_usable, steps)
        used = slice(stretches.min(), stretches.max() + 1)
        return cls(
            steps.iloc[used],
            _outside(steps.iloc[used], timezone),
            setting.mask(is_reset).to_numpy()[used],
            is_usable[used],
            stretches - stretches.min(),
            float(own_shifts.iloc[-1]) if len(own_shifts) else None,
        )

    @property
    def scored(self) -> Ints:
        """The places of the usable steps that the fit is scored on."""
        places = np.unique(self.stretches[SETTLING_STEPS:])
        return places[self.is_usable[places]]

    @property
    def sensors(self) -> tuple[OptionalSensor, ...]:
        """Those that were read on at least a quarter of the steps."""
        shares = self.steps.iloc[self.scored].notna().mean()
        return tuple(name for name in OPTIONAL_SENSORS if shares[name] > 0.25)

    def reading(self, name: str) -> Floats:
        return self.steps[name].to_numpy(dtype=float)


def _joined(logs: Sequence[HouseLog], kind: str) -> pd.DataFrame:
    joined = None
    for log in logs:
        series = {"indoor_c": log.indoor_c, "outdoor_c": log.outdoor_c, **log.signals}
        if log.solar_w_m2 is not None:
            series["solar_w_m2"] = log.solar_w_m2
        index = pd.date_range(log.start, periods=len(log.indoor_c), freq=STEP)
        # A history without the agent is that of a pump on its own control.
        table = pd.DataFrame({"is_left_alone": 1.0} | series, index)
        joined = table if joined is None else joined.combine_first(table)
    assert joined is not None
    return joined.asfreq(pd.tseries.frequencies.to_offset(STEP)).reindex(
        columns=[*_COLUMNS, *OPTIONAL_SENSORS, kind]
    )


def _stretches(is_usable: Bools, steps: pd.DataFrame) -> Ints:
    """The latest that are mostly usable. A room that never moves is a stuck sensor's."""
    end, indoor_c = len(is_usable) - int(is_usable[::-1].argmax()), steps["indoor_c"].to_numpy()
    ends = [
        last
        for last in range(end, SCORED_STEPS - 1, -SCORED_STEPS)
        if is_usable[scored := slice(last - SCORED_STEPS, last)].mean() >= 0.5
        and np.nanstd(indoor_c[scored]) > _LEAST_SWING_K
    ][:_MOST_STRETCHES]
    if len(ends) < _LEAST_STRETCHES:
        needed = {"room": "indoor_c", "outdoor": "outdoor_c"}
        lacking = [what for what, name in needed.items() if steps[name].isna().mean() > 0.5]
        days = SCORED_STEPS // STEPS_PER_DAY
        raise UserError(
            f"the log has {days * len(ends)} usable days, and {days * _LEAST_STRETCHES} are "
            f"needed: days under {_WARMEST_DAY_C:g} °C, with a room reading that moves, and the "
            "outdoor temperature"
            + "".join(f"; the {what} temperature is mostly missing" for what in lacking)
        )
    return (np.arange(-SETTLING_STEPS - SCORED_STEPS, 0)[:, None] + ends).clip(min=0)


def _outside(steps: pd.DataFrame, timezone: str) -> Outside:
    outdoor_c = steps["outdoor_c"].interpolate(limit_direction="both").to_numpy()
    solar_w_m2 = steps["solar_w_m2"].to_numpy()
    start = steps.index[0].to_pydatetime()
    outside = Outside.of([Season(start, timezone, outdoor_c, solar_w_m2, 0 * outdoor_c)])
    height = sun_height(_LATITUDE_DEG, outside.sun_day, 24 * (outside.sun_day % 1) - _NOON_H)
    return outside._replace(
        solar_w_m2=np.where(np.isnan(solar_w_m2), _USUAL_SUN_W_M2 * height, solar_w_m2)
    )
