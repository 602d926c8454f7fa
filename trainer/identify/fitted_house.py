"""From a log's file to a house, its house file and its report."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import Any

import tomlkit
from tomlkit.items import Item

from heatpilot.shared.steps import STEPS_PER_DAY
from heatpilot.shared.validation import UserError
from heatpilot.trainer.data.logs.choices import LogChoices
from heatpilot.trainer.data.logs.house_log import HouseLog
from heatpilot.trainer.data.logs.log_file import read_log
from heatpilot.trainer.identify import house_toml as toml
from heatpilot.trainer.identify.fit import Fit, fit_log
from heatpilot.trainer.identify.house_toml import Household
from heatpilot.trainer.identify.pump import pump_settings_of
from heatpilot.trainer.sim.heat_pump import USUAL_LOW_FLOW_SAVING
from heatpilot.trainer.sim.house import MAX_NAME_LETTERS, House
from heatpilot.trainer.sim.house_file import read_house

_MOST_CAPACITY_KW = 1000


@dataclass(frozen=True)
class FittedHouse:
    """A house as its log shows it."""

    house: House
    toml: str  # its house file
    fit: Fit  # with the key figures, their uncertainty and the errors on held-out days
    caveats: tuple[str, ...]  # what the log left open, in sentences for the owner

    def save(self, path: Path | str, *, overwrite: bool = False) -> Path:
        """Writes the house file and its report, both or neither. Returns the report's path."""
        # Imported here, as a fleet fits many houses and draws none.
        from heatpilot.trainer.identify.report import render_fit_report

        report = report_beside(path := Path(path), overwrite)
        page = render_fit_report(self.fit, self.house.name, self.caveats)
        toml.write_texts({report: page, path: self.toml})
        return report


def fit(
    log: Path | str | Sequence[Path | str],
    *,
    like: House | Path | str | None = None,
    capacity_kw: float | None = None,
    cop: float | None = None,
    emitter: str | None = None,
    tell: Callable[[str], None] = lambda sentence: None,
    **choices: Any,
) -> FittedHouse:
    """Finds a house's model in its log. A log that cannot tell raises a UserError that says why.

    `log` is a file, several, or a folder of them. `like` is a house, or its file, that gives the
    pump, tariff, schedule and clock. `capacity_kw`, `cop` and `emitter` outrank it, and what the
    log measures outranks them. `choices` say how to read the log, such as
    `column=["indoor_c=sensor.hall"]`: see LogChoices. `tell` hears how it was read.
    """
    if capacity_kw is not None and capacity_kw >= _MOST_CAPACITY_KW:
        raise UserError("`capacity_kw=`: looks like watts; give it in kW, such as 8")
    like = read_house(Path(like)) if isinstance(like, Path | str) else like
    stated = {"capacity_kw": capacity_kw, "cop": cop}
    pump = pump_settings(like, emitter) | {n: v for n, v in stated.items() if v is not None}
    log_choices = LogChoices(**choices)
    household = (Household.of(like) if like else Household()).on_clock_of_log(log_choices.timezone)
    house_log = read_log(log, log_choices)
    for sentence in house_log.understood:
        tell(sentence)
    return house_from_log(house_log, household, pump)


def pump_settings(like: House | None, emitter: str | None = None) -> dict[str, Any]:
    """The settings of [heat_pump] that follow from a house that is alike, and from the emitter."""
    settings = pump_settings_of(like) if like else {}
    if emitter is None:
        return settings
    if emitter.lower() not in USUAL_LOW_FLOW_SAVING:
        raise UserError(f"`emitter=` must be one of {', '.join(USUAL_LOW_FLOW_SAVING)}")
    return settings | {"low_flow_saving": USUAL_LOW_FLOW_SAVING[emitter.lower()]}


def house_from_log(log: HouseLog, household: Household, pump: Mapping[str, Any]) -> FittedHouse:
    """Fits a log that has been read. `pump` holds the known settings of [heat_pump]."""
    fitted = fit_log(log, pump)
    text = _toml_of(fitted, household)
    problem = f"{log.name}: the fitted house is not plausible, so no model was written"
    house = toml.read_back(text, problem)
    return FittedHouse(house, text, fitted, (*fitted.caveats, *household.caveats))


def report_beside(house_file: Path, overwrite: bool) -> Path:
    """The path of a house file's report. Refuses a name under which either cannot be written."""
    if not house_file.name or house_file.suffix.lower() in (".json", ".html"):
        raise UserError(f"{house_file}: a house file is TOML; give a name such as house.toml")
    report = house_file.with_suffix(".html")
    toml.require_room((house_file, report), overwrite)
    return report


def _toml_of(fit: Fit, household: Household) -> str:
    log_name, errors_k = PurePath(fit.log.name), fit.held_out_rmse_k["fitted model"]
    errors = ", ".join(f"{k:.2f} K after {hours} h" for hours, k in errors_k.items())
    origin = (
        f"Fitted to {fit.days.usable.sum() / STEPS_PER_DAY:.0f} days of {log_name.name}. "
        f"On held-out days its forecasts were off by {errors}."
    )
    sums = (
        f"In all, the house loses {fit.figures.heat_loss_w_per_k:.0f} W/K to outdoors and "
        f"holds {fit.figures.thermal_mass_kwh_per_k:.1f} kWh/K. A log shows how the nodes act "
        "together, so trust these sums more than any one figure below."
    )
    parts: dict[str, Item] = {}
    if not fit.pump.has_true_costs:
        reason = "the log does not show the electricity used"
        parts["costs_are_relative"] = tomlkit.item(True).comment(reason)
    parts["network"] = toml.table(_rounded(fit.network.model_dump(exclude_defaults=True)), sums)
    uncertainty = fit.uncertainty.model_dump(exclude_defaults=True)
    parts["uncertainty"] = toml.table(uncertainty, toml.UNCERTAINTY_REMARK)
    pump = _rounded(fit.pump.pump.model_dump(include=set(fit.pump.origins)))
    parts["heat_pump"] = toml.pump_table(pump, fit.pump.origins)
    named = household.model_copy(
        update={"name": household.name or log_name.stem[:MAX_NAME_LETTERS]}
    )
    return toml.house_toml(named, parts, (origin, *fit.caveats))


def _rounded(value: Any) -> Any:
    """The value with each of its numbers to four digits."""
    if isinstance(value, dict):
        return {key: _rounded(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_rounded, value))
    return float(f"{value:.4g}") if isinstance(value, float) else value
