"""One round end to end: the real agent logs three simulated weeks, and `heatpilot learn` follows.

It prints the command's CPU time and memory, with that log and with a year of it.

python -m benchmarks.learn_agent [floor|radiators]
"""

import json
import os
import shutil
import subprocess
import sys
from datetime import datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

import tomlkit

from benchmarks.learn_fit import DAYS, ZONE, midnight
from benchmarks.learn_saving import CASES
from heatpilot.trainer.data.sources import generated_season
from heatpilot.trainer.hil.bench import open_bench
from heatpilot.trainer.hil.play import play
from heatpilot.trainer.hil.scenario import Scenario
from heatpilot.trainer.hil.wet_home import scenario_for
from tests.support.wet import wet_house

SETTINGS = {
    "clock": "mqtt",
    "timezone": ZONE,
    "schedule": {"lower_c": 20, "upper_c": 23},
    "tariff": {"fee_per_kwh": 0.15, "vat_percent": 19, "export_per_kwh": 0.08},
    "output": {"kind": "curve_shift", "lowest": -5, "highest": 5, "neutral": 0},
    "hot_water": {"lowest": 40, "highest": 55, "neutral": 50, "hygiene_days": 0},
}


def play_to_the_agent(house, log):
    scenario = scenario_for(house, Scenario(days=DAYS))
    season = generated_season(1, midnight(2025, 11, 10), DAYS + 1, ZONE)
    with open_bench(SETTINGS) as bench:
        assert not play(bench, scenario, house, season).breakdown
        shutil.copy(next(bench.agent.log.parent.glob("*.log.jsonl")), log)


def run_round(config):
    main = "from heatpilot.trainer.cli.main import main; main()"
    process = subprocess.Popen([sys.executable, "-c", main, "learn", "--config", config])
    _, status, usage = os.wait4(process.pid, 0)
    seconds, megabytes = usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024
    print(f"Exit {status}, {seconds:.0f} CPU s, {megabytes:.0f} MB", flush=True)


def repeat_for_a_year(log):
    rows = [json.loads(line) for line in log.read_text().splitlines()]
    with log.with_suffix(".1.jsonl").open("w") as older:
        for days in range(357, 0, -DAYS):
            for row in rows:
                time = datetime.fromisoformat(row["time"]) - timedelta(days=days)
                print(json.dumps(row | {"time": time.isoformat()}), file=older)


def main(case="floor"):
    with TemporaryDirectory() as folder:
        config, log = Path(folder) / "edge.toml", Path(folder) / "home.played.log.jsonl"
        config.write_text(tomlkit.dumps({"state_dir": folder} | SETTINGS))
        play_to_the_agent(wet_house(**CASES[case][0]), log)
        run_round(config)
        repeat_for_a_year(log)
        run_round(config)


if __name__ == "__main__":
    main(*sys.argv[1:])
