"""The wet homes that the benchmark scores, and its weeks of test-only weather and prices."""

import os
from datetime import datetime, timedelta
from functools import cache
from pathlib import Path
from zoneinfo import ZoneInfo

from heatpilot.shared.actor_file import ActorFile
from heatpilot.shared.steps import STEP_S, STEPS_PER_DAY
from heatpilot.trainer.algorithms.settings import TrainingSettings
from heatpilot.trainer.data.season import Season
from heatpilot.trainer.data.sources import load_split
from heatpilot.trainer.pipeline.checkpoint import choose_source
from heatpilot.trainer.pipeline.job import Job, start_job
from heatpilot.trainer.policy.export import export_actor
from heatpilot.trainer.sim.house import House
from heatpilot.trainer.sim.house_file import OwnersFile
from heatpilot.trainer.tasks.transfer import Transfer
from heatpilot.trainer.tasks.wet.training import WET_FINE_TUNING

_MONDAYS = "2025-12-08", "2026-01-05", "2026-02-16", "2026-03-09"
# Westnetz's three bands under module 3 of section 14a, around a usual fee, before VAT.
_TIMED_FEES = [
    {"start": "00:00", "end": "07:00", "fee_per_kwh": 0.064},
    {"start": "15:00", "end": "20:00", "fee_per_kwh": 0.211},
]


def home(name, emitter, loss_w_per_k, mass_kwh_per_k, flow_c, cold_kw, tank, **more) -> House:
    litres, taps_kwh = tank
    tables = {
        "name": name,
        "timezone": "Europe/Berlin",
        "building": {
            "emitter": emitter,
            "heat_loss_w_per_k": loss_w_per_k,
            "thermal_mass_kwh_per_k": mass_kwh_per_k,
            "solar_aperture_m2": more.get("aperture_m2", 4),
            "internal_gains_w": 400,
        },
        "heat_pump": {"capacity_kw": [[-10, cold_kw], [7, 1.3 * cold_kw]], "min_modulation": 0.27},
        "heating": {"design_flow_c": flow_c, "control": more.get("control", "degree_minutes")},
        "tank": {"litres": litres, "taps_kwh_per_day": taps_kwh},
        "pv": {"peak_kw": more["pv_kw"]} if "pv_kw" in more else None,
        "output": {"kind": "curve_shift"},
        "hot_water": {"lowest": 40, "highest": 55, "neutral": 50, "hygiene_days": 0},
        "tariff": {
            "currency": "EUR",
            "fee_per_kwh": 0.15,
            "vat_percent": 19,
            "export_per_kwh": 0.08,
            "periods": more.get("fees", []),
        },
        "schedule": {"lower_c": 20, "upper_c": 23},
    }
    return OwnersFile.model_validate(tables).house(name)


# No setting was chosen on these.
REFERENCE_HOMES = [
    home("light, radiators", "radiators", 185, 5.5, 50, 7, (200, 6), control="flow"),
    home("heavy, radiators, PV", "radiators", 260, 24, 52, 10, (300, 7), pv_kw=7, aperture_m2=5),
    home("light, floor", "floor", 105, 5, 35, 4.5, (180, 4), aperture_m2=3),
    home("heavy, floor, PV", "floor", 150, 21, 33, 6, (280, 6), pv_kw=10, control="flow"),
    home("oversized pump", "radiators", 140, 11, 44, 11, (230, 5)),
    home("timed fees, floor", "floor", 165, 13, 37, 7, (250, 6.5), fees=_TIMED_FEES),
]
# Homes like these two were watched, in generated weather, while the reward was set.
DEVELOPMENT_HOMES = [
    home("radiators, 205 W/K", "radiators", 205, 16, 48, 8, (250, 5)),
    home("floor, 130 W/K, 9 kWp", "floor", 130, 18, 34, 6, (250, 5), pv_kw=9),
]


def weather_file() -> Path:
    return Path(os.environ["HEATPILOT_REFERENCE_DATA"], "weather/DEU_Aachen_2022_actual_DWD.epw")


def prices_file() -> Path:
    return weather_file().parents[1] / "prices/at_15min_2025-10_2026-04_clean.csv"


@cache
def winter_weeks() -> list[Season]:
    """Four weeks, each with the day after, of Aachen's measured weather and Austria's prices.

    Nothing was trained or chosen on either file.
    """
    split = load_split(weather_file(), prices_file(), "Europe/Berlin")
    weeks = []
    for monday in _MONDAYS:
        start = datetime.fromisoformat(monday).replace(tzinfo=ZoneInfo("Europe/Berlin"))
        for season in *split.train, *split.validation, *split.test:
            first = (start - season.start) // timedelta(seconds=STEP_S)
            if 0 <= first <= len(season) - 8 * STEPS_PER_DAY:
                weeks.append(season.cut(first, 8 * STEPS_PER_DAY))
    assert len(weeks) == len(_MONDAYS)
    return weeks


def transferred(house: House, seed: int) -> ActorFile:
    """As `heatpilot transfer` makes it, on generated weather and prices."""
    split, settings = (
        load_split(None, None, house.timezone),
        TrainingSettings(**WET_FINE_TUNING, seed=seed),
    )
    trainer, info = start_job(Job(house, split, settings, Transfer(choose_source(None, house))))
    trainer.run_to_end()
    return ActorFile(export_actor(trainer.best, info), house.name)
