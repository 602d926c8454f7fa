"""What houses face and what became of them, as named series with a row for each run."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from heatpilot.shared.arrays import Floats, Ints
from heatpilot.shared.spec import Signals
from heatpilot.shared.steps import HORIZON_SLOTS, hours_of_week
from heatpilot.trainer.data.season import Season
from heatpilot.trainer.sim.house import House

START_INDOOR_C = 20.5


class Series(Signals[Floats]):
    """Each signal is (B, steps)."""

    @property
    def batch(self) -> int:
        return len(self.price)

    def rows(self, chosen: slice | Ints) -> Self:
        return type(self)(self.map(lambda series: series[chosen]))

    def repeated(self, count: int) -> Self:
        return self.concatenate([self] * count)

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        return cls({name: np.concatenate([part[name] for part in parts]) for name in parts[0]})

    @classmethod
    def interleave(cls, parts: Sequence[Self]) -> Self:
        """Row r comes from part r % len(parts)."""
        whole = cls.concatenate(parts)
        return whole.rows(np.arange(whole.batch).reshape(len(parts), -1).T.ravel())


class Conditions(Series):
    """Weather, all-in `price`, the band at each step's end, and `hour_of_week` at its start.

    They reach 96 slots past the last step, for its forecast. Any further series that is put here
    reaches the plant as a disturbance, and the controller as a forecast.
    """

    @classmethod
    def of(cls, house: House, seasons: Sequence[Season]) -> Self:
        """One row for each season. They must be equally long."""
        hours = np.stack(
            [hours_of_week(s.start.timestamp(), len(s) + 1, s.timezone) for s in seasons]
        )
        lower_c, upper_c = house.schedule.band_at(hours[:, 1:])
        return cls(
            outdoor_c=np.stack([season.outdoor_c for season in seasons]),
            solar_w_m2=np.stack([season.solar_w_m2 for season in seasons]),
            price=house.tariff.all_in(np.stack([season.spot_per_kwh for season in seasons])),
            lower_c=lower_c,
            upper_c=upper_c,
            hour_of_week=hours[:, :-1],
        )

    @property
    def steps(self) -> int:
        return int(self.price.shape[1]) - HORIZON_SLOTS

    def disturbances(self) -> Signals[Floats]:
        """The truth at each instant, (steps + 1, B), with the coming day's mean temperature."""
        day_mean_c = slots_ahead(self.outdoor_c).mean(-1).T
        return self.map(lambda series: series.T[: self.steps + 1]).replace(day_mean_c=day_mean_c)

    def forecasts(self) -> Signals[Floats]:
        """Perfect ones, as an actor file takes them. They are views, and cost no memory."""
        ahead = self.map(lambda series: slots_ahead(series).swapaxes(0, 1))
        known_slots = np.broadcast_to(float(HORIZON_SLOTS), (self.steps + 1, self.batch, 3))
        return ahead.replace(hour_of_week=ahead.hour_of_week[..., 0], known_slots=known_slots)


class Trajectory(Series):
    """What the plant measured at each step, and the conditions that it met there."""

    @classmethod
    def of(cls, outcomes: Signals[Floats], conditions: Conditions) -> Self:
        """`outcomes` are (steps, B), as a simulation gives them."""
        met = conditions.map(lambda series: series[:, : len(outcomes.indoor_c)])
        return cls(met, **outcomes.map(lambda series: series.swapaxes(0, 1)))


def slots_ahead(series: Floats) -> Floats:
    """A view of each step's 96 slots: (B, steps + 96) -> (B, steps + 1, 96)."""
    return sliding_window_view(series, HORIZON_SLOTS, axis=-1)
