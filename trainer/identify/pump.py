"""What a log shows of the heat pump. What it does not show is left out, and said to be."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from scipy.ndimage import minimum_filter1d
from scipy.optimize import least_squares

from heatpilot.shared.arrays import Bools, Floats
from heatpilot.shared.steps import STEPS_PER_DAY
from heatpilot.shared.validation import UserError, validate
from heatpilot.trainer.data.logs.house_log import HouseLog
from heatpilot.trainer.sim.heat_pump import IDEAL_HEATER, HeatPump
from heatpilot.trainer.sim.house import House

_LEAST_STEADY_STEPS = STEPS_PER_DAY
_RUNNING_MODULATION = 0.02
_LEAST_COP, _MOST_COP = 0.5, 12.0
_LEAST_SPAN_K = 5.0
# An effect on the COP counts if it removes this share of the error on days that did not fit it.
_LEAST_GAIN = 0.1
_EFFECT_BOUNDS = {"cop": (0.0, 0.06), "low_flow_saving": (0.0, 0.6), "part_load_loss": (0.0, 0.2)}
_FROM_LOG, _GIVEN = "measured in the log", "as you gave it"
_USUAL_COP = (
    "The log has electric power but no heat, so the COP is taken as a usual air-source pump's. "
    "Costs are right, but the house's sizes are as far off as that COP is. Give the data sheet's "
    "with `cop=` or `like=`."
)


class FittedPump(NamedTuple):
    pump: HeatPump
    heat_kw: Floats  # at each step of the log
    origins: dict[str, str]  # for each setting that is to be written
    has_true_costs: bool  # else its electricity is known only up to a factor
    has_true_sizes: bool  # else so is its heat
    caveats: tuple[str, ...]  # what the log left open, in sentences for the user


def pump_settings_of(house: House) -> dict[str, Any]:
    """The pump's settings that a house hands on to one like it. A relative COP is left out."""
    known = house.heat_pump.model_dump(exclude_unset=True, exclude={"cop"})
    return known if house.costs_are_relative else known | {"cop": house.heat_pump.cop}


def fit_pump(log: HouseLog, given: Mapping[str, Any]) -> FittedPump:
    """The pump, from the log and the `given` settings of [heat_pump]. The log outranks them."""
    pump = validate(HeatPump, IDEAL_HEATER.model_dump() | dict(given), "the heat pump")
    origins, caveats = dict.fromkeys(given, _GIVEN), []
    is_metered = bool(
        log.heat_unit != "electric_kw"
        and log.electric_kw is not None
        and np.nansum(log.electric_kw) > 0
    )

    if log.heat_unit == "electric_kw" and "cop" not in given:
        pump = _with(pump, cop=HeatPump.model_fields["cop"].default)
        origins["cop"] = "not measured: a usual air-source pump's"
        caveats.append(_USUAL_COP)
    if "capacity_kw" not in given:
        capacity_kw, origins["capacity_kw"], caveat = _size(log, pump, is_metered)
        if capacity_kw is None and "cop" in given:
            raise UserError(f"{log.name}: holds no power, so `cop=` needs `capacity_kw=` as well")
        pump = _with(pump, capacity_kw=capacity_kw or pump.capacity_kw)
        caveats.append(caveat)
    heat_kw = _heat_kw(log, pump)

    modulation = heat_kw / pump.capacity_kw_at(log.outdoor_c)
    # A step in which the pump starts or stops is a mean of running and resting.
    is_steady = minimum_filter1d((modulation > _RUNNING_MODULATION) & ~log.is_diverted, 3)
    if log.electric_kw is not None and is_metered:
        is_steady &= log.electric_kw > 0
    if is_metered and is_steady.sum() >= _LEAST_STEADY_STEPS:
        measured = _efficiency(log, pump, modulation, is_steady)
        if least := _least_modulation(modulation, is_steady):
            measured["min_modulation"] = least
        pump, origins = _with(pump, **measured), origins | dict.fromkeys(measured, _FROM_LOG)
    elif "cop" not in origins:
        origins["cop"] = "not measured"
        lacking = {
            "kw": "has no electric power, so savings are given in per cent",
            "modulation": "has no electric power",
        }
        why = "has too little steady running" if is_metered else lacking[log.heat_unit]
        caveats.append(
            f"The log {why}: the COP is a constant 1"
            f"{'' if pump.min_modulation else ', and there is no minimum modulation'}. "
            "Give the data sheet's figures with `cop=` or `like=`."
        )
    if "low_flow_saving" not in origins:
        caveats.append(
            "The log does not show that a burst of heat is less efficient than steady heat, so "
            "savings may be too high. If the house has a heat pump, give `emitter=`."
        )
    has_true_costs = "cop" in given or log.heat_unit == "electric_kw" or origins["cop"] == _FROM_LOG
    has_true_sizes = log.heat_unit != "modulation" or "capacity_kw" in given
    return FittedPump(pump, heat_kw, origins, has_true_costs, has_true_sizes, tuple(caveats))


def _with(pump: HeatPump, **settings: object) -> HeatPump:
    return HeatPump.model_validate(pump.model_dump() | settings)


