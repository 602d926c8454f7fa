"""Whole years of the agent, beside the pump alone: each output on three kinds of house."""

import argparse
import sys
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import torch

from benchmarks.edge_common import TIMEZONE, mosquitto
from benchmarks.edge_in_process import in_process_bench
from benchmarks.tables import print_table
from heatpilot.models import STARTER_ACTOR, WET_ACTOR
from heatpilot.shared.topics import OUTPUT_KINDS
from heatpilot.trainer.data.sources import generated_season
from heatpilot.trainer.hil import checks
from heatpilot.trainer.hil.bench import agent_settings, open_bench
from heatpilot.trainer.hil.homes import season_for
from heatpilot.trainer.hil.play import Played, play
from heatpilot.trainer.hil.scenario import Scenario, read_scenario
from heatpilot.trainer.hil.wet_home import scenario_for
from heatpilot.trainer.sim.house import House
from heatpilot.trainer.sim.house_file import EXAMPLE_HOUSE, EXAMPLE_WET_HOME, read_house

HOUSE = """
[building]
heat_loss_w_per_k = {}
thermal_mass_kwh_per_k = {}
emitter = "{}"
solar_aperture_m2 = {}
internal_gains_w = {}
[heat_pump]
capacity_kw = {}
low_flow_saving = {}
[tariff]
fee_per_kwh = 0.15
vat_percent = 19
[schedule]
lower_c = 20
upper_c = 23
"""
# Each house with its pump's errors, and the sensors that it has.
HOUSES = {
    "wet": (EXAMPLE_WET_HOME, {}),
    "example": (EXAMPLE_HOUSE, {"curve_error_k": 1.5}),
    "floor": (
        HOUSE.format(120, 24, "floor", 6, 400, [[-15, 4.0], [7, 6.5]], 0.15),
        {"curve_error_k": 0.3, "curve_steepness": 1.1, "applied_sensor": False},
    ),
    "light": (
        HOUSE.format(240, 8, "radiators", 3, 300, 16, 0.3),
        {"curve_error_k": 0.0, "curve_steepness": 0.9, "sensor_step_k": 0.5},
    ),
}
OWN_SETTINGS = {"curve_shift": 1, "power_cap": 90}


def house_of(name: str) -> House:
    if isinstance(text := HOUSES[name][0], Path):
        return read_house(text)
    with TemporaryDirectory() as folder:
        (path := Path(folder, f"{name}.toml")).write_text(text)
        return read_house(path)


def played(name: str, output: str, seed: int | None, days: float, over_mqtt: bool) -> Played:
    """Without a seed, there are no faults."""
    given = read_scenario(Path("year")).model_dump() | HOUSES[name][1]
    given |= {"days": days, "output": output, "own_setting": OWN_SETTINGS.get(output)}
    scenario, house = Scenario(**given | {"long_faults_seed": seed}), house_of(name)
    scenario = scenario_for(house, scenario)
    actor = STARTER_ACTOR if output == "modulation" and not house.wet else WET_ACTOR
    start = season_for(scenario, None, None, TIMEZONE).start.replace(tzinfo=None)
    season = generated_season(7100 + (seed or 0), start, int(days) + 2, TIMEZONE)
    settings = agent_settings(actor, house, TIMEZONE, scenario)
    opened = (
        open_bench(settings, mosquitto=mosquitto()) if over_mqtt else in_process_bench(settings)
    )
    with opened as bench:
        return play(bench, scenario, house, season)


def row(name: str, run: Played) -> tuple[object, ...]:
    assert run.alone is not None
    verdicts = {check.name: check for check in checks.judge(run)}
    failed = [check for check in verdicts.values() if not check.passed]
    for check in failed:
        print(name, run.scenario.output, check, file=sys.stderr)
    worse_k = checks.worse_than_alone_k(run)
    writes = verdicts.get("write budget")
    return (
        name,
        run.scenario.output,
        len(run.scenario.all_faults()),
        f"{checks.saving(run.trajectory, run.alone):.1%}",
        f"{worse_k.max():.2f}",
        writes.detail.split()[2] if writes else "",
        verdicts["false alarms"].detail.partition(",")[0],
        ", ".join(check.name for check in failed) or "none",
    )


def main() -> None:
    torch.set_num_threads(1)
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--houses", nargs="+", choices=HOUSES, default=HOUSES)
    parser.add_argument("--outputs", nargs="+", choices=OUTPUT_KINDS, default=OUTPUT_KINDS)
    parser.add_argument("--first-seed", type=int, help="of the faults; each run takes the next")
    parser.add_argument("--days", type=float, default=365)
    parser.add_argument("--mqtt", action="store_true", help="a real process, through Mosquitto")
    given, rows = parser.parse_args(), []
    for index, (name, output) in enumerate(product(given.houses, given.outputs)):
        if name == "wet" and output != "curve_shift":
            continue
        seed = None if given.first_seed is None else given.first_seed + index
        rows.append(row(name, played(name, output, seed, given.days, given.mqtt)))
        print(*rows[-1], file=sys.stderr)
    header = ("house", "output", "faults", "saving", "further outside the band, K")
    print_table((*header, "most writes a day", "false alarms", "failed checks"), rows)
    sys.exit(any(cells[-1] != "none" for cells in rows))


if __name__ == "__main__":
    main()
