"""What a learner may be set to: BOPTEST's case, a simulated house, or a house's log."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import cache
from pathlib import Path

import numpy as np

from heatpilot.shared.actor_file import ActorFile, ActorInfo
from heatpilot.shared.actuators import ALL_ACTUATORS
from heatpilot.shared.arrays import Floats
from heatpilot.shared.spec import format_1_spec
from heatpilot.shared.steps import HORIZON_SLOTS, STEP_H, STEPS_PER_DAY
from heatpilot.shared.validation import UserError
from heatpilot.trainer.data.logs.choices import LogChoices
from heatpilot.trainer.data.logs.house_log import HouseLog
from heatpilot.trainer.data.logs.log_file import read_log
from heatpilot.trainer.data.sources import generated_season, load_split
from heatpilot.trainer.evaluation.kpis import run_period
from heatpilot.trainer.evaluation.metrics import costs, deviation_k, metrics
from heatpilot.trainer.evaluation.runs import run_actor, run_thermostat, tune_thermostat
from heatpilot.trainer.pipeline.job import with_house
from heatpilot.trainer.research.continual.real_steps import Begin, Excitation, RealSteps
from heatpilot.trainer.research.continual.record import Recording
from heatpilot.trainer.research.continual.results import PeriodScore, PeriodScores
from heatpilot.trainer.research.continual.settings import EPISODE_DAYS, EPISODE_STEPS
from heatpilot.trainer.sim.boptest.case import Case
from heatpilot.trainer.sim.boptest.facts import SCHEDULE, TEST_DAYS
from heatpilot.trainer.sim.boptest.opening import open_case
from heatpilot.trainer.sim.conditions import Conditions
from heatpilot.trainer.sim.house import House
from heatpilot.trainer.sim.house_file import HOUSE_SUFFIXES, read_house
from heatpilot.trainer.sim.linear import house_plant
from heatpilot.trainer.sim.plant import Plant

PAPER_TASKS = "compressor", "three-actuators", "compressor"
MONTHS = "January", "April"
CASE_TASKS = {"compressor": 1, "three-actuators": ALL_ACTUATORS}
# Of the year, from 0. They alternate between deep winter and its edges.
_START_DAYS = 31, 90, 305, 124, 333, 75, 277, 59, 138, 347, 262, 1, 291, 45, 319
_YEAR_SEED = 7002
_HELD_OUT_SHARE = 0.25
_LEAST_LOG_DAYS = 8


@dataclass(frozen=True)
class EvalProtocol:
    """A plant that can be run, and how an actor does on it in periods that it never learned on."""

    begin: Begin
    start_days: tuple[int, ...]
    judge: Callable[[ActorFile], PeriodScores]
    baseline: Callable[[], PeriodScores]
    baseline_name: str
    cost_unit: str
    steps_taken: Callable[[], int] = lambda: 0  # by a plant whose steps are dear

    def real_steps(self) -> RealSteps:
        return RealSteps(self.begin, self.start_days)


@dataclass(frozen=True)
class PlantTask:
    name: str
    key: str  # a world model knows a task again by it, so no two plants may share one
    actuators: int
    info: ActorInfo  # what an owner would have told the agent
    source: EvalProtocol | Recording
    probe: Callable[[], Recording]  # steps that are only predicted, never learned from


def case_task(case: Case, actuators: int) -> PlantTask:
    def judge(actor: ActorFile | None) -> PeriodScores:
        kpis = (run_period(case, actor, period) for period in TEST_DAYS)
        marks = (PeriodScore(each.cost_tot, each.tdis_tot, each.starts_per_day) for each in kpis)
        return dict(zip(MONTHS, marks, strict=True))

    def begin(day: int) -> tuple[Plant[Floats], Conditions]:
        case.begin(day)
        return case, case.conditions(EPISODE_STEPS)

    tested = {day for days in case.test_days for day in days}
    days = tuple(day for day in _START_DAYS if tested.isdisjoint(range(day, day + EPISODE_DAYS)))
    protocol = EvalProtocol(
        begin,
        days,
        judge,
        cache(lambda: judge(None)),
        "built-in PI",
        "EUR/m²",
        lambda: case.steps_taken,
    )
    name = next(name for name, count in CASE_TASKS.items() if count == actuators)
    spec = format_1_spec(actuators).model_copy(update={"plant": "boptest"})
    return PlantTask(
        name,
        f"{name} of {case.name}",
        actuators,
        ActorInfo(origin=case.name, schedule=SCHEDULE, spec=spec),
        protocol,
        _probe_of(begin, case.test_days[0].start, actuators),
    )


def house_task(house: House) -> PlantTask:
    """A simulated house in a generated year. The learner uses only its readings."""
    year = generated_season(_YEAR_SEED, datetime(2025, 1, 1, tzinfo=UTC), 366, "UTC")

    def begin(day: int) -> tuple[Plant[Floats], Conditions]:
        season = year.cut(day * STEPS_PER_DAY, EPISODE_STEPS + HORIZON_SLOTS)
        return house_plant(house, limited=True), Conditions.of(house, [season])

    tests = Conditions.concatenate([begin(days.start)[1] for days in TEST_DAYS.values()])
    thermostat = tune_thermostat(house, load_split(None, None, house.timezone).validation)

    def judge(actor: ActorFile | None) -> PeriodScores:
        runs = run_actor(actor, house, tests) if actor else run_thermostat(house, tests, thermostat)
        each = [runs.rows(slice(row, row + 1)) for row in range(len(MONTHS))]
        return {
            month: PeriodScore(
                float(costs(run).sum()),
                float(deviation_k(run).sum() * STEP_H),
                metrics(run).starts_per_day,
            )
            for month, run in zip(MONTHS, each, strict=True)
        }

    info = with_house(ActorInfo(origin=f"the simulated {house.name}"), house, thermostat)
    protocol = EvalProtocol(
        begin, _START_DAYS, judge, lambda: judge(None), "tuned thermostat", "money"
    )
    key = hashlib.sha256(house.model_dump_json().encode()).hexdigest()
    return PlantTask(
        house.name, key, 1, info, protocol, _probe_of(begin, TEST_DAYS["peak"].start, 1)
    )


def log_task(log: HouseLog) -> PlantTask:
    """A house's log, whose last quarter is held out."""
    days = np.isfinite(log.indoor_c + log.outdoor_c + log.heat).sum() / STEPS_PER_DAY
    if days < _LEAST_LOG_DAYS or not np.nanstd(log.heat) > 0:
        raise UserError(
            f"{log.name}: {days:.0f} whole days; a world model needs at least {_LEAST_LOG_DAYS}, "
            "with the heating going on and off"
        )
    record = Recording.of_log(log)
    learned = round(record.steps * (1 - _HELD_OUT_SHARE))
    # Predictions are scored after a day of readings.
    held_out = record.cut(learned - STEPS_PER_DAY, record.steps)
    info = ActorInfo(origin=f"the log {log.name}")
    key = hashlib.sha256(record.indoor_c.numpy().tobytes()).hexdigest()
    return PlantTask(log.name, key, 1, info, record.cut(0, learned), lambda: held_out)


