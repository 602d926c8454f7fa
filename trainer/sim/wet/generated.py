"""Seeded wet homes, with their levers, sensors, tariffs and schedules."""

import numpy as np

from heatpilot.shared.levers import Lever
from heatpilot.shared.schedule import Schedule
from heatpilot.shared.tariff import FeePeriod, Tariff
from heatpilot.trainer.data.generators.schedules import random_schedule
from heatpilot.trainer.data.generators.weather import Climate
from heatpilot.trainer.sim.heat_pump import HeatPump
from heatpilot.trainer.sim.wet.parameters import USUAL_CARNOT_SHARE, parameters_of
from heatpilot.trainer.sim.wet.tables import (
    OPTIONAL_SENSORS,
    ROOM_C,
    Emitter,
    Heating,
    OptionalSensor,
    Pv,
    Tank,
    WetHome,
    WetSystem,
)

_HEATING_KINDS = {
    "curve_shift": 0.6,
    "flow_temperature": 0.16,
    "modulation": 0.08,
    "power_cap": 0.08,
    "sg_ready": 0.08,
}


def random_wet_home(rng: np.random.Generator, climate: Climate) -> WetHome:
    """Its pump and emitters suit the climate. Its curve is often set wrong, mostly too warm."""
    design_c = climate.mean_c - climate.seasonal_swing_k - 3.4 * climate.variability_k
    design_c = float(np.clip(design_c, -30, -2))
    emitter: Emitter = "floor" if rng.random() < 0.45 else "radiators"
    area_m2 = _log_uniform(rng, 80, 260)
    loss_per_m2 = _log_uniform(rng, 0.5, 1.7) if emitter == "floor" else _log_uniform(rng, 0.8, 2.6)
    loss_w_per_k = area_m2 * loss_per_m2 * min(1, 32 / (ROOM_C - design_c))
    design_flow_c = rng.uniform(29, 42) if emitter == "floor" else rng.uniform(39, 57)

    design_kw = loss_w_per_k * (ROOM_C - design_c) / 1000
    cold_kw = max(design_kw * rng.choice([1, 1, 1, 1.5]) * rng.uniform(1.0, 1.5), 3.0)
    pump = HeatPump(
        capacity_kw=((design_c, cold_kw), (10.0, cold_kw * (1 + rng.uniform(0, 0.025) * 20))),
        min_modulation=rng.uniform(0.15, 0.4),
    )
    schedule = _random_band(rng)
    tank = _random_tank(rng) if rng.random() < 0.9 else None
    wet = WetSystem(
        heat_loss_w_per_k=loss_w_per_k,
        thermal_mass_kwh_per_k=area_m2 * _log_uniform(rng, 0.028, 0.22),
        solar_aperture_m2=area_m2 * rng.uniform(0.01, 0.045),
        internal_gains_w=area_m2 * rng.uniform(1.5, 3.5),
        emitter=emitter,
        carnot_share=USUAL_CARNOT_SHARE * rng.uniform(0.8, 1.15),
        heating=Heating(
            design_outdoor_c=design_c,
            design_flow_c=design_flow_c,
            heating_limit_c=rng.uniform(15.5, 22),
            highest_flow_c=45 if emitter == "floor" and design_flow_c < 38 else 62,
            control="degree_minutes" if rng.random() < 0.6 else "flow",
            flow_k_per_shift=rng.uniform(1.5, 3) if rng.random() < 0.12 else 1,
            backup_kw=rng.uniform(3, 9) if rng.random() < 0.85 else 0,
            sensors=_random_sensors(rng),
        ),
        output=_random_output(rng, design_flow_c),
        tank=tank,
        hot_water=_random_tank_lever(rng, tank) if tank and rng.random() < 0.88 else None,
        hygiene_days=8 if rng.random() < 0.25 else 0,
        pv=_random_pv(rng) if rng.random() < 0.5 else None,
    )
    heating = wet.heating.model_copy(update={"curve": _set_curve(rng, wet, pump, schedule)})
    wet = wet.model_copy(update={"heating": heating})
    return WetHome(wet, pump, random_wet_tariff(rng), schedule)


def random_wet_tariff(rng: np.random.Generator) -> Tariff:
    """Spot with fees, and at times fees by the hour; or bands alone; or one flat price."""
    kind = rng.choice(["spot", "timed", "bands", "flat"], p=[0.6, 0.22, 0.1, 0.08])
    follows_spot = kind in ("spot", "timed")
    fee = rng.triangular(0.0, 0.15, 0.22) if follows_spot else 0.25
    fee = 0.0 if kind == "spot" and rng.random() < 0.08 else fee
    periods: list[FeePeriod] = []
    for _ in range(rng.integers(2, 5) if kind in ("timed", "bands") else 0):
        is_peak = len(periods) % 2 == 0
        start_h = rng.integers(15, 19) if is_peak and rng.random() < 0.7 else rng.integers(24)
        change = rng.uniform(0.03, 0.13)
        periods.append(
            FeePeriod(
                start=f"{start_h}:00",
                end=f"{(start_h + rng.integers(2, 8)) % 24}:00",
                fee_per_kwh=max(fee + (change if is_peak else -change), 0),
            )
        )
    exports_at_spot = follows_spot and rng.random() < 0.2
    return Tariff(
        spot_factor=float(follows_spot),
        fee_per_kwh=fee,
        vat_percent=19,
        export_per_kwh=0 if exports_at_spot else min(rng.triangular(0, 0.08, 0.14), fee + 0.03),
        export_spot_factor=float(exports_at_spot),
        periods=tuple(periods),
    )


