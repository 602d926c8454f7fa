"""The electric load of a home over the test weeks, and of all of them together."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple, Self

import numpy as np
from safetensors.numpy import load, save

from heatpilot.shared.arrays import Floats, Ints
from heatpilot.shared.steps import STEP_H, STEP_S, STEPS_PER_DAY
from heatpilot.trainer.evaluation.wet.compare import WetComparison
from heatpilot.trainer.pipeline.job import AnyComparison

_FORMAT = 1


def load_of(comparison: AnyComparison) -> bytes:
    """A wet home's pump left alone stands where another's thermostat does."""
    if isinstance(comparison, WetComparison):
        actor, thermostat = comparison.runs["actor"], comparison.runs["alone"]
    else:
        actor, thermostat = comparison.runs["actor"], comparison.runs["thermostat"]
    steps, weeks = actor.price.shape[1], comparison.weeks
    series = {
        "actor_kw": actor.electricity_kwh / STEP_H,
        "thermostat_kw": thermostat.electricity_kwh / STEP_H,
        "spot_per_kwh": np.array([week.spot_per_kwh[:steps] for week in weeks]),
    }
    tensors = {name: np.ascontiguousarray(values, np.float32) for name, values in series.items()}
    starts_s = np.array([week.start.timestamp() for week in weeks], np.int64)
    return save(tensors | {"week_start_s": starts_s}, {"format": str(_FORMAT)})


class SummedLoad(NamedTuple):
    """The load of many homes, at the steps that all `homes` were simulated in, in order."""

    homes: int
    start_s: Ints
    fleet_kw: Floats  # released actors, and thermostats where the actor is withheld
    thermostats_kw: Floats
    spot_per_kwh: Floats

    @classmethod
    def of(cls, loads: Iterable[tuple[bytes, bool]]) -> Self | None:
        """From each home's load, and whether its actor is released."""
        # Weeks begin at local midnight, so each time zone has sums of its own at first.
        sums: dict[tuple[int, ...], Floats] = {}
        homes: Counter[tuple[int, ...]] = Counter()
        for content, is_released in loads:
            home = load(content)
            own_kw = home["actor_kw" if is_released else "thermostat_kw"]
            series = np.array([own_kw, home["thermostat_kw"], home["spot_per_kwh"]], float)
            key = (own_kw.shape[1], *home["week_start_s"].tolist())
            sums[key] = sums.get(key, 0.0) + series.reshape(len(series), -1)
            homes[key] += 1
        if not sums:
            return None
        starts_s = [np.add.outer(key[1:], STEP_S * np.arange(key[0])).ravel() for key in sums]
        instants_s, places = np.unique(np.concatenate(starts_s), return_inverse=True)
        counts = np.bincount(places, np.repeat([homes[key] for key in sums], [*map(len, starts_s)]))
        is_whole, most = counts == counts.max(), int(counts.max())
        fleet_kw, thermostats_kw, spots = (
            np.bincount(places, values)[is_whole] for values in np.hstack([*sums.values()])
        )
        return cls(most, instants_s[is_whole], fleet_kw, thermostats_kw, spots / most)

    @property
    def peak(self) -> int:
        return int(self.fleet_kw.argmax())

    @property
    def decimals(self) -> int:
        """How many show its peak in kW to three digits or more."""
        return sum(float(self.fleet_kw.max()) < limit_kw for limit_kw in (10, 100))

    def around_peak(self, steps: int) -> slice:
        """Up to so many steps to either side, within the peak's own week."""
        apart = np.abs(self.start_s - self.start_s[self.peak]) // STEP_S
        near = np.flatnonzero(apart <= steps)
        return slice(near[0], near[-1] + 1)

    def dearer_share(self) -> float:
        """The share of steps in the day around the peak whose price is above the peak's."""
        day = self.spot_per_kwh[self.around_peak(STEPS_PER_DAY // 2)]
        return float((day > self.spot_per_kwh[self.peak]).mean())

    def steepest_rise_kw(self, load_kw: Floats) -> float:
        """The largest rise from one step to the next."""
        return float(np.diff(load_kw)[np.diff(self.start_s) == STEP_S].max())
