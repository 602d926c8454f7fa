"""Logs of simulated wet homes, as the agent would write them."""

import json
from datetime import timedelta

import numpy as np

from heatpilot.shared.steps import STEP_S
from heatpilot.shared.wet_spec import OPTIONAL_READINGS
from heatpilot.trainer.evaluation.wet.runs import gateway_inputs
from heatpilot.trainer.sim.rollout import Simulation
from heatpilot.trainer.sim.wet.by_minute import MinuteWetPlant


def logged_rows(batch, controller, start, kind="curve_shift", seed=0):
    """For each home of the batch its rows, from the plant that steps by the minute."""
    homes = len(batch.has_sensors)
    plant = MinuteWetPlant(batch.home, batch.levers)
    simulation = Simulation(plant, *gateway_inputs(batch, np.random.default_rng(seed)))
    carry, rows = controller.reset(homes), [[] for _ in range(homes)]
    while not simulation.finished:
        time = start + timedelta(seconds=STEP_S * simulation.step_index)
        obs = simulation.observe()
        action, carry = controller.act(obs, carry)
        simulation.step(action)
        done = simulation.last_outcome()
        series = {name: obs[name] for name in ("indoor_c", *OPTIONAL_READINGS)}
        series |= {name: obs[name][:, 0] for name in ("outdoor_c", "solar_w_m2", "price")}
        series |= {"output": done.heating, "tank_output": done.tank}
        for home, own in enumerate(rows):
            row = {name: float(values[home]) for name, values in series.items()}
            row = {name: value for name, value in row.items() if np.isfinite(value)}
            back = "shadow" if np.isnan(action.heating[home]) else None
            fixed = {"format": 1, "output_kind": kind, "handed_back": back}
            own.append(fixed | row | {"time": time.isoformat()})
    return rows


def lines_of(rows):
    return [json.dumps(row) for row in rows]
