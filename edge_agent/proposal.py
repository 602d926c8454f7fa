"""Asks the actor: builds its inputs, for either format, and checks what it answers."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from heatpilot.edge_agent import lever
from heatpilot.edge_agent.inputs.readings import Readings
from heatpilot.edge_agent.outdoors import Weather
from heatpilot.edge_agent.owner import BandAhead
from heatpilot.edge_agent.setup import Setup
from heatpilot.edge_agent.state import State, Step
from heatpilot.shared.actor_file import ActorFile
from heatpilot.shared.arrays import Floats
from heatpilot.shared.levers import Lever, LeverLimits, LeverState
from heatpilot.shared.spec import Signals
from heatpilot.shared.steps import HORIZON_SLOTS
from heatpilot.shared.wet_spec import HEATING_KINDS, NO_TANK_LEVER, TANK_KINDS, lever_reading


class Wishes(NamedTuple):
    """What the actor proposes. Only one of format 2 has wishes in the levers' own units."""

    modulations: Sequence[float] = ()  # none without an actor, and NaN if it failed
    memory: tuple[float, ...] = ()
    heating: float | None = None
    tank: float | None = None


def ask(
    setup: Setup,
    state: State,
    before: Step,
    seen: Readings,
    band: BandAhead,
    weather: Weather,
    *,
    indoor_c: float,
    applied: float,
) -> Wishes:
    """If the actor fails, its wish is NaN and its memory starts afresh."""
    actor = setup.actor
    assert actor is not None
    forecasts = (seen.price, (weather.outdoor_c, *weather.ahead_c[1:]), seen.solar_w_m2)
    obs: Signals[Floats] = Signals(
        zip(("price", "outdoor_c", "solar_w_m2"), map(_slots, forecasts), strict=True),
        indoor_c=np.array([indoor_c]),
        applied=np.array([(applied, *before.applied[1:], 0.0, 0.0)[: actor.actuators]]),
        lower_c=band.lower_c[None],
        upper_c=band.upper_c[None],
        known_slots=np.array([[len(forecast) for forecast in forecasts]], dtype=np.float32),
        hour_of_week=np.array([band.hour_of_week]),
    )
    if setup.drives_levers:
        obs.update(_wet_inputs(setup, state, before, seen, applied))
    return _answer(actor, obs, before.memory)


def _slots(forecast: Sequence[float], unknown: float = 0.0) -> Floats:
    """The actor fills the slots past the known ones itself, as it did in training."""
    slots = np.full((1, HORIZON_SLOTS), unknown, dtype=np.float32)
    slots[0, : len(forecast)] = forecast
    return slots


def _wet_inputs(
    setup: Setup, state: State, before: Step, seen: Readings, applied: float
) -> dict[str, Floats]:
    output, tank = setup.output, setup.hot_water
    if output.kind == "modulation":
        is_alone = state.owner.mode == "shadow"
        heating = Lever().limits(), LeverState(math.nan if is_alone else before.modulation, 0, 0)
    else:
        heating = lever.as_held(output, state.device)
        if output.kind == "flow_temperature" and state.device.written is None:
            heating = heating[0], heating[1]._replace(value=math.nan)
    hot_water = NO_TANK_LEVER.limits(), LeverState(0, 0, 0)
    if tank:
        keeps_hot = tank.needs_hygiene(before.hygiene.steps_since_hot)
        hot_water = lever.as_held(tank, state.tank, not_below_own=keeps_hot)
    return {name: np.array([value]) for name, value in seen.measured.items()} | {
        "export_price": _slots(seen.export_price),
        "pv_forecast_w": _slots(seen.pv_ahead_w, math.nan),
        "heating_lever": _lever_input(HEATING_KINDS.index(output.kind), *heating),
        "tank_lever": _lever_input(TANK_KINDS.index(tank.kind) if tank else 0, *hot_water),
    }


def _lever_input(kind: int, limits: LeverLimits, state: LeverState) -> Floats:
    return np.asarray(lever_reading(kind, limits, state))[None]


def _answer(actor: ActorFile, obs: Signals[Floats], memory: tuple[float, ...]) -> Wishes:
    past: Floats = np.array([memory]) if len(memory) == actor.memory_size else actor.empty_memory()
    try:
        outputs, remembered = actor.act(obs, past)
        modulations, next_memory = outputs.modulation[0].tolist(), remembered[0].tolist()
        levers = [float(outputs[name][0]) for name in ("heating", "tank") if name in outputs]
        is_finite = math.isfinite(sum(modulations) + sum(next_memory) + sum(levers))
        if is_finite and len(modulations) == actor.actuators:
            shares = [min(max(share, 0.0), 1.0) for share in modulations]
            return Wishes(shares, tuple(next_memory), *levers)
    except Exception:  # onnxruntime's errors share no narrower base
        pass
    return Wishes([math.nan])
