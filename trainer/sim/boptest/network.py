"""The twin's building: a linear network of heat stores, and the weather that drives it."""

from pathlib import Path
from typing import Literal

import numpy as np
from scipy.linalg import expm

from heatpilot.shared.arrays import Floats
from heatpilot.shared.steps import STEP_S, STEPS_PER_DAY
from heatpilot.shared.validation import Frozen
from heatpilot.trainer.data.generators.sun import yearly_wave
from heatpilot.trainer.sim.boptest.boundary import LATITUDE_DEG, TwinWeather, step_means
from heatpilot.trainer.sim.boptest.facts import is_occupied

PARAMETERS_FILE = Path(__file__).with_name("parameters.json")

NODES = ("zone", "supply", "return", "slab", "screed", "subfloor", "lining", "walls", "shell")
ZONE, SUPPLY, RETURN, SLAB = range(4)
# Two temperatures that links may end on, and then the sources of heat.
DRIVES = ("outdoor", "ground", "window_sun", "roof_sun", "sky", "draught", "occupants")
_PUMPED_LINK = "supply-return"


class NetworkParameters(Frozen):
    format: Literal[1] = 1
    credit: str
    capacity_kj_k: dict[str, float]
    conductance_w_k: dict[str, float]  # by "node-node" or "node-drive"
    gain: dict[str, float]  # by "node-drive": watts for each unit of the drive
    climate: dict[str, float]  # what `drives` makes of the weather
    trips: dict[str, float]
    heat_w: tuple[float, ...]  # one for each of `compressor.TERMS`
    power_w: tuple[float, ...]
    fan_w: float
    pump_w: float

    @classmethod
    def fitted(cls) -> "NetworkParameters":
        return cls.model_validate_json(PARAMETERS_FILE.read_text())


def transitions(parameters: NetworkParameters, duration_s: float) -> Floats:
    """Exact steps with the pump off and on: [nodes, drives, heat] @ this[pump] is the new nodes."""
    index = {name: at for at, name in enumerate((*NODES, *DRIVES, "heat"))}
    flow_w = np.zeros((2, len(index), len(index)))
    for link, conductance in parameters.conductance_w_k.items():
        ends = [index[end] for end in link.split("-")]
        for one, other in ends, ends[::-1]:
            states = slice(link == _PUMPED_LINK, None)
            flow_w[states, one, one] -= conductance
            flow_w[states, one, other] += conductance
    for source, gain in parameters.gain.items():
        node, drive = source.split("-")
        flow_w[:, index[node], index[drive]] += gain
    flow_w[:, SUPPLY, -1] = 1
    k_per_j = np.zeros((len(index), 1))
    k_per_j[: len(NODES), 0] = [1e-3 / parameters.capacity_kj_k[node] for node in NODES]
    return np.ascontiguousarray(expm(flow_w * k_per_j * duration_s)[:, : len(NODES)].mT)


def drives(parameters: NetworkParameters, weather: TwinWeather) -> Floats:
    """(steps, drives): the mean of each over each step of the year."""
    fitted = parameters.climate
    step = np.arange(float(len(weather.outdoor_c)))
    day, latitude = step / STEPS_PER_DAY, np.radians(LATITUDE_DEG)
    height = np.sin(weather.sun_altitude_rad)
    declination = 0.409 * yearly_wave(day, 171)
    # The cosine between the sun and the south wall's normal.
    facing = (height * np.sin(latitude) - np.sin(declination)) / np.cos(latitude)
    facing = facing.clip(0, 1) * (height > 0)
    beam = weather.direct_normal_w_m2 * facing
    halo = weather.diffuse_w_m2 * facing / np.maximum(height, 0.087)
    window_w_m2 = (
        (beam + halo * (fitted["halo"] + fitted["clear_halo"] * weather.direct_normal_w_m2 / 1000))
        * (1 - (1 - facing) ** fitted["glancing_exponent"])
        + fitted["diffuse"] * weather.diffuse_w_m2
        + fitted["reflected"] * weather.global_w_m2
    )
    # Wind thins the film of air that insulates the outer surfaces.
    film = 1 / (1 + weather.wind_m_s / fitted["film_halving_m_s"])
    sampled = (
        weather.outdoor_c,
        fitted["ground_c"] - fitted["ground_swing_k"] * yearly_wave(day, fitted["ground_cold_day"]),
        window_w_m2,
        film * (weather.global_w_m2 + fitted["wall_beam"] * beam),
        film * (weather.sky_c - weather.outdoor_c),
        film * (21 - weather.outdoor_c),
    )
    return np.column_stack((step_means(np.column_stack(sampled)), is_occupied(step * STEP_S)))
