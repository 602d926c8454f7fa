"""The house file that `fit` writes."""

from pathlib import PurePath
from typing import Any

from heatpilot.shared.steps import STEPS_PER_DAY
from heatpilot.trainer.identify.fit import Fit
from heatpilot.trainer.identify.household import Household
from heatpilot.trainer.identify.toml_text import comment, table
from heatpilot.trainer.sim.heat_pump import HeatPump
from heatpilot.trainer.sim.house import MAX_NAME_LETTERS

_RELATIVE_COSTS = "costs_are_relative = true      # the log does not show the electricity used\n"


def house_toml(fit: Fit, household: Household | None = None) -> str:
    household, log_name = household or Household(), PurePath(fit.log.name)
    name = household.name or log_name.stem[:MAX_NAME_LETTERS]
    errors = (
        f"{k:.2f} K after {hours} h" for hours, k in fit.held_out_rmse_k["fitted model"].items()
    )
    network = _rounded(fit.network.model_dump(exclude_defaults=True))
    pump = _rounded(fit.pump.pump.model_dump(include=set(fit.pump.origins)))
    parts = (
        comment(
            f"Fitted to {fit.days.usable.sum() / STEPS_PER_DAY:.0f} days of {log_name.name}. "
            f"On held-out days its forecasts were off by {', '.join(errors)}.",
            *fit.caveats,
        )
        + household.model_copy(update={"name": name}).head_toml()
        + ("" if fit.pump.has_true_costs else _RELATIVE_COSTS),
        comment(
            f"In all, the house loses {fit.figures.heat_loss_w_per_k:.0f} W/K and holds "
            f"{fit.figures.thermal_mass_kwh_per_k:.1f} kWh/K. A log shows how the nodes act "
            "together, so trust these sums more than any one figure below."
        )
        + table("network", network),
        comment("One standard deviation. Training practises on houses that are this far off.")
        + table("uncertainty", fit.uncertainty.model_dump(exclude_defaults=True)),
        pump_toml(pump, fit.pump.origins),
        household.tariff_toml(),
        household.schedule_toml(),
    )
    return "\n".join(parts)


def summary(fit: Fit) -> str:
    """For the terminal."""
    figures, doubt, errors_k = fit.figures, fit.uncertainty, fit.held_out_rmse_k
    rows = {"Error on held-out days, K": [f"{hours} h" for hours in errors_k["persistence"]]}
    rows |= {f"  {name}": [f"{k:.2f}" for k in row.values()] for name, row in errors_k.items()}
    return "\n".join(
        (
            f"The model has {', '.join(fit.layout)}. It loses {figures.heat_loss_w_per_k:.0f} W/K "
            f"(+-{doubt.heat_loss_percent:g} %) and holds {figures.thermal_mass_kwh_per_k:.1f} "
            f"kWh/K (+-{doubt.thermal_mass_percent:g} %).\n",
            *(f"{name:26}" + "".join(f"{cell:>7}" for cell in row) for name, row in rows.items()),
            "",
        )
    )


def pump_toml(settings: dict[str, Any], origins: dict[str, str]) -> str:
    """With a curve of one point as a plain number."""
    names = [
        name
        for name in dict.fromkeys(("capacity_kw", "cop", *HeatPump.model_fields))
        if name in settings
    ]
    plain = {
        name: settings[name][0][1]
        for name in names
        if isinstance(settings[name], list | tuple) and len(settings[name]) == 1
    }
    return table("heat_pump", {name: settings[name] for name in names} | plain, origins)


def _rounded(value: Any) -> Any:
    """To four digits."""
    if isinstance(value, dict):
        return {key: _rounded(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_rounded, value))
    return float(f"{value:.4g}") if isinstance(value, float) else value
