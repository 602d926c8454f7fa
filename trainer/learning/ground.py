"""What a training takes place on: homes, what they will meet, and the weeks that judge an actor."""

from typing import NamedTuple, Self

import numpy as np

from heatpilot.trainer.data.season import Split
from heatpilot.trainer.learning.episodes import Roster
from heatpilot.trainer.learning.homes import Homes
from heatpilot.trainer.learning.practice import practice_conditions, practice_tapes
from heatpilot.trainer.learning.settings import Settings
from heatpilot.trainer.learning.tapes import Tapes
from heatpilot.trainer.learning.validation import Validation
from heatpilot.trainer.plants.generated_homes import generate_homes
from heatpilot.trainer.plants.house import House
from heatpilot.trainer.plants.simulation import Conditions
from heatpilot.trainer.plants.uncertainty import plausible_houses


class Ground(NamedTuple):
    homes: Homes  # an actor for one house is told the first one's traits
    conditions: Conditions
    tapes: Tapes
    validation: Validation
    roster: Roster | None = None  # with one, several homes learn at once

    @classmethod
    def of_house(cls, house: House, split: Split, settings: Settings) -> Self:
        rng, rows = np.random.default_rng(settings.seed), settings.practice_weeks
        conditions = practice_conditions(rng, rows, house, split, settings.own_share)
        tapes = practice_tapes(conditions, rng)
        if settings.generated_homes:
            generated = generate_homes(settings.seed, settings.generated_homes)
            homes = Homes.of([home.house for home in generated])
            return cls(homes, conditions, tapes, Validation.of_generated_homes())
        homes = Homes.of(plausible_houses(house))
        return cls(homes, conditions, tapes, Validation.of_house(house, split.validation))
