"""The paper benchmark: five real homes on the Trans-SAC paper's season."""

import os
import sys
from datetime import UTC, datetime
from functools import cache
from pathlib import Path

import pandas as pd

from heatpilot.shared.steps import HORIZON_SLOTS, STEPS_PER_WEEK
from heatpilot.trainer.data.season import Season
from heatpilot.trainer.plants.house import House
from heatpilot.trainer.plants.house_file import read_house

HOMES = ("18", "63", "228", "1404", "1448")
TEST_WEEKS = (3, 9, 15, 21)
# The method's settings were chosen on these.
TUNING_WEEKS = (1, 6, 12, 18)
_A_MONDAY = datetime(2023, 10, 2, tzinfo=UTC)


def reference_data() -> Path:
    if "HEATPILOT_REFERENCE_DATA" not in os.environ:
        sys.exit("Set HEATPILOT_REFERENCE_DATA to the folder of real homes, weather and prices.")
    return Path(os.environ["HEATPILOT_REFERENCE_DATA"])


def home_file(home: str) -> Path:
    return reference_data() / "buildings" / f"home_{home}.json"


def real_home(home: str) -> House:
    return read_house(home_file(home))


@cache
def paper_season() -> Season:
    table = pd.read_csv(reference_data() / "paper" / "weather_price_15min.csv")
    outdoor_c, solar_w_m2, per_mwh = table[["t_ambient_C", "solar_W_m2", "price_eur_mwh"]].values.T
    return Season(_A_MONDAY, "UTC", outdoor_c, solar_w_m2, per_mwh / 1000)


def paper_weeks(numbers: tuple[int, ...] = TEST_WEEKS) -> tuple[Season, ...]:
    steps = STEPS_PER_WEEK + HORIZON_SLOTS
    return tuple(paper_season().cut(number * STEPS_PER_WEEK, steps) for number in numbers)
