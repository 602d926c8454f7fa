"""From the test weeks to the owner's question: what a heating season costs less, with a range."""

from collections.abc import Mapping, Sequence

import numpy as np
from scipy.special import ndtri, stdtrit

from heatpilot.shared.arrays import Floats
from heatpilot.shared.steps import STEP_H, STEPS_PER_DAY, STEPS_PER_WEEK
from heatpilot.trainer.data.season import Season, Split
from heatpilot.trainer.evaluation.metrics import cold_kelvin_hours, costs, under_band_k
from heatpilot.trainer.evaluation.results import Baseline, Comfort, Saving, SeasonSaving
from heatpilot.trainer.sim.conditions import Trajectory
from heatpilot.trainer.sim.house import HEAT, SOLAR, House

SEASON_WEEKS = 212 / 7  # seven months
_UPPER_QUANTILE = 0.9
_LEAST_WEEKS_FOR_SPREAD = 3
# A deviation that no spread between weeks shows: each starts warm, and price spikes are rare.
_UNSEEN_SHARE = 0.01


def season_saving(
    house: House,
    split: Split,
    actor: Trajectory,
    rivals: Mapping[Baseline, Trajectory],
    elsewhere: Sequence[tuple[House, Trajectory, Trajectory]] = (),
) -> SeasonSaving:
    """A season's saving against each baseline.

    `elsewhere` has each other house that this one might be, with actor and first rival.
    """
    every_week = (*split.train, *split.validation, *split.test)
    test_need = mean_need(house, split.test)
    weeks = SEASON_WEEKS * (mean_need(house, every_week) / test_need if test_need else 1)

    pairs = [(house, actor, next(iter(rivals.values()))), *elsewhere]
    bills = np.array([max(abs(costs(rival).sum()), 1e-9) for _, _, rival in pairs])
    shares = np.array([_saved(*pair).sum() for pair in pairs]) / bills

    def against(rival: Trajectory) -> Saving:
        paid, saved = costs(rival), _saved(house, actor, rival)
        total = max(abs(paid.sum()), 1e-9)
        share = saved.sum() / total
        # The parts of the test are a sample of the season. Each counts by its bill.
        surprises = _parts(saved - share * paid) / total
        count = len(surprises)
        variance = np.sum(surprises**2) * count / max(count - 1, 1)
        variance *= stdtrit(max(count - 1, 1), _UPPER_QUANTILE) ** 2
        of_house = shares.var() + (share * bills.std() / bills.mean()) ** 2
        half = np.sqrt(variance + (of_house + _UNSEEN_SHARE**2) * ndtri(_UPPER_QUANTILE) ** 2)
        bill = total / paid.size * STEPS_PER_WEEK * weeks
        percent, low, high = (float(100 * (share + off)) for off in (0, -half, half))
        return Saving(float(bill), percent, low, high, _comfort(rival))

    return SeasonSaving(
        against={name: against(rival) for name, rival in rivals.items()},
        comfort=_comfort(actor),
        coldest_in_any_house_k=max(_comfort(run).coldest_k for _, run, _ in pairs),
        known_weeks=min(sum(map(len, every_week)) / STEPS_PER_WEEK, SEASON_WEEKS),
    )


def _saved(house: House, actor: Trajectory, rival: Trajectory) -> Floats:
    """The money saved at each step, less the cost of ending with colder walls than the rival."""
    capacity_kw = house.heat_pump.capacity_kw_at(rival.outdoor_c)
    less_heat_kw = (rival.modulation - actor.modulation) * capacity_kw
    less_loss_kw = (rival.indoor_c - actor.indoor_c) / house.dynamics.steady_gains()[HEAT]
    # The actor buys its heat when it is cheap, and would refill the walls at that price.
    heat_kw = (actor.modulation * capacity_kw).sum(axis=1, keepdims=True)
    price = costs(actor).sum(axis=1, keepdims=True) / np.maximum(heat_kw, 1e-9)
    return np.asarray(costs(rival) - costs(actor) - (less_heat_kw - less_loss_kw) * price)


def _parts(by_step: Floats) -> Floats:
    """The sums of the weeks or, where they are too few to show a spread, of the days."""
    if len(by_step) < _LEAST_WEEKS_FOR_SPREAD:
        by_step = by_step.reshape(-1, STEPS_PER_DAY)
    return np.asarray(by_step.sum(axis=1))


def mean_need(house: House, seasons: Sequence[Season]) -> float:
    """What a mean day would cost at the schedule's usual lower limit, up to a factor."""
    days = [
        np.array([s.outdoor_c, s.solar_w_m2, s.spot_per_kwh])[:, : len(s) - len(s) % STEPS_PER_DAY]
        for s in seasons
    ]
    outdoor_c, solar_w_m2, spot = np.hstack(days).reshape(3, -1, STEPS_PER_DAY).mean(axis=2)
    wanted_c = house.schedule.band_at(np.arange(STEPS_PER_WEEK) * STEP_H)[0]
    by_heat_c = (wanted_c.mean() + wanted_c.max()) / 2
    by_heat_c -= house.dynamics.steady_gains()[SOLAR] * solar_w_m2
    pump = house.heat_pump
    heat_kw = house.holding_modulation(by_heat_c, outdoor_c).clip(0, 1)
    heat_kw *= pump.capacity_kw_at(outdoor_c)
    return float(np.mean(heat_kw / pump.cop_at(outdoor_c) * house.tariff.all_in(spot).clip(0)))


def _comfort(run: Trajectory) -> Comfort:
    coldest_k = float(under_band_k(run).max())
    return Comfort(float(run.indoor_c.mean()), float(cold_kelvin_hours(run).mean()), coldest_k)
