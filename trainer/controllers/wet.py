"""Controllers for wet homes: the pump left alone, a rule to be tuned, and an actor file."""

from typing import NamedTuple

import numpy as np

from heatpilot.shared.actor_file import ActorFile
from heatpilot.shared.arrays import Floats
from heatpilot.shared.levers import MOST_BOOST, LeverLimits, keep_in_band, limit_boost
from heatpilot.shared.spec import Signals
from heatpilot.shared.steps import HORIZON_SLOTS, STEPS_PER_HOUR
from heatpilot.shared.wet_spec import HEATING_KINDS, TANK_KINDS
from heatpilot.trainer.sim.wet.components import capacity_kw, curve_flow_c
from heatpilot.trainer.sim.wet.interface import Levers
from heatpilot.trainer.sim.wet.parameters import Parameters

_LOOK_AHEAD_SLOTS = 4 * STEPS_PER_HOUR
_PUMP_KW = 1.5
_TANK_TIMER_H = 3


class PumpAlone:
    def reset(self, batch: int) -> None:
        return None

    def act(self, obs: Signals[Floats], carry: None) -> tuple[Signals[Floats], None]:
        nothing = np.full_like(obs.indoor_c, np.nan)
        return Signals(heating=nothing, tank=nothing), None


class GuardedWetActor:
    """An actor file of format 2 behind the levers' guard, which a modulation does not have."""

    def __init__(self, file: ActorFile, home: Parameters, levers: Levers) -> None:
        self._file, self.reset = file, file.empty_memory
        self._limits = LeverLimits(*(both[:, 0] for both in levers.limits))
        self._home, self._kinds = home, levers.kind[:, 0]
        boosts = np.array([MOST_BOOST.get(kind, np.inf) for kind in HEATING_KINDS])
        self._most_boost = boosts[self._kinds.astype(int)]

    def act(self, obs: Signals[Floats], carry: Floats) -> tuple[Signals[Floats], Floats]:
        wanted, memory = self._file.act(obs, carry)
        is_flow = self._kinds == HEATING_KINDS.index("flow_temperature")
        own = np.where(is_flow, curve_flow_c(self._home, obs.outdoor_c[:, 0]), self._limits.neutral)
        band = obs.indoor_c, obs.lower_c, obs.upper_c
        gentle = limit_boost(wanted.heating, own + self._most_boost, obs.indoor_c, obs.lower_c)
        guarded = keep_in_band(self._limits._replace(neutral=own), gentle, *band)
        is_modulation = self._kinds == HEATING_KINDS.index("modulation")
        return wanted.replace(heating=np.where(is_modulation, wanted.heating, guarded)), memory


class RuleSettings(NamedTuple):
    """Each is (B,). Kelvins are those of the flow, over the pump's curve."""

    offset_k: Floats
    slope: Floats  # for each kelvin that it is colder than 3 degC outdoors
    room_gain: Floats  # for each kelvin that the room is under its aim
    aim_k: Floats  # over the band's lower end
    price_gain_k: Floats  # for a price that is lower than the day's by all of that
    pv_gain_k: Floats  # for PV that covers the whole pump
    tank_low_c: Floats
    tank_high_c: Floats  # in the timer's three hours, and while PV is spare
    tank_timer_h: Floats


RULE_RANGES = RuleSettings(
    *np.array(
        [(-3, 3), (-0.15, 0.15), (0, 10), (0, 1), (0, 30), (0, 8), (40, 52), (46, 58), (0, 15)]
    )
)


class RuleController:
    """What a keen owner would automate: feedback from the room, price and PV, and a tank timer.

    It decides hourly, from the readings and from `rule_forecasts`.
    """

    def __init__(self, settings: RuleSettings, home: Parameters, levers: Levers) -> None:
        self._settings, self._home, self._levers = settings, home, levers

    def reset(self, batch: int) -> Signals[Floats] | None:
        return None

    def act(
        self, obs: Signals[Floats], carry: Signals[Floats] | None
    ) -> tuple[Signals[Floats], Signals[Floats]]:
        if carry is not None and obs.hour_of_week[0] % 1:
            return carry, carry
        rule = self._settings
        spare = np.nan_to_num((obs.pv_w - 400) / 1000 / _PUMP_KW).clip(0, 1)
        shift_k = (
            rule.offset_k
            + rule.slope * (3 - obs.outdoor_now_c)
            + rule.room_gain * (obs.highest_lower_c + rule.aim_k - obs.indoor_c)
            - rule.price_gain_k * obs.price_excess
            + rule.pv_gain_k * spare
        )
        is_timed = (obs.hour_of_week - rule.tank_timer_h.round()) % 24 < _TANK_TIMER_H
        boosts = is_timed | ((spare >= 1) & (rule.pv_gain_k > 1))
        is_charge = self._levers.kind[:, 1] == TANK_KINDS.index("tank_charge")
        tank = np.where(is_charge, boosts, np.where(boosts, rule.tank_high_c, rule.tank_low_c))
        action = Signals(heating=self._lever_value(shift_k, obs.outdoor_now_c), tank=tank)
        return action, action

    def _lever_value(self, shift_k: Floats, outdoor_c: Floats) -> Floats:
        """What comes nearest to that shift of the flow, through each kind of lever."""
        home, limits = self._home, self._levers.limits
        needed_kw, _ = home.steady_heat(outdoor_c, 20.0)
        share = (needed_kw + home.loss_kw_per_k * shift_k) / capacity_kw(home, outdoor_c)
        by_kind = {
            "curve_shift": limits.neutral[:, 0] + shift_k / np.maximum(home.lever_flow_k, 0.1),
            "flow_temperature": curve_flow_c(home, outdoor_c) + shift_k,
            "modulation": share,
            "power_cap": share * limits.highest[:, 0],
            "sg_ready": shift_k / 4,
        }
        kinds = self._levers.kind[:, 0].astype(int)
        return np.asarray(np.choose(kinds, [by_kind[kind] for kind in HEATING_KINDS]))


def rule_forecasts(forecasts: Signals[Floats]) -> Signals[Floats]:
    """The little that the rule needs of an actor's forecasts, each (T + 1, B)."""
    is_known = np.arange(HORIZON_SLOTS) < forecasts.known_slots[..., :1]
    mean = (forecasts.price * is_known).sum(-1) / is_known.sum(-1)
    now = forecasts.price[..., :STEPS_PER_HOUR].mean(-1)
    return Signals(
        hour_of_week=forecasts.hour_of_week,
        outdoor_now_c=forecasts.outdoor_c[..., 0],
        highest_lower_c=forecasts.lower_c[..., :_LOOK_AHEAD_SLOTS].max(-1),
        price_excess=(now - mean) / np.maximum(np.abs(mean), 1e-9),
    )