def _probe_of(begin: Begin, day: int, actuators: int) -> Callable[[], Recording]:
    @cache
    def probe() -> Recording:
        steps = RealSteps(begin, [day])
        steps.run_until(EPISODE_STEPS, Excitation(np.random.default_rng(0), actuators))
        return steps.records()[0]

    return probe


@contextmanager
def open_tasks(
    names: Sequence[str],
    target: str,
    boundary: Path | None,
    choices: LogChoices,
    tell: Callable[[str], None],
) -> Iterator[list[PlantTask]]:
    """The tasks that a user names. All files are read now, and the case is opened if needed."""
    with ExitStack() as stack:
        case = cache(lambda: stack.enter_context(open_case(target, boundary, tell=tell)))

        def task_named(name: str) -> PlantTask:
            if name.lower() in CASE_TASKS:
                return case_task(case(), CASE_TASKS[name.lower()])
            if not (path := Path(name)).exists():
                raise UserError(f"`task={name}`: no such file, and not {' or '.join(CASE_TASKS)}")
            if path.suffix.lower() in HOUSE_SUFFIXES:
                return replace(house_task(read_house(path)), name=name)
            log = read_log(path, choices)
            for sentence in log.understood:
                tell(sentence)
            return replace(log_task(log), name=name)

        tasks = {name: task_named(name) for name in dict.fromkeys(names)}
        yield [tasks[name] for name in names]
