"""Batches of wet homes, each with the weather, prices and household that it meets."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np
from scipy.signal import lfilter

from heatpilot.shared.arrays import Bools, Floats, Ints
from heatpilot.shared.steps import STEP_H, STEPS_PER_DAY
from heatpilot.shared.tariff import LocalTimes
from heatpilot.trainer.data.local_time import is_southern, winter_offset
from heatpilot.trainer.data.season import Season
from heatpilot.trainer.sim.conditions import Conditions
from heatpilot.trainer.sim.wet import household
from heatpilot.trainer.sim.wet.interface import Levers, has_sensors
from heatpilot.trainer.sim.wet.parameters import Parameters, parameters_of
from heatpilot.trainer.sim.wet.tables import Pv, WetHome

DISINFECTION_C = 61.0
_DISINFECTION_HOURS_OF_WEEK = 146, 149  # Sunday night
_NO_PV = Pv(peak_kw=1)


class Outside(NamedTuple):
    """What the world outside does. Each is (B, steps)."""

    outdoor_c: Floats
    solar_w_m2: Floats
    spot_per_kwh: Floats
    hour_of_week: Floats  # local
    month: Ints
    sun_day: Floats  # the day of the year, as in the northern hemisphere, without summer time

    @classmethod
    def of(cls, seasons: Sequence[Season]) -> Self:
        """One row for each season. They must be equally long."""
        rows = []
        for season in seasons:
            times = LocalTimes.of_steps(season.start.timestamp(), len(season), season.timezone)
            start = season.start + winter_offset(season.timezone)
            first_day = start.timetuple().tm_yday + (start.hour + start.minute / 60) / 24
            first_day += 182 if is_southern(season.timezone) else 0
            sun_day = first_day + np.arange(len(season)) / STEPS_PER_DAY
            series = season.outdoor_c, season.solar_w_m2, season.spot_per_kwh
            rows.append((*series, times.hour_of_week, times.month, sun_day))
        return cls(*map(np.stack, zip(*rows, strict=True)))

    def rows(self, chosen: Ints) -> Self:
        return self._make(series[chosen] for series in self)


class WetBatch(NamedTuple):
    """Homes as the plants take them, and what they meet, with one row for each run."""

    home: Parameters
    levers: Levers
    has_sensors: Bools
    conditions: Conditions

    @classmethod
    def of(
        cls,
        homes: Sequence[WetHome],
        outside: Outside,
        rng: np.random.Generator,
        *,
        draws_unknowns: bool = False,
    ) -> Self:
        """`rng` draws the households' doings, and if asked the figures that no owner knows."""
        unknowns = rng if draws_unknowns else None
        parameters = Parameters.stack(
            [parameters_of(h.wet, h.heat_pump, h.schedule.lower_c, unknowns) for h in homes]
        )
        systems = [home.wet for home in homes]
        conditions = _conditions(homes, parameters, outside, rng)
        return cls(parameters, Levers.of(systems), has_sensors(systems), conditions)

    def rows(self, chosen: Ints) -> Self:
        return type(self)(
            self.home.map(lambda values: values[chosen]),
            self.levers.map(lambda values: values[chosen]),
            self.has_sensors[chosen],
            self.conditions.rows(chosen),
        )


def _conditions(
    homes: Sequence[WetHome], parameters: Parameters, outside: Outside, rng: np.random.Generator
) -> Conditions:
    hour = outside.hour_of_week
    bands = [home.schedule.band_at(row + STEP_H) for home, row in zip(homes, hour, strict=True)]
    prices = [
        (home.tariff.all_in(spot, LocalTimes(month, hours)), home.tariff.export_price(spot))
        for home, spot, month, hours in zip(
            homes, outside.spot_per_kwh, outside.month, hour, strict=True
        )
    ]
    pvs = [home.wet.pv or _NO_PV for home in homes]
    peak_kw = np.array([home.wet.pv.peak_kw if home.wet.pv else 0 for home in homes])
    tilt_deg, west_deg, yearly_kwh = np.transpose(
        [(pv.tilt_deg, pv.west_deg, pv.household_kwh_per_year) for pv in pvs]
    )
    sun_hour = 24 * outside.sun_day + STEP_H / 2
    pv = household.pv_kw_per_kw_peak(
        outside.solar_w_m2, outside.sun_day, sun_hour, tilt_deg, west_deg
    )
    disinfects = np.array([bool(h.wet.tank and h.wet.tank.weekly_disinfection) for h in homes])
    first_h, end_h = _DISINFECTION_HOURS_OF_WEEK
    series = {
        "outdoor_c": outside.outdoor_c,
        "solar_w_m2": outside.solar_w_m2,
        "price": [bought for bought, _ in prices],
        "export_price": [sold for _, sold in prices],
        "lower_c": [lower_c for lower_c, _ in bands],
        "upper_c": [upper_c for _, upper_c in bands],
        "hour_of_week": hour,
        "damped_outdoor_c": list(map(_damped, outside.outdoor_c, parameters.outdoor_damping_h)),
        "gains_kw": household.internal_gains_kw(rng, hour, parameters.gains_kw),
        "draught": household.draught(rng, *hour.shape),
        "tap_kwh": household.taps_kwh(rng, hour, parameters.taps_kwh_per_day),
        "base_kw": household.base_load_kw(rng, hour, yearly_kwh),
        "pv_kw": peak_kw[:, None] * pv,
        "least_tank_c": DISINFECTION_C * (disinfects[:, None] & (first_h <= hour) & (hour < end_h)),
    }
    return Conditions({name: np.asarray(rows, np.float32) for name, rows in series.items()})


def _damped(outdoor_c: Floats, hours: float) -> Floats:
    """As the pump smooths its outdoor sensor."""
    kept = np.exp(-STEP_H / hours)
    return np.asarray(outdoor_c[0] + lfilter([1 - kept], [1, -kept], outdoor_c - outdoor_c[0]))