def _size(log: HouseLog, pump: HeatPump, is_metered: bool) -> tuple[float | None, str, str]:
    """The capacity in kW if the log has any power, with its origin and a caveat."""
    heat = np.where(log.is_diverted, np.nan, log.heat)
    if log.heat_unit != "modulation":
        heat_kw = heat * (pump.cop_at(log.outdoor_c) if log.heat_unit == "electric_kw" else 1)
        # Not the very highest, which may be a meter catching up.
        most_kw = float(np.nanquantile(heat_kw[heat > 0], 0.998))
        return (
            most_kw,
            "the most in the log",
            f"The pump's size is taken as {most_kw:.3g} kW, the most in the log. If it can give "
            "more, fit again with `capacity_kw=`.",
        )
    if log.electric_kw is not None and is_metered:
        runs = (heat > 0) & np.isfinite(log.electric_kw + log.outdoor_c)
        if full_kw := np.sum((log.electric_kw * pump.cop_at(log.outdoor_c))[runs]):
            return (
                float(full_kw / heat[runs].sum()),
                "from the electric power; change it only by fitting again",
                "The log has no heat in kW, so the house's sizes and the COP are right only "
                "relative to each other. Costs are right. For true sizes, give `capacity_kw=`.",
            )
    return (
        None,
        "only a unit, which the network shares; change it only by fitting again",
        "The log does not show the pump's size, so W/K and kWh here are only relative, and "
        "reports give savings in per cent. For money, fit again with `capacity_kw=` and `cop=`.",
    )


def _heat_kw(log: HouseLog, pump: HeatPump) -> Floats:
    heat, capacity_kw = np.maximum(log.heat, 0), pump.capacity_kw_at(log.outdoor_c)
    if log.heat_unit == "kw":
        return heat
    if log.heat_unit == "modulation":
        return heat * capacity_kw
    levels = np.linspace(max(pump.min_modulation, _RUNNING_MODULATION), 1, 20)
    share = heat * pump.cop_at(log.outdoor_c) / capacity_kw
    shares = pump.running_share(levels)
    return np.asarray(capacity_kw * share * np.interp(share, shares, levels / shares))


def _efficiency(
    log: HouseLog, pump: HeatPump, modulation: Floats, is_steady: Bools
) -> dict[str, Any]:
    """A constant COP, and each effect on it that the log bears out."""
    assert log.electric_kw is not None
    outdoor_c, modulation = log.outdoor_c[is_steady], modulation[is_steady]
    log_full_cop = np.log(pump.capacity_kw_at(outdoor_c) / log.electric_kw[is_steady])
    ends_c = np.quantile(outdoor_c, [0.02, 0.5, 0.98]).round()
    fits = np.arange(len(outdoor_c)) // (STEPS_PER_DAY // 2) % 2 == 0

    def log_cops_at_zero(effects: dict[str, float]) -> Floats:
        shares = pump.model_copy(update=effects).running_share(modulation)
        return np.asarray(log_full_cop + np.log(shares) - effects.get("cop", 0) * outdoor_c)

    def solve(names: list[str], among: Bools) -> dict[str, float]:
        def scatter(values: Floats) -> Floats:
            logs = log_cops_at_zero(dict(zip(names, values, strict=True)))[among]
            return np.asarray(logs - logs.mean())

        lowest, highest = np.transpose([_EFFECT_BOUNDS[name] for name in names])
        values = least_squares(scatter, highest / 2, bounds=(lowest, highest), x_scale=highest).x
        return dict(zip(names, values.tolist(), strict=True))

    shown: list[str] = []
    error = log_cops_at_zero({})[~fits].std()
    for name in _EFFECT_BOUNDS:
        if name != "cop" or np.ptp(ends_c) >= _LEAST_SPAN_K:
            tried = log_cops_at_zero(solve([*shown, name], fits))[~fits].std()
            if tried < (1 - _LEAST_GAIN) * error - 1e-4:
                shown, error = [*shown, name], tried
    effects = solve(shown, np.ones_like(fits)) if shown else {}
    at_zero = float(np.exp(np.median(log_cops_at_zero(effects))))
    curve = {c: at_zero * np.exp(effects.get("cop", 0) * c) for c in ends_c.tolist()}
    if not _LEAST_COP <= min(curve.values()) <= max(curve.values()) <= _MOST_COP:
        raise UserError(
            f"{log.name}: heat and electric power give a COP of {curve[ends_c[1]]:.3g}; check "
            "their columns and units, and the pump's size"
        )
    return effects | {"cop": list(curve.items()) if "cop" in shown else at_zero}


def _least_modulation(modulation: Floats, is_steady: Bools) -> float | None:
    """The minimum modulation: a floor on which the pump often sits, and from which it stops."""
    floor = float(np.quantile(modulation[is_steady], 0.01))
    sits = np.mean(modulation[is_steady] < 1.05 * floor)
    stops = np.sum(is_steady[:-2] & (modulation[2:] <= _RUNNING_MODULATION))
    return floor if 0.1 <= floor <= 0.6 and sits >= 0.08 and stops >= 10 else None
