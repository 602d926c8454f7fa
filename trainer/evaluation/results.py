"""What a comparison found, as reports and commands receive it."""

from dataclasses import dataclass
from typing import Literal

from heatpilot.trainer.data.season import Season
from heatpilot.trainer.evaluation.metrics import Metrics, excess_percent
from heatpilot.trainer.sim.conditions import Trajectory
from heatpilot.trainer.sim.house import House

# "gateway" is the actor again, with a gateway's imperfect sensors and forecasts.
Contender = Literal["actor", "gateway", "thermostat", "mpc"]
Baseline = Literal["thermostat", "curve"]


@dataclass(frozen=True)
class Comfort:
    mean_room_c: float
    cold_kelvin_hours: float  # under the band, a week
    coldest_k: float  # under the band


@dataclass(frozen=True)
class Saving:
    """A share of a baseline's bill. Four times in five, it lies between low and high."""

    bill: float  # for a season, with fees and VAT
    percent: float
    low_percent: float
    high_percent: float
    comfort: Comfort  # the rival's


@dataclass(frozen=True)
class SeasonSaving:
    """The actor with a gateway's imperfect inputs, over a heating season."""

    against: dict[Baseline, Saving]
    comfort: Comfort
    coldest_in_any_house_k: float  # of those that the house file's uncertainty allows
    known_weeks: float  # of the season, in the weather and prices


@dataclass(frozen=True)
class Comparison:
    """The actor beside its baselines. Each trajectory has a row for each of `weeks`."""

    house: House
    weeks: tuple[Season, ...]
    data_source: str  # in words, such as "generated weather and prices from prices.csv"
    runs: dict[Contender, Trajectory]
    scores: dict[Contender, Metrics]
    season: SeasonSaving | None = None

    def cost_gap_percent(self, contender: Contender = "actor") -> float:
        return excess_percent(self.scores[contender].cost, self.scores["mpc"].cost)

    def saving_percent(self, contender: Contender = "actor") -> float:
        return -excess_percent(self.scores[contender].cost, self.scores["thermostat"].cost)
