"""A test case on a BOPTEST server."""

import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from difflib import get_close_matches
from typing import Any

import numpy as np

from heatpilot.shared.actuators import ALL_ACTUATORS
from heatpilot.shared.arrays import Floats, Ints
from heatpilot.shared.spec import Signals
from heatpilot.shared.steps import DAY_S, HORIZON_SLOTS, STEP_H, STEP_S
from heatpilot.shared.units import ZERO_C_K
from heatpilot.shared.validation import UserError
from heatpilot.trainer.sim.boptest.case import Case, case_conditions
from heatpilot.trainer.sim.boptest.facts import (
    LOWEST_SPEED,
    PERIOD_DAYS,
    SWITCH_ON,
    TEST_DAYS,
    WARM_UP_DAYS,
    YEAR_DAYS,
    Kpis,
    PeriodName,
    TariffName,
    checked_commands,
)
from heatpilot.trainer.sim.boptest.points import PRESET, Points
from heatpilot.trainer.sim.boptest.rest import NoReply, Overdue, RestClient
from heatpilot.trainer.sim.conditions import Conditions

_ROUNDING_S = 1.0


class Remote(Case):
    """The case on a server: one house, so a batch of one."""

    def __init__(
        self,
        connection: RestClient,
        points: Points,
        tariff: TariffName,
        tell: Callable[[str], None],
    ) -> None:
        self._tell, self._told_s = tell, time.monotonic()
        self._connection, self._call = connection, connection.call
        self._points, self._tariff = points, tariff
        self.name = f"BOPTEST {'.'.join(map(str, connection.version))}"
        self.time_s = np.nan
        self._require_points()
        self._call("PUT", "step", {"step": STEP_S})
        self._call("PUT", "scenario", {"electricity_price": tariff})
        self.test_days = tuple(TEST_DAYS.values())
        # Other cases have other days, and version 1 may move the preset's.
        if points != PRESET or connection.version >= (1,):
            self.test_days = tuple(map(self._days_of, TEST_DAYS))

    def _require_points(self) -> None:
        points, url = self._points, self._connection.url
        wanted = {
            "measurements": [points.zone, *points.powers],
            "forecast_points": points.forecast(self._tariff),
            "inputs": points.inputs,
        }
        for kind, names in wanted.items():
            known = self._call("GET", kind)
            known = known if isinstance(known, dict) else {}
            for name in names:
                if name not in known:
                    nearest = get_close_matches(name, known, cutoff=0)
                    raise UserError(f"{url}: {name} is none of its {kind}; nearest are {nearest}")
        for name in points.inputs:
            if self._numbers(known[name], ["Minimum", "Maximum"]).tolist() != [0, 1]:
                raise UserError(f"{url}: the input {name} does not run from 0 to 1; name another")

    def _days_of(self, period: PeriodName) -> range:
        self.begin_period(period)
        return range(first := int(self.time_s // DAY_S), first + PERIOD_DAYS)

    def begin(self, day: int | Ints) -> None:
        start_s = np.asarray(day).item() % YEAR_DAYS * DAY_S
        body = {"start_time": start_s, "warmup_period": WARM_UP_DAYS * DAY_S}
        self._start_from(self._call("PUT", "initialize", body))

    def begin_period(self, period: PeriodName) -> None:
        body = {"time_period": self._points.periods[period], "electricity_price": self._tariff}
        scenario = self._call("PUT", "scenario", body)
        self._start_from(scenario.get("time_period") if isinstance(scenario, dict) else None)

    def _start_from(self, values: Any) -> None:
        time_s, *measured = self._numbers(values, ["time", *self._points.measured])
        self.time_s = float(round(time_s))
        self._note(measured[0], measured[1:])

    def _note(self, zone_k: float, values: Sequence[float]) -> None:
        self._zone_c = zone_k - ZERO_C_K
        speed, *switches = values[: len(self._points.actuators)]
        self._applied = speed, *(switches or [speed > LOWEST_SPEED] * (ALL_ACTUATORS - 1))

    def conditions(self, steps: int) -> Conditions:
        names, count = self._points.forecast(self._tariff), steps + HORIZON_SLOTS
        body = {"point_names": names, "horizon": count * STEP_S, "interval": STEP_S}
        series = self._numbers(self._call("PUT", "forecast", body), names, ndim=2)
        if series.shape[1] != count + 1:
            raise UserError(f"{self._connection.url}: its forecast has the wrong length")
        # Weather moves linearly through a step, and the price holds.
        outdoor_k, solar_w_m2 = (series[:2, :-1] + series[:2, 1:]) / 2
        ahead = outdoor_k - ZERO_C_K, solar_w_m2, series[2, :-1], *series[3:, 1:] - ZERO_C_K
        return case_conditions(np.array(ahead)[:, None], np.array([self.time_s]))

    def readings(self) -> Signals[Floats]:
        return Signals(indoor_c=np.array([self._zone_c]), applied=np.array([self._applied]))

    def advance(self, commands: Floats | None) -> Floats:
        url, end_s = self._connection.url, self.time_s + STEP_S
        if time.monotonic() - self._told_s >= self._connection.timeouts.progress_s:
            self._tell(f"{self.name}: {self.steps_taken:,} steps so far")
            self._told_s = time.monotonic()
        try:
            if not (values := self._call("POST", "advance", self._overwrites(commands))):
                raise UserError(f"{url}: the period's {PERIOD_DAYS} days are over; begin again")
            reached_s = self._numbers(values, ["time"]).item()
        except NoReply as error:
            reached_s = self._await_time(error)
        if abs(reached_s - end_s) > _ROUNDING_S:
            raise UserError(
                f"{url}: the test is at {reached_s:.0f} s, not {end_s:.0f} s; "
                "see that no other program drives it, and start again"
            )
        return np.array([self._read_step(end_s)])

    def _overwrites(self, command: Floats | None) -> dict[str, float]:
        """A step's inputs. All are sent, as they stick; idle ones are 1, as 0.6 ignores zeros."""
        names, given = self._points.actuators, []
        if command is not None:
            speed, *switches = checked_commands(np.reshape(command, (1, -1)))[0].tolist()
            given = [speed, *(float(switch >= SWITCH_ON) for switch in switches)]
        if len(given) > len(names):
            raise UserError("the points name no fan and pump; use an actor with one actuator")
        body = {f"{name}_activate": float(at < len(given)) for at, name in enumerate(names)}
        return body | dict(zip(self._points.inputs, given + [1.0] * len(names), strict=False))

    def _await_time(self, cause: NoReply) -> float:
        """The step is never sent again: the server may yet carry it out, even if it has not."""
        timeouts = self._connection.timeouts
        deadline_s = time.monotonic() + timeouts.reply_s
        body = {"point_names": [self._points.outdoor], "horizon": 0, "interval": STEP_S}
        while time.monotonic() < deadline_s:
            # A server that cannot be reached ends the wait. One that is busy does not.
            with suppress(Overdue):
                now_s = self._numbers(self._call("PUT", "forecast", body), ["time"], ndim=2)[0, 0]
                if abs(now_s - self.time_s) > _ROUNDING_S:
                    return float(now_s)
            time.sleep(timeouts.poll_s)
        raise UserError(
            f"{self._connection.url}: the step from {self.time_s:.0f} s was not made, and is not "
            f"sent again, lest it be made twice; start again. The cause: {cause}"
        )

    def _read_step(self, end_s: float) -> float:
        """Reads the last step's means from /results, as /advance gives only one instant."""
        names = self._points.measured
        span = {"start_time": self.time_s - _ROUNDING_S, "final_time": end_s + _ROUNDING_S}
        results = self._call("PUT", "results", {"point_names": names, **span})
        samples = self._numbers(results, ["time", *names], ndim=2)
        if abs(np.ptp(samples[0]) - STEP_S) > 2 * _ROUNDING_S:
            raise UserError(f"{self._connection.url}: its results do not cover the last step")
        # The first sample belongs to the step before.
        means = np.average(samples[2:, 1:], axis=1, weights=np.diff(samples[0])).tolist()
        self.time_s = end_s
        self._note(samples[1, -1], means)
        return float(sum(means[len(self._points.actuators) :]) * STEP_H / 1000)

    def kpis(self) -> list[Kpis]:
        return [Kpis(*self._numbers(self._call("GET", "kpi"), Kpis._fields).tolist())]

    def _numbers(self, payload: Any, names: Sequence[str], ndim: int = 1) -> Floats:
        with suppress(KeyError, TypeError, ValueError, OverflowError):
            values = np.array([payload[name] for name in names], dtype=float)
            if values.ndim == ndim and values.size and np.isfinite(values).all():
                return values
        raise UserError(f"{self._connection.url}: a reply lacks numbers for {', '.join(names)}")
