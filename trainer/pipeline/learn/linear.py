"""A round for a home with plain modulation: `fit` and `transfer`, and a candidate for the gate."""

from collections.abc import Callable, Sequence

import torch

from heatpilot.shared.actor_file import ACTOR_NAME, ActorFile
from heatpilot.shared.guard import PumpLimits
from heatpilot.shared.learning import LearnerSetup
from heatpilot.shared.thermostat import Thermostat
from heatpilot.shared.validation import UserError
from heatpilot.trainer.algorithms.settings import TrainingSettings
from heatpilot.trainer.data.logs.house_log import HouseLog
from heatpilot.trainer.data.season import Split
from heatpilot.trainer.data.sources import load_split
from heatpilot.trainer.evaluation.runs import run_actor, run_thermostat
from heatpilot.trainer.evaluation.succession import Showing, Succession
from heatpilot.trainer.identify.fitted_house import house_from_log, pump_settings
from heatpilot.trainer.identify.house_toml import Household
from heatpilot.trainer.identify.report import summary_text
from heatpilot.trainer.pipeline.job import Job, start_job
from heatpilot.trainer.pipeline.learn.site import Candidate, InCharge
from heatpilot.trainer.policy.export import export_actor
from heatpilot.trainer.sim.conditions import Conditions
from heatpilot.trainer.sim.heat_pump import HeatPump
from heatpilot.trainer.sim.house import House
from heatpilot.trainer.sim.linear import LinearPlant
from heatpilot.trainer.sim.uncertainty import plausible_houses
from heatpilot.trainer.tasks.transfer import Transfer


def linear_candidate(
    setup: LearnerSetup,
    logs: Sequence[HouseLog],
    in_charge: InCharge,
    settings: TrainingSettings,
    tell: Callable[[str], None],
) -> Candidate:
    """Such a pump has no control of its own here, so the tuned thermostat stands for it."""
    house = _fitted(setup, logs, in_charge, tell)
    split = load_split(None, None, setup.timezone)
    trainer, info = start_job(Job(house, split, settings, Transfer(in_charge.source)))
    trainer.run_to_end()
    # The agent falls back on these where its settings are silent, so a round must not change them.
    kept = {name: getattr(in_charge.file.info, name) for name in ("limits", "schedule", "timezone")}
    content = export_actor(trainer.best, info.model_copy(update=kept))

    files = ActorFile(content, ACTOR_NAME), in_charge.file
    verdicts = [_judged(files, one, split, info.thermostat) for one in _with_each_pump(house)]
    return Candidate(content, min(verdicts, key=lambda one: (not one.objection, one.gain_points)))


def _with_each_pump(house: House) -> list[House]:
    """An unmetered pump is fitted with a constant COP. It may as well have an air source's."""
    if not house.costs_are_relative:
        return [house]
    pump = house.heat_pump.model_copy(update={"cop": HeatPump.model_fields["cop"].default})
    return [house, house.model_copy(update={"heat_pump": pump})]


def _judged(
    files: tuple[ActorFile, ActorFile], house: House, split: Split, thermostat: Thermostat
) -> Succession:
    houses, weeks = plausible_houses(house), Conditions.of(house, split.test)
    plant = LinearPlant.of(houses).select(torch.arange(len(houses)).repeat_interleave(weeks.batch))
    weeks = weeks.repeated(len(houses))
    runs = [run_actor(file, house, weeks, plant, on_gateway=True) for file in files]
    runs.append(run_thermostat(house, weeks, thermostat, plant))
    return Succession.of(*map(Showing.of_linear, runs))


def _fitted(
    setup: LearnerSetup, logs: Sequence[HouseLog], in_charge: InCharge, tell: Callable[[str], None]
) -> House:
    """From the first log that gives a model."""
    household = Household(
        name=setup.site, timezone=setup.timezone, tariff=setup.tariff, schedule=setup.schedule
    )
    pump = pump_settings(None if in_charge.learned else in_charge.source.house)
    limits = setup.limits.model_dump(include=set(PumpLimits.model_fields))
    refusals = []
    for log in logs:
        try:
            fitted = house_from_log(log, household, pump | limits)
        except UserError as refusal:
            refusals.append(str(refusal))
        else:
            tell(summary_text(fitted.fit))
            if not fitted.fit.pump.has_true_sizes:
                tell("The log has no heat in kW, so those sizes are only relative.")
            return fitted.house
    raise UserError("\n  ".join(refusals))
