"""A batch of episodes in BOPTEST's heat pump case, on the twin or on a server."""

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
from heatpilot.shared.arrays import Floats, Ints
from heatpilot.shared.steps import STEP_H, STEPS_PER_DAY, STEPS_PER_WEEK
from heatpilot.shared.validation import Frozen, UserError, validate
from heatpilot.trainer.plants.boptest.boundary import load_boundary
from heatpilot.trainer.plants.boptest.case import TWIN, Case, open_case
from heatpilot.trainer.plants.boptest.facts import (
    PERIOD_DAYS,
    TEST_DAYS,
    WARM_UP_DAYS,
    YEAR_DAYS,
    PeriodName,
    TariffName,
    Totals,
    period_named,
    tariff_named,
)
from heatpilot.trainer.plants.boptest.points import PRESET, Points
from heatpilot.trainer.plants.boptest.twin import Twins
from heatpilot.trainer.plants.gym_spaces import (
    LEVELS,
    OBSERVATION_LIMIT,
    Actions,
    flat_observation,
    modulation_of,
    observation_space,
    require_choice,
    shaped,
)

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


class _OneRow:
    """A server's test, as a batch."""

    def __init__(self, case: Case, period: PeriodName | None) -> None:
        self._case, self._period, self.observe = case, period, case.observe

    def begin(self, days: Ints) -> None:
        if self._period:
            self._case.begin_period(self._period)
        else:
            self._case.begin(days.item())

    def advance(self, commands: Floats) -> Floats:
        return np.array([self._case.advance(commands[0])])

    def totals(self) -> list[Totals]:
        return [self._case.totals()]


class CaseEpisodes:
    """They start together, each on a random day of the heating season, and end together."""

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
        self._plant: Twins | _OneRow
        if given.url is None and given.points == PRESET:
            self._plant = Twins(load_boundary(given.boundary, given.tariff))
            test_days = tuple(TEST_DAYS.values())
        else:
            target = TWIN if given.url is None else given.url
            opened = open_case(target, given.boundary, given.tariff, points=given.points)
            case = stack.enter_context(opened)
            self._plant, test_days = _OneRow(case, given.period), case.test_days
        self._days = (
            [TEST_DAYS[given.period].start] if given.period else self._start_days(test_days)
        )
        self.observation_space = observation_space(extra=3 + len(_TRACE_SHARES))
        self.action_space: spaces.Space[Any] = spaces.Box(-1.0, 1.0, (given.actuators,), np.float32)
        self._choices = LEVELS * 2 ** (given.actuators - 1)
        if given.discrete:
            self.action_space = spaces.Discrete(self._choices)

    def close(self) -> None:
        self._free()

    def _start_days(self, test_days: tuple[range, ...]) -> list[int]:
        """Those whose episodes meet neither a test period nor the summer."""
        taken = set(_SUMMER_DAYS).union(*test_days)
        length = ceil(self._steps / STEPS_PER_DAY)
        days = range(WARM_UP_DAYS, YEAR_DAYS - length)
        return [day for day in days if taken.isdisjoint(range(day, day + length))]

    @property
    def finished(self) -> bool:
        return self._step == self._steps

    def start(self, rng: np.random.Generator) -> None:
        self._plant.begin(rng.choice(self._days, self.count))
        self._seen = self._before = self._plant.observe()
        self._traces = np.repeat(self._seen.applied[:, :1], len(_TRACE_SHARES), axis=1)
        self._step, self._starts = 0, np.zeros(self.count)

    def observe(self) -> NDArray[np.float32]:
        seen = self._seen
        rise_k = (seen.indoor_c - self._before.indoor_c)[:, None]
        parts = (
            flat_observation(seen),
            2 * seen.applied[:, 1:] - 1,
            2 * self._traces - 1,
            (10 * rise_k).clip(-OBSERVATION_LIMIT, OBSERVATION_LIMIT),
        )
        return np.concatenate(parts, axis=1, dtype=np.float32)

    def advance(self, actions: Actions) -> tuple[Floats, dict[str, Floats]]:
        """The reward, and its terms with what lies behind them. Each is (B,)."""
        if self.finished:
            raise RuntimeError("the episode is over; call reset")
        electricity_kwh = self._plant.advance(self._commands(actions))
        self._before, self._seen = before, seen = self._seen, self._plant.observe()
        self._traces += _TRACE_SHARES * (seen.applied[:, :1] - self._traces)
        self._starts += is_start(before.applied[:, 0], seen.applied[:, 0])
        self._step += 1

        cost = electricity_kwh * before.price[:, 0]
        inside_c = np.minimum(np.maximum(seen.indoor_c, before.lower_c[:, 0]), before.upper_c[:, 0])
        comfort_reward = -self.settings.comfort_weight * np.abs(seen.indoor_c - inside_c) * STEP_H
        terms = {
            "comfort_reward": comfort_reward,
            "cost_reward": -cost,
            "indoor_c": seen.indoor_c.copy(),
            "modulation": seen.applied[:, 0].copy(),
            "electricity_kwh": electricity_kwh,
            "cost": cost,
        }
        if self.finished:
            terms |= dict(zip(Totals._fields, np.transpose(self._plant.totals()), strict=True))
            terms["starts_per_day"] = self._starts * STEPS_PER_DAY / self._steps
        return comfort_reward - cost, terms

    def _commands(self, actions: Actions) -> Floats:
        actuators = self.settings.actuators
        if not self.settings.discrete:
            return shaped(modulation_of(actions, discrete=False), self.count, actuators)
        require_choice(actions, self._choices)
        switches, level = np.divmod(shaped(actions, self.count), LEVELS)
        commands = modulation_of(level, discrete=True), switches % 2, switches // 2
        return np.column_stack(commands[:actuators])
