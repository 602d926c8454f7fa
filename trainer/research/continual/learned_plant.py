"""An ensemble of history networks as a `Plant`, for the actor's gradient to pass through."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from heatpilot.shared.arrays import Floats
from heatpilot.shared.guard import PumpLimits
from heatpilot.shared.spec import Signals
from heatpilot.shared.steps import STEP_H
from heatpilot.trainer.algorithms.devices import constant_on
from heatpilot.trainer.research.continual import history_network as history
from heatpilot.trainer.research.continual.history_network import (
    LAGS,
    MODES,
    HistoryNetwork,
    corner_shares,
)
from heatpilot.trainer.sim.heat_pump import HeatPump
from heatpilot.trainer.sim.house import HEAT, SOLAR, USUAL_LIFT_K, Dynamics, House
from heatpilot.trainer.sim.linear import LinearPlant
from heatpilot.trainer.sim.wrappers import Tensors, straight_through
from heatpilot.trainer.tasks.homes import Homes

_CURVE_C = torch.tensor([-15.0, -5.0, 5.0, 15.0])
_FOLLOWING = torch.tensor([0.0, 0.0, 1.0, 1.0])  # fan and pump, where the plant runs them
# Standard deviations of the members' disagreement that an action is charged for.
_CAUTION = 1.0
_LACKS_FAN_OR_PUMP = torch.arange(history.CORNERS) % 4 < 3
_PULSES_SAVE_AT_LEAST = 0.08


class LearnedPlant(NamedTuple):
    """A `Plant` with a row for each member. Its heat is counted in shares of full speed.

    `linear`, the nearest linear plant, calls those kilowatts.
    """

    linear: LinearPlant
    members: HistoryNetwork
    from_presence: Tensor  # (B, n)
    charged_kwh: Tensor  # (B, CORNERS)
    ramps: Tensor  # for all runs: steady or pulsed

    def select(self, rows: Tensor) -> "LearnedPlant":
        members = HistoryNetwork(*(field[rows] for field in self.members))
        presence, charged_kwh = self.from_presence[rows], self.charged_kwh[rows]
        return LearnedPlant(self.linear.select(rows), members, presence, charged_kwh, self.ramps)

    def at_full_load(self, outdoor_c: Tensor) -> tuple[Tensor, Tensor]:
        return self.linear.at_full_load(outdoor_c)

    def steady_state(self, indoor_c: Tensor, outdoor_c: Tensor) -> Tensor:
        return self.linear.steady_state(indoor_c, outdoor_c)

    def prepare(self, disturbances: Tensors) -> Tensors:
        """The sun is misjudged along with the pump, and unknown gains come in as the sun does."""
        outdoor_c, factor = disturbances.outdoor_c, disturbances.heat_factor
        room = self.linear.settled[:, 0]
        felt_w_m2 = self.members.felt_sun_w_m2(disturbances.solar_w_m2.T).T * factor**2
        felt_w_m2 += disturbances.unknown_gains * room[:, HEAT] / room[:, SOLAR]
        drift = self.linear.drift(outdoor_c, felt_w_m2)
        drift += history.presence(disturbances.band_c[..., :1]) * self.from_presence
        heat = (self.members.heat_factor(outdoor_c.T).T * factor)[..., None] * self.members.heat
        return Signals(drift=drift, corner_heat=heat, outdoor_c=outdoor_c)

    def reset(self, disturbances: Tensors) -> Tensors:
        state = self.linear.reset(disturbances)
        shares = state.x.new_zeros(len(state.x), history.CORNERS)
        return state.replace(shares=shares, lags_before=state.x[:, -LAGS:])

    def observe(self, state: Tensors, now: Tensors) -> Tensors:
        return self.linear.observe(state, now)

    def step(self, state: Tensors, action: Tensors, now: Tensors) -> Tensors:
        applied, x = action["modulation"], state["x"]
        shares = _shares(applied, action.get("switches"), self.ramps)
        heat = (shares * now["corner_heat"]).sum(-1, keepdim=True)
        forced = torch.addcmul(now["drift"], self.linear.b[..., HEAT], heat)
        reached = self.linear.advance(x, forced)
        return Signals(x=reached, applied=applied, shares=shares, lags_before=x[:, -LAGS:])

    def measure(self, state: Tensors, now: Tensors) -> Tensors:
        """Only for a whole run, with its time axis."""
        effort = self.members.effort(now.outdoor_c.T, state.lags_before.transpose(0, 1)).T
        kwh = (state.shares * self.charged_kwh).sum(-1) * effort
        return Signals(
            indoor_c=state.x[..., 0], modulation=state.applied[..., 0], electricity_kwh=kwh
        )


def homes_of(members: HistoryNetwork, limits: PumpLimits, is_pulsed: bool) -> Homes:
    """The members as homes to train on. An action on which they disagree costs more."""
    homes = Homes.of(houses_of(members, limits))
    assert isinstance(homes.plant, LinearPlant)
    kwh_per_heat = (members.kwh[:, -1] / members.heat[:, -1]).mean()
    doubt_kwh = members.kwh.std(0) + kwh_per_heat * (members.heat / members.heat[:, -1:]).std(0)
    from_presence = torch.tensor(_matrices(members)[1][..., history.PRESENCE], dtype=torch.float32)
    # What a tripping compressor gives is erratic, and must not pass for cheap heat.
    unpaid_kwh = (members.heat * members.kwh[:, -1:] / members.heat[:, -1:] - members.kwh).relu()
    charged_kwh = members.kwh.relu() + _CAUTION * doubt_kwh + unpaid_kwh * _LACKS_FAN_OR_PUMP
    ramps = history.PULSED if is_pulsed else history.STEADY
    plant = LearnedPlant(homes.plant, members, from_presence, charged_kwh, ramps)
    return homes._replace(plant=plant)


def houses_of(members: HistoryNetwork, limits: PumpLimits) -> list[House]:
    """The nearest linear houses, for what only needs to be roughly right."""
    a, b = _matrices(members)
    b[..., history.PRESENCE] = b[..., history.OUTDOOR] * members.offset_k.numpy()[:, None]
    heat = members.heat[:, -1:] * members.heat_factor(_CURVE_C)
    usual = _usual_heat(members)[:, None, None].expand(-1, len(_CURVE_C), LAGS)
    electric_kw = members.kwh[:, -1:] * members.effort(_CURVE_C, usual) / STEP_H
    curves = torch.stack([heat, heat / electric_kw]).clamp(min=1e-3)
    points = torch.stack([_CURVE_C.expand_as(curves), curves], dim=-1).tolist()
    of_pump = limits.model_dump(include=set(PumpLimits.model_fields))
    room = np.eye(a.shape[1])[0].tolist()
    return [
        House(
            name="a member of the world model",
            dynamics=Dynamics(a=own_a, b=own_b, c=room),
            heat_pump=HeatPump(capacity_kw=capacity, cop=cop, **of_pump),
        )
        for own_a, own_b, capacity, cop in zip(a.tolist(), b.tolist(), *points, strict=True)
    ]


def prefers_pulses(members: HistoryNetwork) -> bool:
    """Whether the usual heat is clearly cheaper in bursts at full speed than at a steady pace."""
    heat, kwh = members.heat.mean(0), members.kwh.mean(0)
    shares = _shares(torch.linspace(0, 1, 101)[:, None], None, history.STEADY)
    usual = _usual_heat(members).mean()
    steady = int((shares @ heat - usual).abs().argmin())
    steady_kwh_per_heat = shares[steady] @ kwh / (shares[steady] @ heat)
    return bool(kwh[-1] / heat[-1] < (1 - _PULSES_SAVE_AT_LEAST) * steady_kwh_per_heat)


def _usual_heat(members: HistoryNetwork) -> Tensor:
    return (USUAL_LIFT_K / members.spread[:, history.HEAT].sum(-1)).clamp(0.02, 1)


def _shares(modulation: Tensor, switches: Tensor | None, ramps: Tensor) -> Tensor:
    others = constant_on(modulation.device, _FOLLOWING) if switches is None else switches
    return corner_shares(
        modulation[..., 0], straight_through(others.detach().round(), others), ramps
    )


def _matrices(members: HistoryNetwork) -> tuple[Floats, Floats]:
    """Each member's A and B, for a state of the room, the other modes, and the lags."""
    spread, exits = members.spread.double().numpy(), members.exits.double().numpy()
    # Each link of the chain after a step, from the lags before it and the step's heat.
    links = [np.eye(LAGS + 1)[-1]]
    for lag, kept in enumerate(history.LAGS_KEPT):
        links.append(kept * np.eye(LAGS + 1)[lag] + (1 - kept) * links[-1])
    order, taken = MODES + LAGS, spread * (1 - history.MODES_KEPT)
    step = np.zeros((len(spread), order, order + 4))
    step[:, :MODES, :MODES] = np.diag(history.MODES_KEPT)
    step[:, :MODES, order:] = taken.mT
    step[:, :MODES, MODES : order + 1] = taken[:, history.HEAT, :, None] * (exits @ links)[:, None]
    step[:, MODES:, MODES : order + 1] = links[1:]
    basis = np.eye(order)
    basis[0, :MODES] = 1
    return basis @ step[..., :order] @ np.linalg.inv(basis), basis @ step[..., order:]
