import numpy as np

from heatpilot.trainer.data.generators.prices import generate_spot_prices
from heatpilot.trainer.data.generators.weather import (
    COLD_CONTINENTAL,
    MILD_MARITIME,
    generate_weather,
    random_climate,
)


def by_hour(series):
    return series.reshape(-1, 24, 4).mean(axis=(0, 2))


def test_weather_has_seasons_climates_and_days():
    climates = [MILD_MARITIME, COLD_CONTINENTAL, COLD_CONTINENTAL]
    rng, first_days = np.random.default_rng(0), np.array([1, 1, 180])
    outdoor_c, solar_w_m2 = generate_weather(rng, climates, first_days, 56)
    assert outdoor_c.shape == solar_w_m2.shape == (3, 56 * 96)
    mild_winter, cold_winter, summer = outdoor_c.mean(axis=1)
    assert cold_winter + 4 < mild_winter < summer - 10
    assert by_hour(solar_w_m2).argmax() == 12
    assert not by_hour(solar_w_m2)[:4].any()
    assert 13 <= by_hour(outdoor_c).argmax() <= 16
    assert np.abs(np.diff(outdoor_c)).max() < 2


def test_random_climates_run_from_cold_to_mild():
    rng = np.random.default_rng(0)
    climates = [random_climate(rng) for _ in range(100)]
    january_c = generate_weather(rng, climates, np.full(100, 5), 28)[0].mean(axis=1)
    assert -20 < january_c.min() < -7
    assert 6 < january_c.max() < 14


def test_prices_have_a_daily_shape_spikes_negative_hours_and_both_resolutions():
    prices = generate_spot_prices(np.random.default_rng(0), np.full(60, 275), 182)
    assert 0.06 < prices.mean() < 0.14
    assert 0.005 < (prices < 0).mean() < 0.08
    assert prices.max() > 5 * prices.mean()
    assert 16 <= by_hour(prices).argmax() <= 19
    assert by_hour(prices)[3] < 0.85 * prices.mean()
    is_quarter_hourly = np.ptp(prices.reshape(60, -1, 4), axis=2).any(axis=1)
    assert 0.15 < is_quarter_hourly.mean() < 0.6
