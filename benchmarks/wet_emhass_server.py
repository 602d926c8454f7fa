"""EMHASS 0.18.7 as a planner, in its own environment: a request a line in, and a plan a line out.

Every forecast comes with the request, so it fetches nothing.
"""

import asyncio
import json
import logging
import sys
import tempfile
from pathlib import Path

import emhass
import pandas as pd
from emhass import utils
from emhass.optimization import Optimization

LOG = logging.getLogger("emhass")
LOG.setLevel(logging.CRITICAL)
ROOT = Path(emhass.__file__).parent


def main(folder: str) -> None:
    paths = {
        "root_path": ROOT,
        "data_path": Path(folder),
        "associations_path": ROOT / "data/associations.csv",
    }
    config = json.loads((ROOT / "data/config_defaults.json").read_text())
    config.update(
        optimization_time_step=60,
        set_use_pv=True,
        num_threads=1,
        maximum_power_from_grid=30_000,
        maximum_power_to_grid=30_000,
        cop_solver="static",
    )
    params = asyncio.run(utils.build_params(paths, {"time_zone": "UTC"}, config, LOG))
    hass, optim, plant = utils.get_yaml_parse(json.dumps(params), LOG)
    for line in sys.stdin:
        request = json.loads(line)
        hours = len(request["series"]["pv_w"])
        index = pd.date_range("2026-01-05", periods=hours, freq="h", tz="UTC")
        day = pd.DataFrame(request["series"], index)
        loads = optim | utils.compile_heat_topology(request["topology"])
        prices = "unit_load_cost", "unit_prod_price"
        solver = Optimization(
            hass, loads, plant, *prices, "profit", paths, LOG, num_timesteps=hours
        )
        plan = solver.perform_naive_mpc_optim(day, day.pv_w, day.base_w, hours)
        print(
            json.dumps(plan.filter(regex="P_deferrable|predicted_temp").to_dict("list")), flush=True
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(scratch)
