"""Runs a wet home's actor beside the pump left alone and a tuned rule, on the test weeks."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any, Literal

import numpy as np
from scipy.special import stdtrit

from heatpilot.shared.actor_file import ActorFile
from heatpilot.shared.steps import STEPS_PER_DAY
from heatpilot.shared.validation import UserError
from heatpilot.shared.wet_spec import is_wet
from heatpilot.trainer.controllers.wet import PumpAlone, RuleController, rule_forecasts
from heatpilot.trainer.data.season import Season, Split
from heatpilot.trainer.evaluation.metrics import metrics
from heatpilot.trainer.evaluation.season_saving import SEASON_WEEKS, mean_need
from heatpilot.trainer.evaluation.wet.rivals import cheapest_curves, tuned_rules
from heatpilot.trainer.evaluation.wet.runs import WetBench, WetScores
from heatpilot.trainer.sim.conditions import Trajectory
from heatpilot.trainer.sim.house import House
from heatpilot.trainer.sim.wet.scenarios import Outside

# "alone" is the pump on its cheapest curve, and "as_set" on the curve of the house file.
WetContender = Literal["actor", "alone", "rule", "as_set"]

_SEED = 7003
_RULE_CANDIDATES, _RULE_ROUNDS = 96, 3
_UPPER_QUANTILE = 0.9
_UNSEEN_PERCENT = 1.0  # a deviation that no spread between weeks shows


@dataclass(frozen=True)
class Sources:
    """Where a saving comes from, in per cent of the bill. They add up to it."""

    lower_temperature: float  # less electricity for heating: a cooler room and cooler water
    cheap_hours: float
    hot_water: float
    pv: float


@dataclass(frozen=True)
class SeasonOutlook:
    """Against the pump left alone. Four times in five, the saving is between low and high."""

    bill: float
    percent: float
    low_percent: float
    high_percent: float
    sources: Sources


@dataclass(frozen=True)
class WetComparison:
    """Each trajectory has a row for each of `weeks`."""

    house: House
    weeks: tuple[Season, ...]
    data_source: str
    runs: dict[WetContender, Trajectory]
    scores: dict[WetContender, WetScores]
    season: SeasonOutlook

    def saving_percent(self, contender: WetContender = "actor") -> float:
        return float(self.scores[contender].saving_percent(self.scores["alone"])[0])

    def holds_comfort(self, contender: WetContender = "actor") -> bool:
        return bool(self.scores[contender].holds_comfort(self.scores["alone"])[0])

    def record(self) -> dict[str, Any]:
        """What `evaluate --json` prints, and metrics.json begins with."""
        return {
            "format": 1,
            "kind": "wet",
            "house": self.house.name,
            "data": self.data_source,
            "currency": self.house.tariff.currency,
            "test_weeks": [week.start.isoformat() for week in self.weeks],
            **{
                name: {
                    "saving_percent": self.saving_percent(name),
                    "out_of_band_percent": metrics(self.runs[name]).out_of_band_percent,
                    "holds_comfort": self.holds_comfort(name),
                    **{field: float(values[0]) for field, values in scores._asdict().items()},
                }
                for name, scores in self.scores.items()
            },
            "season": asdict(self.season),
        }


def compare_wet(actor: ActorFile, house: House, split: Split) -> WetComparison:
    """Every run has a gateway's imperfect inputs, and the rivals are tuned on these very weeks."""
    if not is_wet(actor.spec):
        raise UserError(
            f"{house.name} is driven through its [output], and this actor gives only a modulation; "
            "take the actor `wet`, or transfer one to the house"
        )
    home, weeks = house.wet_home(), len(split.test)
    bench = WetBench.of([home], Outside.of(split.test), _SEED)
    curves = cheapest_curves(bench)
    runs: dict[WetContender, Trajectory] = {
        "actor": bench.run_actor(actor),
        "alone": bench.run(PumpAlone(), home=curves),
    }
    alone = WetScores.of(runs["alone"], weeks)
    settings = tuned_rules(bench, curves, alone, _RULE_CANDIDATES, _RULE_ROUNDS)
    rule = RuleController(settings, curves, bench.batch.levers)
    runs["rule"] = bench.run(rule, rule_forecasts(bench.forecasts), curves)
    if home.wet.heating.curve:
        runs["as_set"] = bench.run(PumpAlone())
    scores = {name: WetScores.of(run, weeks) for name, run in runs.items()}
    season = _outlook(house, split, runs["actor"], runs["alone"])
    return WetComparison(house, split.test, split.description, runs, scores, season)


def score_beside_pump(
    actor: ActorFile, house: House, weeks: Sequence[Season]
) -> tuple[WetScores, WetScores]:
    """The actor's scores and those of the pump left alone, on any weeks."""
    bench = WetBench.of([house.wet_home()], Outside.of(weeks), _SEED)
    alone = bench.run(PumpAlone(), home=cheapest_curves(bench))
    return WetScores.of(bench.run_actor(actor), len(weeks)), WetScores.of(alone, len(weeks))


def _outlook(house: House, split: Split, actor: Trajectory, alone: Trajectory) -> SeasonOutlook:
    weeks = len(split.test)
    ours, theirs = WetScores.of(actor, weeks), WetScores.of(alone, weeks)
    percent = float(ours.saving_percent(theirs)[0])
    test_need = mean_need(house, split.test)
    season_need = mean_need(house, (*split.train, *split.validation, *split.test))
    bill = (
        float(theirs.cost_per_week[0])
        * SEASON_WEEKS
        * (season_need / test_need if test_need else 1)
    )

    # The weeks, or with fewer than three their days, are a sample of the season.
    if weeks >= 3:
        paid = WetScores.of(alone, 1).cost_per_week
        saved = paid - WetScores.of(actor, 1).cost_per_week
    else:
        paid, saved = (
            x.reshape(-1, STEPS_PER_DAY).sum(1) for x in (alone.cost, alone.cost - actor.cost)
        )
    surprises = 100 * (saved - saved.sum() * paid / paid.sum()) / paid.sum()
    freedom = len(surprises) - 1
    deviation = np.sqrt(np.sum(surprises**2) * len(surprises) / freedom + _UNSEEN_PERCENT**2)
    half = float(deviation * stdtrit(freedom, _UPPER_QUANTILE))
    return SeasonOutlook(
        bill, percent, percent - half, percent + half, _sources(actor, alone, percent)
    )


def _sources(actor: Trajectory, alone: Trajectory, percent: float) -> Sources:
    """Each bill is heating and hot water at the price of import, less what PV took off that."""

    def parts(run: Trajectory) -> tuple[float, float, float, float]:
        heating_kwh = run.electricity_kwh - run.tank_electricity_kwh
        heating, tank = (run.price * kwh for kwh in (heating_kwh, run.tank_electricity_kwh))
        return heating_kwh.sum(), heating.sum(), tank.sum(), (heating + tank - run.cost).sum()

    our_kwh, our_heating, our_tank, our_pv = parts(actor)
    their_kwh, their_heating, their_tank, their_pv = parts(alone)
    to_percent = 100 / abs(float(alone.cost.sum()))
    cheap_hours = to_percent * float(our_kwh * their_heating / their_kwh - our_heating)
    hot_water, pv = to_percent * float(their_tank - our_tank), to_percent * float(our_pv - their_pv)
    return Sources(percent - cheap_hours - hot_water - pv, cheap_hours, hot_water, pv)
