"""BOPTEST's heat pump case as a problem for gymnasium, on the twin or on a server."""

import weakref
from contextlib import ExitStack
from math import ceil
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray
from pydantic import BeforeValidator, Field

from heatpilot.shared.actuators import is_start
from heatpilot.shared.arrays import Floats
from heatpilot.shared.spec import Signals
from heatpilot.shared.steps import STEP_H, STEPS_PER_DAY, STEPS_PER_WEEK
from heatpilot.shared.validation import Frozen, UserError, validate
from heatpilot.trainer.sim.boptest.facts import (
    PERIOD_DAYS,
    TEST_DAYS,
    WARM_UP_DAYS,
    YEAR_DAYS,
    Kpis,
    PeriodName,
    TariffName,
    period_named,
    tariff_named,
)
from heatpilot.trainer.sim.boptest.opening import TWIN, open_case
from heatpilot.trainer.sim.boptest.points import PRESET, Points
from heatpilot.trainer.sim.gym_spaces import (
    LEVELS,
    OBSERVATION_LIMIT,
    Actions,
    flat_observation,
    modulation_of,
    observation_space,
    require_choice,
    shaped,
)
from heatpilot.trainer.sim.rollout import Simulation

# The floor stores heat for hours, and only the compressor's past shows how much.
_TRACE_SHARES = STEP_H / np.array([1.0, 4.0, 16.0])
_SUMMER_DAYS = range(135, 288)
_PERIOD_STEPS = PERIOD_DAYS * STEPS_PER_DAY


class CaseSettings(Frozen):
    url: str | None = None
    points: Points = PRESET
    boundary: Path | None = None
    tariff: Annotated[TariffName, BeforeValidator(tariff_named)] = "highly_dynamic"
    period: Annotated[PeriodName, BeforeValidator(period_named)] | None = None
    episode_steps: int | None = Field(None, ge=1, le=8 * STEPS_PER_WEEK)
    actuators: Literal[1, 3] = 1
    discrete: bool = False
    comfort_weight: float = Field(1.0, ge=0)  # in EUR, for a kelvin-hour outside the band


class CaseProblem:
    """A `Problem` whose episodes start on a random winter day, or with a test period."""

    def __init__(self, count: int, **settings: object) -> None:
        self.count = count
        self.settings = given = validate(CaseSettings, settings, "the environment")
        self._steps = given.episode_steps or (_PERIOD_STEPS if given.period else STEPS_PER_WEEK)
        if given.period and self._steps > _PERIOD_STEPS:
            raise UserError(f"a period has {_PERIOD_STEPS} steps; lower episode_steps")
        if given.url is not None and count != 1:
            raise UserError(
                'a BOPTEST test is one house; give make_vec vectorization_mode="async", '
                "and start a worker for each"
            )
        stack = ExitStack()
        # Also when the environment is dropped, or the program ends, without a close().
        self._free = weakref.finalize(self, stack.close)
        target = TWIN if given.url is None else given.url
        opened = open_case(target, given.boundary, given.tariff, points=given.points)
        self._case = stack.enter_context(opened)
        self._days = self._start_days(self._case.test_days)
        self.observation_space = observation_space(extra=3 + len(_TRACE_SHARES))
        self.action_space: spaces.Space[Any] = spaces.Box(-1.0, 1.0, (given.actuators,), np.float32)
        self._choices = LEVELS * 2 ** (given.actuators - 1)
        if given.discrete:
            self.action_space = spaces.Discrete(self._choices)

    def close(self) -> None:
        self._free()

    def _start_days(self, test_days: tuple[range, ...]) -> list[int]:
        """The days whose episodes meet neither a test period nor the summer."""
        taken = set(_SUMMER_DAYS).union(*test_days)
        length = ceil(self._steps / STEPS_PER_DAY)
        days = range(WARM_UP_DAYS, YEAR_DAYS - length)
        return [day for day in days if taken.isdisjoint(range(day, day + length))]

    def start(self, rng: np.random.Generator) -> Simulation[Floats]:
        if not (period := self.settings.period):
            self._case.begin(rng.choice(self._days, self.count))
        elif self.count == 1:
            self._case.begin_period(period)
        else:
            self._case.begin(np.full(self.count, TEST_DAYS[period].start))
        self._before = self._case.readings()
        self._traces = np.repeat(self._before.applied[:, :1], len(_TRACE_SHARES), axis=1)
        return Simulation.of(self._case, self._case.conditions(self._steps))

    def encode(self, obs: Signals[Floats]) -> NDArray[np.float32]:
        self._traces += _TRACE_SHARES * (obs.applied[:, :1] - self._traces)
        rise_k, self._before = (obs.indoor_c - self._before.indoor_c)[:, None], obs
        parts = (
            flat_observation(obs),
            2 * obs.applied[:, 1:] - 1,
            2 * self._traces - 1,
            (10 * rise_k).clip(-OBSERVATION_LIMIT, OBSERVATION_LIMIT),
        )
        return np.concatenate(parts, axis=1, dtype=np.float32)

    def decode(self, actions: Actions, obs: Signals[Floats]) -> Signals[Floats]:
        return Signals(modulation=self._commands(actions))

    def reward(self, deviation_k: Floats, cost: Floats) -> tuple[Floats, Floats]:
        return -self.settings.comfort_weight * deviation_k * STEP_H, -cost

    def final_info(self, simulation: Simulation[Floats]) -> dict[str, Floats]:
        kpis = dict(zip(Kpis._fields, np.transpose(self._case.kpis()), strict=True))
        speeds = np.array([state.applied[:, 0] for state in simulation.states])
        return kpis | {"starts_per_day": is_start(speeds[:-1], speeds[1:]).mean(0) * STEPS_PER_DAY}

    def _commands(self, actions: Actions) -> Floats:
        actuators = self.settings.actuators
        if not self.settings.discrete:
            return shaped(modulation_of(actions, discrete=False), self.count, actuators)
        require_choice(actions, self._choices)
        switches, level = np.divmod(shaped(actions, self.count), LEVELS)
        commands = modulation_of(level, discrete=True), switches % 2, switches // 2
        return np.column_stack(commands[:actuators])
