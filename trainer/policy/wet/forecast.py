"""What a wet home's actor makes of the next 24 hours. It has no weights.

It keeps daily profiles of what it has seen. They stand in for prices that are not yet published,
and turn the sun's forecast into one of PV.
"""

import math
from itertools import pairwise
from typing import NamedTuple

import torch
from torch import Tensor

from heatpilot.shared.spec import Signals
from heatpilot.shared.steps import STEPS_PER_HOUR

HOURS = 24
_LEAD_H = torch.arange(HOURS, dtype=torch.float32)
_PROFILE_RATE = 0.15  # each day
_USUAL_PV_SOLAR = 0.15  # kW/m2: below it, an hour's own PV counts for less than the day's


def means_over(*edges: int) -> Tensor:
    """(24, bins): multiplied by it, hours become their mean between each two edges."""
    inside = torch.stack([(a <= _LEAD_H) & (b > _LEAD_H) for a, b in pairwise(edges)], dim=1)
    return inside / inside.sum(0)


_FINE_BINS = means_over(0, 1, 2, 3, 4, 5, 6, 8, 10, 12, 15, 18, 21, 24)
_COARSE_BINS = means_over(0, 1, 2, 4, 7, 11, 17, 24)
_HORIZONS_H = (3, 6, 12, 24)
_UNTIL = torch.cat([means_over(1, end) for end in _HORIZONS_H], dim=1)
_RAMPS_K_PER_H = torch.tensor([0.08, 0.25, 0.7])
FORECAST_FEATURES = 4 * 13 + 5 * 7 + 2 * len(_HORIZONS_H) + len(_RAMPS_K_PER_H) + 13


class Seen(NamedTuple):
    """What the profiles follow: each is (B,) for the hour just gone, or (B, 24) for those ahead."""

    price: Tensor
    outdoor_c: Tensor
    pv_kw: Tensor
    pv_by_solar: Tensor
    solar_squared: Tensor
    tank_fall_k: Tensor


PROFILES = len(Seen._fields)


def hourly(obs: Signals[Tensor]) -> Signals[Tensor]:
    """An actor file's inputs, with each 96 slots as 24 hours."""

    def by_hour(name: str) -> Tensor:
        return torch.unflatten(obs[name], -1, (HOURS, STEPS_PER_HOUR))

    means = "outdoor_c", "solar_w_m2", "price", "export_price", "pv_forecast_w"
    known_hours = (obs["known_slots"] / STEPS_PER_HOUR).floor()
    now_only = known_hours[:, 1:2] < 1
    by_hours = obs.replace(**{name: by_hour(name).mean(-1) for name in means})
    return by_hours.replace(
        outdoor_c=torch.where(now_only, obs["outdoor_c"][:, :1], by_hours["outdoor_c"]),
        lower_c=by_hour("lower_c").amax(-1),
        upper_c=by_hour("upper_c").amin(-1),
        known_hours=known_hours,
    )


def add_to_profiles(
    sums: Tensor, weights: Tensor, seen: Seen, hour_of_week: Tensor
) -> tuple[Tensor, Tensor]:
    """Both are (B, profiles, 24), by hour of day. A value that is NaN is left out."""
    values = torch.stack(seen, dim=1)[..., None]
    last_hour = (hour_of_week.floor() - 1) % HOURS
    rate = _PROFILE_RATE * (last_hour[:, None, None] == _LEAD_H) * ~values.isnan()
    return sums + rate * (zero_for_nan(values) - sums), weights + rate * (1 - weights)


def zero_for_nan(values: Tensor) -> Tensor:
    return torch.where(values.isnan(), 0.0, values)


