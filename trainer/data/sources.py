"""Seasons for a house, from the user's files or the generators. docs/data.md explains the split."""

from datetime import UTC, datetime, timedelta
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

from heatpilot.shared.steps import STEPS_PER_DAY
from heatpilot.shared.validation import UserError
from heatpilot.trainer.data import holdout, pairing
from heatpilot.trainer.data.generators.prices import generate_spot_prices
from heatpilot.trainer.data.generators.weather import TEMPERATE, generate_weather
from heatpilot.trainer.data.local_time import (
    DEFAULT_TIMEZONE,
    HALF_YEAR,
    STEP,
    is_southern,
    wall_clock,
    winter_offset,
)
from heatpilot.trainer.data.season import Season, Split
from heatpilot.trainer.data.series.price_file import PriceSeries, read_prices
from heatpilot.trainer.data.series.weather_file import WeatherSeries, read_weather

# Apart from the training seed, so that every run is scored on the same weeks.
_STAND_IN_SEED = 7001


def generated_season(seed: int, start: datetime, days: int, timezone: str) -> Season:
    """`days` x 96 steps of temperate weather and one market. A naive `start` is local time."""
    start = start if start.tzinfo else start.replace(tzinfo=ZoneInfo(timezone))
    instants = pd.date_range(start.astimezone(UTC), periods=days * STEPS_PER_DAY, freq=STEP)
    return _generate(seed, instants, timezone, is_southern(timezone))


def _generate(seed: int, instants: pd.DatetimeIndex, timezone: str, southern: bool) -> Season:
    # The sun ignores summer time, and the market follows it.
    sun_clock = instants.tz_localize(None) + winter_offset(timezone)
    monday = sun_clock[0].normalize() - timedelta(days=sun_clock[0].weekday())
    days = (sun_clock[-1] - monday).days + 2
    day_of_year = np.array([(monday + southern * HALF_YEAR).day_of_year])
    weather_rng, price_rng = np.random.default_rng(seed).spawn(2)
    outdoor_c, solar_w_m2 = generate_weather(weather_rng, [TEMPERATE], day_of_year, days)
    spot_per_kwh = generate_spot_prices(price_rng, day_of_year, days)
    by_sun = (sun_clock - monday) // STEP
    by_clock = (wall_clock(instants, timezone) - monday) // STEP
    series = outdoor_c[0, by_sun], solar_w_m2[0, by_sun], spot_per_kwh[0, by_clock]
    return Season(instants[0].to_pydatetime(), timezone, *series)


def load_split(
    weather: Path | str | None, prices: Path | str | None, timezone: str | None
) -> Split:
    """A heating season, split into training, validation and test weeks.

    Whatever is not given is generated. Without a time zone, an EPW file's own is taken.
    """
    weather, prices = Path(weather) if weather else None, Path(prices) if prices else None
    given_weather = read_weather(weather, timezone or DEFAULT_TIMEZONE) if weather else None
    zone = timezone or (given_weather and given_weather.timezone) or DEFAULT_TIMEZONE
    given_prices = read_prices(prices, zone) if prices else None
    southern = is_southern(zone)
    if given_weather:
        southern = pairing.has_southern_seasons(given_weather, zone)
        given_weather = pairing.weather_at_house(given_weather, zone, southern)
    if given_prices:
        given_prices = pairing.prices_at_house(given_prices, zone, southern)
    all_weather, all_prices = _fill_in(given_weather, given_prices, zone, southern)

    winters = pairing.pair_winters(all_weather, all_prices, zone, southern)
    weeks = holdout.weeks_through_season(winters)
    understood = (*all_weather.understood, *all_prices.understood)
    assumptions = (*all_weather.assumptions, *all_prices.assumptions)
    if len(weeks) < holdout.MIN_WEEKS:
        months = "April to October" if southern else "October to April"
        problem = (
            f"{' and '.join(str(path) for path in (weather, prices) if path)}: too short, with "
            f"{len(weeks)} whole weeks of the heating season ({months} in {zone})"
            f"{' in common' if weather and prices else ''}; give at least {holdout.MIN_WEEKS} "
            "weeks from a Monday, and the day after them"
        )
        raise UserError("\n  ".join((problem, *understood, *assumptions)))
    test = [week for number, week in enumerate(weeks) if number in holdout.TEST_WEEKS]
    validation = [week for number, week in enumerate(weeks) if number in holdout.VALIDATION_WEEKS]
    unstated = () if timezone else (f"The house names no time zone, so it keeps {zone}.",)
    return Split(
        train=tuple(holdout.training_runs(winters, test + validation)),
        validation=tuple(week.season() for week in validation),
        test=tuple(week.season() for week in test),
        weather_source=weather.name if weather else None,
        price_source=prices.name if prices else None,
        assumptions=(*understood, *unstated, *assumptions),
    )


def _fill_in(
    weather: WeatherSeries | None, prices: PriceSeries | None, timezone: str, southern: bool
) -> tuple[WeatherSeries, PriceSeries]:
    """Generates what is missing, over the span of what is given."""
    if weather and prices:
        return weather, prices
    if prices:
        instants = pd.DatetimeIndex(prices.per_kwh.index)
    elif weather:
        instants = pd.DatetimeIndex(weather.steps.index)
    else:
        first_day = "2025-03-30" if southern else "2025-09-29"
        instants = pd.date_range(first_day, periods=220 * STEPS_PER_DAY, freq=STEP, tz="UTC")
    season = _generate(_STAND_IN_SEED, instants, timezone, southern)
    steps = {"outdoor_c": season.outdoor_c, "solar_w_m2": season.solar_w_m2}
    return (
        weather or WeatherSeries(pd.DataFrame(steps, instants)),
        prices
        or PriceSeries(pd.Series(season.spot_per_kwh, instants), wall_clock(instants, timezone)),
    )
