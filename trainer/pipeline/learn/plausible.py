"""The homes that a fitted one might be, each with weather and prices that it might meet."""

from typing import Any

import numpy as np

from heatpilot.shared.arrays import Floats
from heatpilot.shared.steps import STEPS_PER_DAY
from heatpilot.shared.tariff import LocalTimes, Tariff
from heatpilot.trainer.data.generators.weather import TEMPERATE
from heatpilot.trainer.identify.wet.figures import figures_at, home_with, parameters_with
from heatpilot.trainer.identify.wet.fit import WetFit
from heatpilot.trainer.identify.wet.record import Record
from heatpilot.trainer.sim.wet.parameters import Parameters
from heatpilot.trainer.sim.wet.scenarios import Outside, WetBatch
from heatpilot.trainer.tasks.wet.episodes import generated_outside

_OWN_SHARE = 0.5
_LEAST_OWN_DAYS = 5
_PV_LOG_ERROR = 0.15
# The fit says nothing of these, so each home draws its own.
_UNSEEN = (
    *("start_degree_minutes", "catch_up_k", "flow_hysteresis_k", "start_loss_h", "standby_kw"),
    *("backup_degree_minutes", "backup_below_c", "room_noise_k", "flow_sensor_sees_tank"),
    *("tank_top_share", "tank_sensor_height", "tank_loss_kw_per_k", "tank_power_share"),
    *("tank_approach_k", "tank_highest_c", "tank_boost_k", "counts_degree_minutes"),
)


def plausible_batch(
    fit: WetFit, record: Record, count: int, rng: np.random.Generator, days: int | None = None
) -> WetBatch:
    drawn = list(map(figures_at, fit.belief.draw(rng, count)))
    homes = []
    for figures in drawn:
        home = home_with(fit.home, figures)
        wet, control = home.wet, "degree_minutes" if rng.random() < 0.6 else "flow"
        changes: dict[str, object] = {
            "heating": wet.heating.model_copy(update={"control": control})
        }
        if wet.pv:
            peak_kw = wet.pv.peak_kw * rng.lognormal(0, _PV_LOG_ERROR)
            changes["pv"] = wet.pv.model_copy(update={"peak_kw": peak_kw})
        pump = home.heat_pump.model_copy(update={"min_modulation": rng.uniform(0.15, 0.4)})
        homes.append(home._replace(wet=wet.model_copy(update=changes), heat_pump=pump))
    outside = _outside(record, fit.home.tariff, count, rng)
    cut: list[Any] = [series[:, : days and days * STEPS_PER_DAY] for series in outside]
    batch = WetBatch.of(homes, Outside(*cut), rng, draws_unknowns=True)
    fitted = Parameters.stack(list(map(parameters_with, homes, drawn)))
    return batch._replace(home=fitted._replace(**{n: getattr(batch.home, n) for n in _UNSEEN}))


def _outside(record: Record, tariff: Tariff, count: int, rng: np.random.Generator) -> Outside:
    """Generated weeks. Half take the log's weather, and half its prices, from a random day."""
    outside, own = generated_outside(rng, [TEMPERATE] * count), record.outside
    midnights = np.flatnonzero(own.hour_of_week[0, : 1 - STEPS_PER_DAY] % 24 == 0)
    days = midnights[:, None] + np.arange(STEPS_PER_DAY)

    def replace(series: list[Floats], own_days: list[Floats]) -> None:
        for row in np.flatnonzero(rng.random(count) < _OWN_SHARE):
            first = rng.integers(len(own_days[0])) * STEPS_PER_DAY
            for generated, logged in zip(series, own_days, strict=True):
                generated[row] = logged.take(first + np.arange(generated.shape[1]), mode="wrap")

    heated = days[record.is_usable[days].mean(1) > 0.5]
    if len(heated) >= _LEAST_OWN_DAYS:
        weather = [outside.outdoor_c, outside.solar_w_m2, outside.sun_day]
        replace(weather, [one[0, heated] for one in (own.outdoor_c, own.solar_w_m2, own.sun_day)])
    spot = _spot_prices(record, tariff)[days]
    spot = spot[np.isfinite(spot).all(1)]
    if len(spot) >= _LEAST_OWN_DAYS:
        # Generated prices are a German market's, in euros. The log has the home's level and swing.
        generated = outside.spot_per_kwh
        scale = spot.std(1).mean() / generated.reshape(-1, STEPS_PER_DAY).std(1).mean()
        generated[:] = spot.mean() + scale * (generated - generated.mean())
        replace([generated], [spot])
    return outside


def _spot_prices(record: Record, tariff: Tariff) -> Floats:
    """The log's prices, less fees and tax. NaN where the tariff does not follow a market."""
    price, own = record.reading("price"), record.outside
    times = LocalTimes(own.month[0], own.hour_of_week[0])
    fees, at_one = (tariff.all_in(np.full_like(price, spot), times) for spot in (0, 1))
    return (price - fees) / (at_one - fees) if tariff.spot_factor else np.nan * price