def _log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def _random_band(rng: np.random.Generator) -> Schedule:
    if rng.random() < 0.35:
        return random_schedule(rng)
    lower_c = round(2 * rng.triangular(18, 20, 22.5)) / 2
    return Schedule(lower_c=lower_c, upper_c=lower_c + rng.choice([1.5, 2, 3, 3, 3, 4]))


def _set_curve(
    rng: np.random.Generator, wet: WetSystem, pump: HeatPump, schedule: Schedule
) -> tuple[tuple[float, float], ...]:
    """A straight line or a bent one, near what the house needs."""
    design_c = wet.heating.design_outdoor_c
    outdoor_c = np.array([design_c, 10] if rng.random() < 0.6 else [design_c, design_c / 2 + 5, 10])
    needed_c = parameters_of(wet, pump, schedule.lower_c).needed_flow_c(outdoor_c, schedule.lower_c)
    spread_k = 1.8 if wet.emitter == "radiators" else 1.1
    is_careless = rng.random() < 0.3
    offset_k = spread_k * (rng.uniform(-1.2, 2.8) if is_careless else rng.uniform(-0.2, 1.0))
    tilt = rng.normal(0, 0.15 if is_careless else 0.07)
    flow_c = needed_c + offset_k + tilt * (needed_c - np.interp(3, outdoor_c, needed_c))
    return tuple(zip(outdoor_c.tolist(), flow_c.tolist(), strict=True))


def _random_sensors(rng: np.random.Generator) -> tuple[OptionalSensor, ...]:
    chance = rng.choice([0, 0.6, 1], p=[0.12, 0.48, 0.4])
    return tuple(name for name in OPTIONAL_SENSORS if rng.random() < chance)


def _random_output(rng: np.random.Generator, design_flow_c: float) -> Lever:
    kind = rng.choice(list(_HEATING_KINDS), p=list(_HEATING_KINDS.values()))
    writes = int(rng.choice([12, 24, 48, 200], p=[0.06, 0.7, 0.1, 0.14]))
    pace = {"step": rng.choice([1, 0.5], p=[0.85, 0.15]), "writes_per_day": writes}
    max_drop = 1 if rng.random() < 0.12 else None
    match kind:
        case "curve_shift":
            reach = rng.choice([3, 5, 8, 10], p=[0.1, 0.7, 0.1, 0.1])
            neutral = rng.integers(-2, 3) if rng.random() < 0.12 else 0
            return Lever(
                kind=kind, lowest=-reach, highest=reach, neutral=neutral, max_drop=max_drop, **pace
            )
        case "flow_temperature":
            highest = round(design_flow_c + rng.uniform(0, 9))
            return Lever(kind=kind, lowest=rng.choice([20, 20, 23]), highest=highest, **pace)
        case "power_cap":
            lowest = rng.choice([0, 20])
            return Lever(kind=kind, lowest=lowest, highest=100, neutral=100, **pace)
        case "sg_ready":
            return Lever(kind=kind, lowest=-1, highest=1, step=1, neutral=0, writes_per_day=writes)
        case _:
            return Lever()


def _random_tank(rng: np.random.Generator) -> Tank:
    litres = rng.triangular(150, 230, 400)
    return Tank(
        litres=litres,
        setpoint_c=rng.choice([46, 48, 50, 50, 50, 52, 55]),
        hysteresis_k=rng.triangular(3, 5, 10),
        taps_kwh_per_day=litres * _log_uniform(rng, 0.011, 0.04),
        weekly_disinfection=rng.random() < 0.3,
    )


def _random_tank_lever(rng: np.random.Generator, tank: Tank) -> Lever:
    if rng.random() < 0.12:
        return Lever(kind="tank_charge", step=1, neutral=0, writes_per_day=24)
    return Lever(
        kind="tank_c",
        lowest=rng.choice([35, 40, 40, 40, 42, 45]),
        highest=rng.choice([55, 55, 55, 60]),
        step=1,
        neutral=tank.setpoint_c,
        writes_per_day=int(rng.choice([12, 24], p=[0.25, 0.75])),
    )


def _random_pv(rng: np.random.Generator) -> Pv:
    return Pv(
        peak_kw=rng.uniform(3, 15),
        tilt_deg=rng.uniform(5, 50),
        west_deg=rng.uniform(-60, 60),
        household_kwh_per_year=rng.uniform(2000, 5500),
    )
