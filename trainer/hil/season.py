"""The weather and prices that a scenario is played in."""

from collections.abc import Callable
from datetime import datetime
from math import ceil
from pathlib import Path

from heatpilot.shared.steps import HORIZON_SLOTS, STEPS_PER_DAY, STEPS_PER_WEEK
from heatpilot.shared.validation import UserError
from heatpilot.trainer.data.local_time import is_southern
from heatpilot.trainer.data.season import Season
from heatpilot.trainer.data.sources import generated_season, load_split
from heatpilot.trainer.hil.scenario import Scenario

_SEED = 7002


def season_for(
    scenario: Scenario,
    weather: Path | None,
    prices: Path | None,
    timezone: str | None,
    tell: Callable[[str], None] = lambda sentence: None,
) -> Season:
    """The first test week, or for a longer scenario a generated winter from autumn on."""
    split = load_split(weather, prices, timezone)
    for sentence in split.assumptions if weather or prices else ():
        tell(sentence)
    week = split.test[0]
    if scenario.steps <= STEPS_PER_WEEK:
        return week
    if weather or prices:
        raise UserError(
            f"a scenario of {scenario.days:g} days is played on generated data; "
            "leave out --weather and --prices, or shorten it to 7 days"
        )
    start = datetime.fromisoformat("2025-03-31" if is_southern(week.timezone) else "2025-10-06")
    days = ceil((scenario.steps + 2 * HORIZON_SLOTS) / STEPS_PER_DAY)
    return generated_season(_SEED, start, days, week.timezone)
