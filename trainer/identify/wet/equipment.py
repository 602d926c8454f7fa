"""What a log shows without a model of the house: the tank's thermostat, PV and base load."""

from itertools import product

import numpy as np

from heatpilot.shared.arrays import Floats
from heatpilot.shared.levers import Lever
from heatpilot.shared.steps import STEP_H, STEPS_PER_DAY
from heatpilot.trainer.identify.wet.record import Record
from heatpilot.trainer.sim.wet.household import pv_kw_per_kw_peak
from heatpilot.trainer.sim.wet.tables import Pv, Tank

_LEAST_RISE_K = 0.7  # in a step; less may be the sensor's noise
_DISINFECTED_C, _DISINFECTION_DAYS = 60.0, 8
_LEAST_EXPORT_W, _LEAST_PEAK_KW = 200.0, 0.5
_ROOFS_DEG = np.array(list(product((10, 25, 40, 55), range(-75, 76, 25))), dtype=float)


def tank_rises_k(record: Record) -> Floats:
    """By how much each step charged the tank."""
    rise_k = np.diff(record.reading("tank_c"), append=np.nan)
    return np.where(rise_k < _LEAST_RISE_K, 0, rise_k)


def tank_in(record: Record, lever: Lever | None) -> Tank | None:
    """With a usual size and use, which the fit replaces."""
    if not (lever or {"tank_c", "hot_water"} & {*record.sensors}):
        return None
    has_setpoint = lever is not None and lever.kind == "tank_c"
    found: dict[str, float] = {}
    if lever and has_setpoint and lever.neutral:
        found["setpoint_c"] = lever.neutral
    tank_c, rises_k = record.reading("tank_c"), tank_rises_k(record)
    is_full = (np.roll(rises_k, 1) > 0) & (rises_k == 0)
    if is_full.sum() >= 5:
        setpoint_c = found.setdefault("setpoint_c", float(np.median(tank_c[is_full])))
        set_c = np.nan_to_num(record.reading("tank_lever"), nan=setpoint_c)
        # The pump lets the tank fall this far, and no further, before it starts.
        tolerated_k = ((set_c if has_setpoint else setpoint_c) - tank_c)[rises_k == 0]
        found["hysteresis_k"] = float(np.clip(np.quantile(tolerated_k, 0.97), 2, 12))
    return Tank(
        setpoint_c=min(max(found.pop("setpoint_c", Tank().setpoint_c), 40), 70),
        weekly_disinfection=bool(
            (tank_c[-_DISINFECTION_DAYS * STEPS_PER_DAY :] >= _DISINFECTED_C).any()
        ),
        **found,
    )


def pv_in(record: Record) -> Pv | None:
    """The roof that explains the PV's meter best, or else what the grid's meter lacks."""
    sensors, grid_w = record.sensors, record.reading("grid_w")
    is_metered = "pv_w" in sensors
    if not (is_metered or np.mean(grid_w < -_LEAST_EXPORT_W) > 0.005):
        return None
    others_w = grid_w - (record.reading("power_w") if "power_w" in sensors else 0)
    seen_kw = (record.reading("pv_w") if is_metered else -others_w) / 1000
    is_read, outside = np.isfinite(seen_kw), record.outside
    if is_read.sum() < STEPS_PER_DAY:
        return None
    sun_hour = 24 * outside.sun_day + STEP_H / 2
    shapes = pv_kw_per_kw_peak(outside.solar_w_m2, outside.sun_day, sun_hour, *_ROOFS_DEG.T)
    shapes, seen_kw = shapes[:, is_read], seen_kw[is_read]
    centred = shapes - shapes.mean(1, keepdims=True)
    spreads = np.maximum(np.linalg.norm(centred, axis=1), 1e-9)
    best = int(np.argmax(centred @ seen_kw / spreads))
    # Against a forecast of the sun, a slope comes out too low, and a ratio of means does not.
    slope_kw = centred[best] @ seen_kw / spreads[best] ** 2
    peak_kw = seen_kw.mean() / max(shapes[best].mean(), 1e-9) if is_metered else slope_kw
    if peak_kw < _LEAST_PEAK_KW:
        return None
    pv = Pv(peak_kw=min(peak_kw, 200), tilt_deg=_ROOFS_DEG[best, 0], west_deg=_ROOFS_DEG[best, 1])
    if "power_w" not in sensors or np.isfinite(others_w).sum() < STEPS_PER_DAY:
        return pv
    base_kw = np.nanmean(others_w) / 1000 + peak_kw * shapes[best].mean()
    yearly_kwh = float(np.clip(8760 * base_kw, 500, 30_000))
    return pv.model_copy(update={"household_kwh_per_year": yearly_kwh})
