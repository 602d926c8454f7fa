"""The generators' statistics beside real series."""

import numpy as np
import pandas as pd

from benchmarks.paper import reference_data
from benchmarks.tables import print_table
from heatpilot.shared.arrays import Floats
from heatpilot.shared.steps import STEPS_PER_DAY
from heatpilot.trainer.data.generators.prices import generate_spot_prices
from heatpilot.trainer.data.generators.weather import (
    COLD_CONTINENTAL,
    MILD_MARITIME,
    TEMPERATE,
    generate_weather,
)
from heatpilot.trainer.data.series.price_file import read_prices
from heatpilot.trainer.data.series.weather_file import read_weather

ZONE = "Europe/Berlin"
SEASONS, DAYS, FIRST_OF_OCTOBER = 200, 182, 274
WINTER_MONTHS = (10, 11, 12, 1, 2, 3)
CLIMATES = {
    "Seattle": ("USA_WA_Seattle_TMY3.epw", "mild maritime", MILD_MARITIME),
    "Aachen": ("DEU_Aachen_2022_actual_DWD.epw", "temperate", TEMPERATE),
    "Chicago": ("USA_IL_Chicago_TMY3.epw", "cold continental", COLD_CONTINENTAL),
}
MARKETS = {
    "Germany 2024/25": ("de_lu_hourly_2023_2025_clean.csv", 2024),
    "Austria 2025/26": ("at_15min_2025-10_2026-04_clean.csv", 2025),
}


def whole_days(series: Floats) -> Floats:
    return series[: len(series) // STEPS_PER_DAY * STEPS_PER_DAY].reshape(-1, STEPS_PER_DAY)


def persistence(days: Floats) -> float:
    means = days.mean(axis=1)
    return float(np.corrcoef(means[1:], means[:-1])[0, 1])


def weather_statistics(outdoor_c: Floats, solar_w_m2: Floats) -> dict[str, float]:
    days = whole_days(outdoor_c)
    return {
        "mean, °C": days.mean(),
        "deviation, K": days.std(),
        "coldest 1 %, °C": np.quantile(days, 0.01),
        "daily range, K": np.ptp(days, axis=1).mean(),
        "day-to-day correlation": persistence(days),
        "sun, W/m²": solar_w_m2.mean(),
    }


def price_statistics(per_kwh: Floats) -> dict[str, float]:
    days = 1000 * whole_days(per_kwh)
    return {
        "mean per MWh": days.mean(),
        "deviation": days.std(),
        "daily range": np.ptp(days, axis=1).mean(),
        "99.9th percentile": np.quantile(days, 0.999),
        "negative, %": 100 * (days < 0).mean(),
        "day-to-day correlation": persistence(days),
    }


def spread(seasons: list[dict[str, float]]) -> dict[str, str]:
    """The median season, and the 10th to the 90th percentile."""
    quantiles = pd.DataFrame(seasons).quantile([0.5, 0.1, 0.9])
    return {name: "{:.3g} ({:.3g} to {:.3g})".format(*quantiles[name]) for name in quantiles}


def print_statistics(rows: dict[str, dict[str, str] | dict[str, float]]) -> None:
    def cell(value: str | float) -> str:
        return value if isinstance(value, str) else f"{value:.3g}"

    names = list(next(iter(rows.values())))
    print_table(("", *names), [(label, *map(cell, row.values())) for label, row in rows.items()])


def compare_weather(rng: np.random.Generator) -> None:
    rows = {}
    for place, (name, kind, climate) in CLIMATES.items():
        steps = read_weather(reference_data() / "weather" / name, ZONE).steps
        winter = steps[steps.index.month.isin(WINTER_MONTHS)]
        rows[place] = weather_statistics(*winter.to_numpy().T)
        first_days = np.full(SEASONS, FIRST_OF_OCTOBER)
        generated = generate_weather(rng, [climate] * SEASONS, first_days, DAYS)
        rows[f"generated, {kind}"] = spread(list(map(weather_statistics, *generated)))
    print_statistics(rows)


def compare_prices(rng: np.random.Generator) -> None:
    rows = {}
    for market, (name, year) in MARKETS.items():
        per_kwh = read_prices(reference_data() / "prices" / name, ZONE).per_kwh.tz_convert(ZONE)
        rows[market] = price_statistics(per_kwh[f"{year}-10" : f"{year + 1}-03"].to_numpy())
    generated = generate_spot_prices(rng, np.full(SEASONS, FIRST_OF_OCTOBER), DAYS)
    rows["generated"] = spread(list(map(price_statistics, generated)))
    print_statistics(rows)


def main() -> None:
    rng = np.random.default_rng(0)
    compare_weather(rng)
    compare_prices(rng)


if __name__ == "__main__":
    main()
