"""What a learner may be set to: BOPTEST's case, a simulated house, or a house's log."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np

from heatpilot.shared.actor_file import ActorFile, ActorInfo
from heatpilot.shared.actuators import ALL_ACTUATORS
from heatpilot.shared.steps import STEP_H, STEPS_PER_DAY
from heatpilot.shared.validation import UserError
from heatpilot.trainer.baselines.thermostat import run_thermostat, tune_thermostat
from heatpilot.trainer.continual.house_box import HouseBox
from heatpilot.trainer.continual.real_steps import RealSteps, explorer
from heatpilot.trainer.continual.record import Record
from heatpilot.trainer.continual.results import Mark, Marks
from heatpilot.trainer.continual.settings import EPISODE_DAYS, EPISODE_STEPS
from heatpilot.trainer.data.logs.house_log import HouseLog
from heatpilot.trainer.data.sources import load_split
from heatpilot.trainer.evaluation.actor_run import run_actor
from heatpilot.trainer.evaluation.kpis import run_period
from heatpilot.trainer.evaluation.scores import costs, deviation_k, score
from heatpilot.trainer.learning.actor_info import with_house
from heatpilot.trainer.plants.black_box import BlackBox
from heatpilot.trainer.plants.boptest.case import Case
from heatpilot.trainer.plants.boptest.facts import SCHEDULE, TEST_DAYS
from heatpilot.trainer.plants.house import House
from heatpilot.trainer.plants.simulation import Conditions, take_rows

MONTHS = "January", "April"
CASE_TASKS = {"compressor": 1, "three-actuators": ALL_ACTUATORS}
# Of the year, from 0. They alternate between deep winter and its edges.
_START_DAYS = 31, 90, 305, 124, 333, 75, 277, 59, 138, 347, 262, 1, 291, 45, 319
_HELD_OUT_SHARE = 0.25
_LEAST_LOG_DAYS = 8


@dataclass(frozen=True)
class Trial:
    """A plant that can be run, and how an actor does on it in periods that it never learned on."""

    plant: BlackBox
    start_days: tuple[int, ...]
    judge: Callable[[ActorFile], Marks]
    baseline: Callable[[], Marks]
    baseline_name: str
    cost_unit: str

    def real_steps(self) -> RealSteps:
        return RealSteps(self.plant, self.start_days)


@dataclass(frozen=True)
class Task:
    name: str
    key: str  # a world model knows a task again by it, so no two plants may share one
    actuators: int
    info: ActorInfo  # what an owner would have told the agent
    source: Trial | Record
    probe: Callable[[], Record]  # steps that are only predicted, never learned from


def case_task(case: Case, actuators: int) -> Task:
    def judge(actor: ActorFile | None) -> Marks:
        kpis = (run_period(case, actor, period) for period in TEST_DAYS)
        marks = (Mark(each.cost_tot, each.tdis_tot, each.starts_per_day) for each in kpis)
        return dict(zip(MONTHS, marks, strict=True))

    tested = {day for days in case.test_days for day in days}
    days = tuple(day for day in _START_DAYS if tested.isdisjoint(range(day, day + EPISODE_DAYS)))
    trial = Trial(case, days, judge, cache(lambda: judge(None)), "built-in PI", "EUR/m²")
    name = next(name for name, count in CASE_TASKS.items() if count == actuators)
    return Task(
        name,
        f"{name} of {case.name}",
        actuators,
        ActorInfo(origin=case.name, schedule=SCHEDULE),
        trial,
        _probe_of(case, case.test_days[0].start, actuators),
    )


def house_task(house: House) -> Task:
    """The learner sees only its readings."""
    box = HouseBox(house)
    tests = Conditions.of(house, [box.season_from(days.start) for days in TEST_DAYS.values()])
    thermostat = tune_thermostat(house, load_split(None, None, house.timezone).validation)

    def judge(actor: ActorFile | None) -> Marks:
        runs = run_actor(actor, house, tests) if actor else run_thermostat(house, tests, thermostat)
        each = [take_rows(runs, slice(row, row + 1)) for row in range(len(MONTHS))]
        return {
            month: Mark(
                float(costs(run).sum()),
                float(deviation_k(run).sum() * STEP_H),
                score(run).starts_per_day,
            )
            for month, run in zip(MONTHS, each, strict=True)
        }

    info = with_house(ActorInfo(origin=f"the simulated {house.name}"), house, thermostat)
    trial = Trial(box, _START_DAYS, judge, lambda: judge(None), "tuned thermostat", "money")
    key = hashlib.sha256(house.model_dump_json().encode()).hexdigest()
    return Task(house.name, key, 1, info, trial, _probe_of(box, TEST_DAYS["peak"].start, 1))


def log_task(log: HouseLog) -> Task:
    """Its last quarter is held out."""
    days = np.isfinite(log.indoor_c + log.outdoor_c + log.heat).sum() / STEPS_PER_DAY
    if days < _LEAST_LOG_DAYS or not np.nanstd(log.heat) > 0:
        raise UserError(
            f"{log.name}: {days:.0f} whole days; a world model needs at least {_LEAST_LOG_DAYS}, "
            "with the heating going on and off"
        )
    record = Record.of_log(log)
    learned = round(record.steps * (1 - _HELD_OUT_SHARE))
    # Predictions are scored after a day of readings.
    held_out = record.cut(learned - STEPS_PER_DAY, record.steps)
    info = ActorInfo(origin=f"the log {log.name}")
    key = hashlib.sha256(record.indoor_c.numpy().tobytes()).hexdigest()
    return Task(log.name, key, 1, info, record.cut(0, learned), lambda: held_out)


def _probe_of(plant: BlackBox, day: int, actuators: int) -> Callable[[], Record]:
    @cache
    def probe() -> Record:
        steps = RealSteps(plant, [day])
        steps.run_until(EPISODE_STEPS, explorer(np.random.default_rng(0), actuators))
        return steps.records()[0]

    return probe
