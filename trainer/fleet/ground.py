"""One ground for a batch of homes, which share their tapes."""

from collections.abc import Sequence
from math import ceil

import numpy as np
import torch
from torch import Tensor

from heatpilot.shared.arrays import Bools
from heatpilot.shared.tariff import Tariff
from heatpilot.trainer.data.season import Split
from heatpilot.trainer.learning.episodes import Roster
from heatpilot.trainer.learning.ground import Ground
from heatpilot.trainer.learning.homes import Homes
from heatpilot.trainer.learning.practice import practice_conditions, practice_tapes
from heatpilot.trainer.learning.settings import Settings
from heatpilot.trainer.learning.validation import Validation
from heatpilot.trainer.plants.house import House
from heatpilot.trainer.plants.simulation import Conditions, RowsT, Trajectory
from heatpilot.trainer.plants.uncertainty import plausible_houses

_LEAST_ROWS_A_HOME = 6
_USUAL_SPOT_PER_KWH = 0.1
_LIKE_FIXED_SHARE = 0.12
# The chance that an episode takes a row that was made for a home unlike its own.
_FOREIGN_SHARE = 0.1


def ground_of(
    houses: Sequence[House], mpcs: Sequence[Trajectory], splits: Sequence[Split], settings: Settings
) -> Ground:
    """`mpcs` are each house's on its validation weeks, of which all have equally many."""
    homes = list(zip(houses, splits, strict=True))
    rng = np.random.default_rng(settings.seed)
    rows = max(ceil(settings.practice_weeks / len(houses)), _LEAST_ROWS_A_HOME)
    conditions = interleave(
        [practice_conditions(rng, rows, house, split, settings.own_share) for house, split in homes]
    )
    plausible = [plausible_houses(house) for house in houses]
    counts = torch.tensor([len(each) for each in plausible])
    shares = np.array([fixed_share(house.tariff) for house in houses])
    schedules = np.array([hash(house.schedule) for house in houses])
    roster = Roster(
        counts.cumsum(0) - counts,
        counts,
        _odds(np.abs(shares - shares[:, None]) < _LIKE_FIXED_SHARE, rows),
        _odds(schedules == schedules[:, None], rows),
    )
    weeks = interleave([Conditions.of(house, split.validation) for house, split in homes])
    return Ground(
        Homes.of([house for each in plausible for house in each]),
        conditions,
        practice_tapes(conditions, rng),
        Validation(Homes.of(houses), weeks, interleave(mpcs)),
        roster,
    )


def fixed_share(tariff: Tariff) -> float:
    """Of a usual price. The actor ignores the currency, so this is all that it sees of a tariff."""
    moving = _USUAL_SPOT_PER_KWH * tariff.spot_factor
    return tariff.fee_per_kwh / (moving + abs(tariff.fee_per_kwh) or 1.0)


def interleave(of_homes: Sequence[RowsT]) -> RowsT:
    """Row r is of home r % homes."""
    fields = (np.stack(series, axis=1) for series in zip(*of_homes, strict=True))
    return type(of_homes[0])(*(field.reshape(-1, field.shape[-1]) for field in fields))


def _odds(is_alike: Bools, rows_a_home: int) -> Tensor:
    odds = (1 - _FOREIGN_SHARE) * is_alike / is_alike.sum(1, keepdims=True)
    return torch.tensor(odds + _FOREIGN_SHARE / len(odds)).float().repeat(1, rows_a_home)
