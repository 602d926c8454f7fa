"""Refuses a heater that no controller could keep its house warm with."""

import numpy as np

from heatpilot.shared.steps import STEP_H, STEPS_PER_DAY, STEPS_PER_WEEK
from heatpilot.shared.validation import UserError
from heatpilot.trainer.data.season import Split
from heatpilot.trainer.plants.house import House

# Pumps are sized to fall short on a few days, which a house's mass or a backup heater covers.
_SHORT_DAYS_SHARE = 0.05


def require_enough_heat(house: House, split: Split, source: object) -> None:
    whole_days = (
        season.outdoor_c[: len(season) // STEPS_PER_DAY * STEPS_PER_DAY]
        for season in (*split.train, *split.validation, *split.test)
    )
    days_c = np.concatenate(list(whole_days)).reshape(-1, STEPS_PER_DAY).mean(axis=1)
    wanted_c = house.schedule.band_at(np.arange(STEPS_PER_WEEK) * STEP_H)[0].max()
    needed = house.holding_modulation(wanted_c, days_c)
    if (needed > 1).mean() > _SHORT_DAYS_SHARE:
        raise UserError(
            f"{source}: the heater is too small for this climate: it cannot hold {wanted_c:g} degC "
            f"on {(needed > 1).mean():.0%} of the days. At {days_c[needed.argmax()]:.0f} degC "
            f"outdoors it would need {needed.max():.2g} times its capacity; check the capacity, "
            "the heat loss and their units"
            + ("" if split.weather_source else ", or give your own climate with --weather")
        )
