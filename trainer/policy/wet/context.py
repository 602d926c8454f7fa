"""What the observer is taught to estimate: a home's hidden state, and its traits.

The traits are also the context that an actor for one house is told.
"""

import torch
from torch import Tensor

from heatpilot.trainer.sim.wet.components import curve_flow_c, stored_heat_kwh
from heatpilot.trainer.sim.wet.parameters import Parameters
from heatpilot.trainer.sim.wet.tables import ROOM_C
from heatpilot.trainer.sim.wrappers import Tensors

CONTEXT = 13
ESTIMATES = ("stored_heat", "modulation", "fabric", "emitter", "curve_error", "top", "bottom")
STORED_HEAT_SCALE, MODULATION_SCALE = 2.0, 4.0
_LINEAR_UP_TO = 3.0


def context_of(home: Parameters) -> Tensor:
    """(B, CONTEXT), from tensors. Each but the first, which is 1, spreads by about 1 over homes."""
    loss = home.loss_kw_per_k
    at_freezing_k = home.needed_flow_c(0.0) - ROOM_C
    heat_kw, emitter_c = home.steady_heat(0.0, ROOM_C)
    emitter_h = (home.emitter_kwh_per_k + home.water_kwh_per_k) * (emitter_c - ROOM_C) / heat_kw
    traits = [
        torch.ones_like(loss),
        ((home.room_kwh_per_k + home.fabric_kwh_per_k) / loss / 60).log() / 0.6,
        (emitter_h / 1.6).log(),
        (at_freezing_k / 16).log() / 0.4,
        (loss / 0.17).log() / 0.5,
        (home.aperture_m2 / loss / 22).clamp(min=0.1).log() / 0.55,
        (home.capacity_kw / loss / 48).log() / 0.3,
        (home.least_kw / loss / 13).log() / 0.4,
        2 * home.counts_degree_minutes - 1,
        home.lever_flow_k.clamp(1, 3) - 1,
        home.has_tank * (home.tank_kwh_per_k / 0.29).log() / 0.25,
        home.has_tank
        * (home.taps_kwh_per_day / home.tank_kwh_per_k / 18).clamp(min=0.2).log()
        / 0.37,
        home.has_tank * (home.tank_hysteresis_k - 6) / 1.5,
    ]
    return torch.stack(traits, dim=-1).clamp(-4, 4)


def hidden_state_of(
    home: Parameters, state: Tensors, day_mean_c: Tensor, lower_c: Tensor
) -> Tensor:
    """(..., B, ESTIMATES). Stored heat is the kelvins by which it would lift the whole house."""
    room_c, mass_kwh_per_k = state["room_c"], home.room_kwh_per_k + home.fabric_kwh_per_k
    needed_c = home.needed_flow_c(day_mean_c, lower_c)
    estimates = [
        STORED_HEAT_SCALE * (stored_heat_kwh(home, state)[0] / mass_kwh_per_k + ROOM_C - lower_c),
        MODULATION_SCALE * state["heat_kw"] / home.capacity_kw,
        2 * (state["fabric_c"] - room_c),
        (state["emitter_c"] - home.steady_heat(day_mean_c, lower_c)[1]) / 3,
        home.lever_follows_curve * (curve_flow_c(home, day_mean_c) - needed_c) / 1.5,
        home.has_tank * (state["top_c"] - 47) / 4,
        home.has_tank * (state["bottom_c"] - 42) / 6,
    ]
    # Compressed, as summer's would swamp the rest.
    return _LINEAR_UP_TO * torch.asinh(torch.stack(estimates, dim=-1) / _LINEAR_UP_TO)


def expanded(estimates: Tensor) -> Tensor:
    """Undoes the compression of `hidden_state_of`."""
    return _LINEAR_UP_TO * torch.sinh(estimates / _LINEAR_UP_TO)
