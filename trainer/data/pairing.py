"""Lays weather beside prices, by season and local time of day, one winter at a time."""

from dataclasses import dataclass, replace
from datetime import date, timedelta
from functools import cached_property

import numpy as np
import pandas as pd

from heatpilot.shared.arrays import Bools
from heatpilot.shared.steps import STEPS_PER_DAY, STEPS_PER_WEEK
from heatpilot.trainer.data.local_time import (
    HALF_YEAR,
    HOUR,
    NEARBY,
    STEP,
    is_southern,
    wall_clock,
    winter_offset,
)
from heatpilot.trainer.data.season import Season
from heatpilot.trainer.data.series.price_file import PriceSeries
from heatpilot.trainer.data.series.weather_file import WeatherSeries

_YEAR = timedelta(days=365)
_HEATING_SEASON = pd.DateOffset(months=7)
_ENOUGH_REAL_STEPS = 5 * STEPS_PER_WEEK


@dataclass(frozen=True)
class Winter:
    """As much of one heating season as both series cover. Its dates are those of the prices."""

    season: Season
    clock: pd.DatetimeIndex  # the house's local time at each step
    opening: pd.Timestamp  # of the heating season, on that clock
    first_weather_step: int  # where it starts in the whole series
    first_price_step: int

    @cached_property
    def has_gap(self) -> Bools:
        """At each step."""
        return np.isnan(self.season.outdoor_c + self.season.spot_per_kwh)


def has_southern_seasons(weather: WeatherSeries, timezone: str) -> bool:
    """Whether July is winter: by the weather if it covers both solstices, else by the zone."""
    outdoor_c = weather.steps["outdoor_c"].dropna()
    month = pd.DatetimeIndex(outdoor_c.index).month
    mid_year_c, new_year_c = outdoor_c[month.isin((6, 7, 8))], outdoor_c[month.isin((12, 1, 2))]
    if mid_year_c.empty or new_year_c.empty:
        return is_southern(timezone)
    return bool(mid_year_c.mean() < new_year_c.mean())


def weather_at_house(weather: WeatherSeries, timezone: str, southern: bool) -> WeatherSeries:
    """Moves a distant place's noon to the house's, and joins a typical December to January."""
    steps, assumptions = weather.steps, weather.assumptions
    if weather.is_typical and not southern and len(steps) * STEP == _YEAR:
        july = len(steps) // 2 // STEPS_PER_DAY * STEPS_PER_DAY
        joined = np.roll(steps.to_numpy(), -july, axis=0)
        steps = pd.DataFrame(joined, pd.DatetimeIndex(steps.index) + july * STEP, steps.columns)

    clock = pd.DatetimeIndex(steps.index) + winter_offset(timezone)
    past_noon = 2 * np.pi * ((clock.hour + clock.minute / 60).to_numpy() - 12) / 24
    sun = steps["solar_w_m2"].fillna(0).to_numpy() @ np.exp(1j * past_noon)
    late = round(np.angle(sun) / (2 * np.pi) * 24) * HOUR
    if abs(late) > NEARBY:
        steps = steps.set_axis(pd.DatetimeIndex(steps.index) - late)
        assumptions += (
            f"The weather was moved by {-late / HOUR:+g} h, to put its noon at noon in {timezone}.",
        )
    return replace(weather, steps=steps, assumptions=assumptions)


def prices_at_house(prices: PriceSeries, timezone: str, southern: bool) -> PriceSeries:
    """Gives a distant market's prices the same weekday, time of day and season at the house."""
    instants = pd.DatetimeIndex(prices.per_kwh.index)
    is_nearby = abs(wall_clock(instants[:1], timezone)[0] - prices.market_clock[0]) <= NEARBY
    swaps_seasons = southern and prices.is_european
    if is_nearby and not swaps_seasons:
        return prices
    by_clock = prices.per_kwh.set_axis(prices.market_clock + swaps_seasons * HALF_YEAR)
    by_clock = by_clock[~by_clock.index.duplicated()].sort_index()
    first, last = by_clock.index[0], by_clock.index[-1]
    instants = pd.date_range(first - 24 * HOUR, last + 24 * HOUR, freq=STEP, tz="UTC")
    clock = wall_clock(instants, timezone)
    covered = np.flatnonzero((clock >= first) & (clock <= last))
    span = slice(covered[0], covered[-1] + 1)
    per_kwh = by_clock.reindex(clock[span], method="ffill").set_axis(instants[span])
    later = ", half a year later" if swaps_seasons else ""
    assumption = f"Each price holds at the same weekday and local time in {timezone}{later}."
    assumptions = (*prices.assumptions, assumption)
    return PriceSeries(per_kwh, clock[span], assumptions=assumptions, understood=prices.understood)


def pair_winters(
    weather: WeatherSeries, prices: PriceSeries, timezone: str, southern: bool
) -> list[Winter]:
    """Winters that use each year of both series. The best come first: real ones, then long ones."""
    weather_index, price_index = weather.steps.index, pd.DatetimeIndex(prices.per_kwh.index)
    outdoor_c, solar_w_m2 = weather.steps[["outdoor_c", "solar_w_m2"]].to_numpy().T
    per_kwh, clock = prices.per_kwh.to_numpy(), wall_clock(price_index, timezone)
    month = 4 if southern else 10

    candidates = {}
    for price_year in range(price_index[0].year - 1, price_index[-1].year + 1):
        opening = pd.Timestamp(price_year, month, 1)
        opens, closes = clock.searchsorted([opening, opening + _HEATING_SEASON])
        for weather_year in range(weather_index[0].year - 1, weather_index[-1].year + 1):
            apart = date(weather_year, month, 1) - opening.date()
            shift = (price_index[0] + apart - weather_index[0]) // STEP
            first, end = int(max(opens, -shift)), int(min(closes, len(outdoor_c) - shift))
            if end - first >= STEPS_PER_WEEK:
                priced, weathered = slice(first, end), slice(first + shift, end + shift)
                start = price_index[first].to_pydatetime()
                series = outdoor_c[weathered], solar_w_m2[weathered], per_kwh[priced]
                season = Season(start, timezone, *series)
                winter = Winter(season, clock[priced], opening, first + shift, first)
                candidates[weather_year, price_year] = winter

    def rank(years: tuple[int, int]) -> tuple[bool, int]:
        steps = int(np.count_nonzero(~candidates[years].has_gap))
        is_real = years[0] == years[1] and not weather.is_typical and steps >= _ENOUGH_REAL_STEPS
        return not is_real, -(steps // STEPS_PER_WEEK)

    chosen: list[tuple[int, int]] = []
    for weather_year, price_year in sorted(candidates, key=rank):
        if all(weather_year != w for w, _ in chosen) or all(price_year != p for _, p in chosen):
            chosen.append((weather_year, price_year))
    return [candidates[years] for years in chosen]