def forecast_features(
    obs: Signals[Tensor], sums: Tensor, weights: Tensor, base_kw: Tensor
) -> Tensor:
    """(B, FORECAST_FEATURES), from hourly inputs. They do not depend on the price's unit."""
    hour = obs["hour_of_week"][:, None]
    ahead = ((hour.floor() + _LEAD_H) % HOURS).long()[:, None].expand(-1, PROFILES, -1)
    weights = weights.gather(2, ahead)
    usual = Seen(*(sums.gather(2, ahead) / weights.clamp(min=1e-6)).unbind(1))
    has_usual = Seen(*(weights > 0).unbind(1))
    known_hours = obs["known_hours"]
    has_price, has_outdoor, has_solar = (known_hours[:, k : k + 1] > _LEAD_H for k in range(3))

    price, export = _relative_prices(obs, has_price, usual.price, has_usual.price)
    outdoor_c = _outdoor_c(obs["outdoor_c"], has_outdoor, usual.outdoor_c, has_usual.outdoor_c)
    solar = torch.where(has_solar, obs["solar_w_m2"], 0.0) / 1000
    pv_kw = torch.where(has_solar, _pv_kw(solar, usual), usual.pv_kw)
    pv_kw = torch.where(obs["pv_forecast_w"].isnan(), pv_kw, obs["pv_forecast_w"] / 1000)
    spare_kw = (pv_kw - base_kw).clamp(min=0)
    # What a kWh costs a pump that draws about 1.5 kW.
    blended = price + torch.tanh(spare_kw / 1.5) * (export - price)
    rise = blended - blended[:, :1]
    lower_c, upper_c = obs["lower_c"], obs["upper_c"]
    lower_rise_k = lower_c - lower_c[:, :1]
    angle = hour * (2 * math.pi / HOURS)
    return torch.cat(
        [
            _compress(6 * (price - 1)) @ _FINE_BINS,
            _compress(6 * (blended - blended.mean(-1, keepdim=True))) @ _FINE_BINS,
            _compress(spare_kw) @ _FINE_BINS,
            5 * solar @ _FINE_BINS,
            (outdoor_c - outdoor_c.mean(-1, keepdim=True)) @ _COARSE_BINS / 2.5,
            lower_rise_k @ _COARSE_BINS / 1.5,
            (upper_c - lower_c - 3) @ _COARSE_BINS / 2,
            usual.tank_fall_k @ _COARSE_BINS / 1.5,
            _compress(usual.pv_kw) @ _COARSE_BINS,
            torch.tanh(15 * rise) @ _UNTIL,  # the present price's rank
            *(_compress(8 * rise[:, 1:end].amin(-1, keepdim=True)) for end in _HORIZONS_H),
            # How far inside the band the room must be now, to meet each rise at a rate.
            (lower_rise_k[:, None] - _RAMPS_K_PER_H[:, None] * _LEAD_H).amax(-1) / 1.5,
            (outdoor_c.mean(-1, keepdim=True) - 4) / 7,
            (lower_c[:, :1] - 20) / 2,
            2 * export[:, :1].clamp(-1, 2),
            2 * export.mean(-1, keepdim=True).clamp(-1, 2),
            torch.tanh(10 * blended[:, :1]) - 1,
            1 - known_hours.clamp(0, HOURS) / HOURS,
            angle.sin(),
            angle.cos(),
            (2 * angle).sin(),
            (2 * angle).cos(),
            (hour >= 5 * HOURS).float(),
        ],
        dim=-1,
    )


def _relative_prices(
    obs: Signals[Tensor], is_known: Tensor, usual: Tensor, has_usual: Tensor
) -> tuple[Tensor, Tensor]:
    """Import and export over the day's mean size. With no price at all, the tariff is flat."""
    count = is_known.sum(-1, keepdim=True).clamp(min=1)

    def known_mean(values: Tensor) -> Tensor:
        return torch.where(is_known, values, 0.0).sum(-1, keepdim=True) / count

    mean = known_mean(obs["price"])
    usual = torch.where(has_usual, usual, mean)
    price = torch.where(is_known, obs["price"], usual + 0.5 * (mean - known_mean(usual)))
    export = torch.where(is_known, obs["export_price"], known_mean(obs["export_price"]))
    level = price.abs().mean(-1, keepdim=True)
    scale = 1 / level.clamp(min=1e-20)
    return torch.where(level > 0, price * scale, 1.0), torch.where(level > 0, export * scale, 0.3)


def _outdoor_c(forecast_c: Tensor, is_known: Tensor, usual_c: Tensor, has_usual: Tensor) -> Tensor:
    """Past the forecast's end, the last known hour moves on as the recent days did."""
    last = is_known.sum(-1, keepdim=True).clamp(min=1) - 1
    usual_c = usual_c * has_usual.float().amin(-1, keepdim=True)
    return torch.where(is_known, forecast_c, usual_c + (forecast_c - usual_c).gather(1, last))


def _pv_kw(solar: Tensor, usual: Seen) -> Tensor:
    """A least-squares gain for each hour of the day, which takes in tilt, facing and shade."""
    whole_day = usual.pv_by_solar.sum(-1, keepdim=True)
    whole_day = whole_day / (usual.solar_squared.sum(-1, keepdim=True) + 1e-4)
    prior = 0.2 * _USUAL_PV_SOLAR**2
    return solar * (usual.pv_by_solar + prior * whole_day) / (usual.solar_squared + prior)


def _compress(values: Tensor) -> Tensor:
    return values.sign() * torch.log(1 + values.abs())
