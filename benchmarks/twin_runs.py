"""Recorded runs of BOPTEST's Modelica model, as the twin's fit and its benchmark read them."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from heatpilot.shared.arrays import Floats
from heatpilot.shared.steps import STEP_S, STEPS_PER_DAY
from heatpilot.shared.units import ZERO_C_K
from heatpilot.trainer.sim.boptest.physics import Flows, TwinPhysics

BOUNDARY_NAME = "boundary_900s.csv"


class Run(NamedTuple):
    """One row a step. Temperatures are at its end, and powers are its means."""

    day: int
    command: Floats  # (steps, 3), NaN where not overwritten
    pump_on: Floats
    measured_c: Floats  # (steps, 3): zone, supply, return
    heat_w: Floats
    compressor_w: Floats
    electricity_w: Floats


def read_run(path: Path) -> Run:
    rows = pd.read_csv(path)
    steps = rows[:-1]
    powers = steps[["mean_reaPHeaPum_y", "mean_reaPFan_y", "mean_reaPPumEmi_y"]].to_numpy()
    return Run(
        int(rows.time[0]) // (STEP_S * STEPS_PER_DAY),
        steps[["oveHeaPumY_u", "oveFan_u", "ovePum_u"]].to_numpy(),
        rows.ovePum_y[1:].to_numpy(),
        rows[["reaTZon_y", "reaTSup_y", "reaTRet_y"]][1:].to_numpy() - ZERO_C_K,
        steps.mean_reaQHeaPumCon_y.to_numpy(),
        powers[:, 0],
        powers.sum(axis=1),
    )


def replay(plant: TwinPhysics, run: Run) -> tuple[Floats, Flows]:
    """Given only the commands: the nodes at each step's end (steps, nodes), and flows (steps,)."""
    state, _ = plant.warmed_up(np.array([run.day]))
    nodes_c, flows = [], []
    for command in run.command:
        state, flow = plant.step(state, command[None])
        nodes_c.append(state.nodes_c[0])
        flows.append(flow)
    return np.array(nodes_c), Flows(*np.hstack(flows))
