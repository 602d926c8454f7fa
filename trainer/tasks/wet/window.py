"""A window of wet episodes: its hourly steps, their reward, and what the critics see.

The reward's unit is the bill of a usual winter's hour in that home:

    r = -cost - p(cold debt) x kelvins under the band - q x kelvins over it
        - s(tap debt) x missing tap heat - w x starts

A debt is the recent days' miss as a share of what comfort allows. Its price rises with it, so the
actor learns to spend the allowance, and to keep a wider margin in a home where it has missed.
"""

import torch
from torch import Tensor
from torch.nn.functional import softplus

from heatpilot.shared.spec import Signals
from heatpilot.shared.steps import STEP_H, STEPS_PER_HOUR
from heatpilot.trainer.policy.wet.context import CONTEXT, ESTIMATES, context_of, hidden_state_of
from heatpilot.trainer.policy.wet.forecast import HOURS, means_over
from heatpilot.trainer.sim.rollout import instants
from heatpilot.trainer.sim.wet import components as parts
from heatpilot.trainer.sim.wet.comfort import MOST_COLD_KH_A_WEEK, MOST_MISSING_TAP_SHARE
from heatpilot.trainer.sim.wet.smooth import SmoothWetPlant
from heatpilot.trainer.sim.wet.tables import ROOM_C
from heatpilot.trainer.sim.wrappers import Tensors
from heatpilot.trainer.tasks.wet.episodes import Ahead

_BINS = means_over(0, 2, 4, 8, 13, 18, 24)
CRITIC_INPUTS = len(ESTIMATES) + 6 + CONTEXT + 5 + 6 * _BINS.shape[1] + 3

_USUAL_LIFT_K, _USUAL_COP = 15.0, 3.4
_COLD_PRICE, _HOT_PRICE, _FAR_PRICE = 0.8, 0.4, 0.8  # of a kelvin-hour; the last of its square
_TAP_PRICE = 3.0  # of a missing kWh, in kWh of electricity
_START_PRICE = 0.03
_SOFT_BAND_K = (0.05, 0.015)  # at the start of training, and at its end
_DEBT_RATE = 1 / 120  # each hour
_FIRST_DEBT, _MOST_DEBT = 0.6, 1.5
_MEANS = "flow_c", "hot_water", "heat_kw", "power_kw", "pv_kw", "base_kw"
_SUMS = "missing_tap_kwh", "starts"


class HourlyPlant:
    """Four steps of the smooth plant as one, as the actor decides hourly. It keeps the debts."""

    def __init__(self, plant: SmoothWetPlant) -> None:
        self.plant = plant

    def prepare(self, disturbances: Tensors) -> Tensors:
        return self.plant.prepare(disturbances)

    def reset(self, disturbances: Tensors) -> Tensors:
        state = self.plant.reset(disturbances.map(lambda series: series[0]))
        debt = torch.full_like(state.room_c, _FIRST_DEBT)
        rooms_c = state.room_c[:, None].repeat(1, STEPS_PER_HOUR)
        return state.replace(rooms_c=rooms_c, cost=0 * debt, cold_debt=debt, tap_debt=debt)

    def observe(self, state: Tensors, now: Tensors) -> Tensors:
        """With the `truths` that the observer is taught."""
        with torch.no_grad():
            truths = hidden_state_of(
                self.plant.home, state, now["day_mean_c"][0], now["lower_c"][0]
            )
        errors = Signals(sensor_errors=now["sensor_errors"][0])
        return self.plant.observe(state, errors).replace(truths=truths)

    def step(self, state: Tensors, action: Tensors, now: Tensors) -> Tensors:
        steps, costs = [state], []
        for quarter in instants(now):
            steps.append(reached := self.plant.step(steps[-1], action, quarter))
            costs.append(parts.step_cost(reached["power_kw"], reached["bought_kw"], quarter))
        over_hour = {name: torch.stack([s[name] for s in steps[1:]]) for name in (*_MEANS, *_SUMS)}
        rooms_c = torch.stack([step["room_c"] for step in steps[1:]])
        cold_k = (now["lower_c"] - rooms_c.detach()).relu().mean(0)
        taps_kwh = self.plant.home.taps_kwh_per_day.clamp(min=1) / HOURS
        missing_share = over_hour["missing_tap_kwh"].detach().sum(0) / taps_kwh
        return steps[-1].replace(
            **{name: over_hour[name].mean(0) for name in _MEANS},
            **{name: over_hour[name].sum(0) for name in _SUMS},
            rooms_c=rooms_c.T.contiguous(),
            cost=torch.stack(costs).sum(0),
            cold_debt=_owed(state["cold_debt"], cold_k * 7 * HOURS / MOST_COLD_KH_A_WEEK),
            tap_debt=_owed(state["tap_debt"], missing_share / MOST_MISSING_TAP_SHARE),
        )

    def measure(self, state: Tensors, now: Tensors) -> Tensors:
        rooms_c = state.rooms_c.mT
        kept = {name: state[name] for name in ("cost", "cold_debt", "tap_debt", *_SUMS)}
        return Signals(kept, cold_k=now.lower_c - rooms_c, hot_k=rooms_c - now.upper_c)


def _owed(debt: Tensor, miss: Tensor) -> Tensor:
    return (debt + _DEBT_RATE * (miss - debt)).clamp(max=_MOST_DEBT)


def _price_factor(debt: Tensor) -> Tensor:
    return 0.25 + 2 * debt.detach() ** 2


class WetWindow:
    def __init__(self, ahead: Ahead, told_context: Tensor | None) -> None:
        """`told_context` (B, CONTEXT) replaces, for each episode, what the actor holds."""
        self._home = home = ahead.home
        self.plant = HourlyPlant(SmoothWetPlant(home, ahead.levers))
        self.disturbances, truths = ahead.disturbances, ahead.truths
        self._day_mean_c, self._lower_c = truths.outdoor_c.mean(-1), truths.lower_c[..., 0]

        usual_heat_kw = _USUAL_LIFT_K * home.loss_kw_per_k + home.taps_kwh_per_day / HOURS
        # Scaled by the prices that came, cheap days would count for as much as dear ones.
        self._price_level: Tensor = (
            0.5 * truths.price.abs().mean((0, 2)) + 0.5 * truths.price.abs().mean()
        )
        self.usual_bill: Tensor = self._price_level * usual_heat_kw / _USUAL_COP
        spare_kw = (truths.pv_kw - truths.base_kw).relu()
        blended = truths.price.lerp(truths.export_price, torch.tanh(spare_kw / 1.5))
        self._worths = self._worths_of_heat(blended)

        # This does not depend on the actor. It keeps the critics' values small.
        needed_kw = home.steady_heat(self._day_mean_c, self._lower_c)[0]
        for_taps = self._worths[1] * home.taps_kwh_per_day / HOURS
        self._expected_cost: Tensor = (0.8 * self._worths[0] * needed_kw + for_taps)[:-1]

        instants, context = len(self._lower_c), context_of(home)
        ahead_by_bin = [
            4 * (blended / self._price_level[:, None] - 1),
            truths.solar_w_m2 * (home.aperture_m2 / usual_heat_kw / 500)[:, None],
            (truths.outdoor_c - 4) / 6,
            truths.lower_c - truths.lower_c[..., :1],
            (truths.upper_c - truths.lower_c - 3) / 2,
            truths.tap_kwh * (2 / home.tank_kwh_per_k)[:, None],
        ]
        kinds = ahead.levers.kind
        lever = [home.lever_follows_curve, kinds[:, 0] >= 3, *(kinds[:, 1] == k for k in range(3))]
        self._context = torch.cat([context, torch.stack(lever, dim=-1)], dim=-1)
        worths = torch.stack(self._worths, dim=-1) * usual_heat_kw[:, None] - 1
        features = [
            *(part @ _BINS for part in ahead_by_bin),
            3 * worths,
            self._lower_c[..., None] / 2 - 10,
        ]
        self.forecasts = ahead.forecasts.replace(
            forecast=torch.cat(features, dim=-1),
            true_context=context.expand(instants, -1, -1),
        )
        if told_context is not None:
            self.forecasts["context"] = told_context.expand(instants, -1, -1)
        # A quarter of a usual hour's heat, in each store.
        pulse_kwh, tank_kwh_per_k = STEP_H * usual_heat_kw, home.tank_kwh_per_k
        stores = {
            "room_c": 3 * home.room_kwh_per_k,
            "fabric_c": home.fabric_kwh_per_k,
            "emitter_c": home.emitter_kwh_per_k + home.water_kwh_per_k,
            "top_c": 3 * tank_kwh_per_k * home.tank_top_share,
            "bottom_c": 3 * tank_kwh_per_k * (1 - home.tank_top_share),
        }
        each = torch.eye(len(stores))[..., None] * pulse_kwh
        self.pulses = Signals(
            {name: each[:, k] / size for k, (name, size) in enumerate(stores.items())}
        )
        self.pulses["water_c"] = self.pulses["emitter_c"]

    def _worths_of_heat(self, blended_price: Tensor) -> tuple[Tensor, Tensor]:
        """(T + 1, B) for a kWh in the house and in the tank: what it would cost in the next day."""
        home, day_mean_c = self._home, self._day_mean_c
        source_c, flow_c = parts.source_c(home, day_mean_c), home.needed_flow_c(day_mean_c)
        price = blended_price.mean(-1) / self.usual_bill
        is_needed = ((ROOM_C - 3 - day_mean_c) / 5).clamp(0, 1)
        house = is_needed * price / parts.cop(home, flow_c + 0.3 * (flow_c - ROOM_C), source_c)
        return house, price / parts.cop(home, 0 * flow_c + 50, source_c)

    def reward(self, outcomes: Tensors, progress: float) -> Tensor:
        first_k, last_k = _SOFT_BAND_K
        soft_k = first_k * (last_k / first_k) ** progress
        cold_k, hot_k = (soft_k * softplus(outcomes[n] / soft_k) for n in ("cold_k", "hot_k"))
        far = (cold_k.clamp(max=1) * cold_k).mean(1)
        missing_kwh = outcomes.missing_tap_kwh * self._price_level
        return self._expected_cost - (
            (outcomes.cost + _TAP_PRICE * _price_factor(outcomes.tap_debt) * missing_kwh)
            / self.usual_bill
            + _COLD_PRICE * _price_factor(outcomes.cold_debt) * cold_k.mean(1)
            + _HOT_PRICE * hot_k.log1p().mean(1)
            + _FAR_PRICE * far
            + _START_PRICE * outcomes.starts
        )

    def potential(self, state: Tensors, at: slice) -> Tensor:
        house_kwh, tank_kwh = parts.stored_heat_kwh(self._home, state)
        mass_kwh_per_k = self._home.room_kwh_per_k + self._home.fabric_kwh_per_k
        house_kwh = house_kwh - mass_kwh_per_k * (self._lower_c[0] - ROOM_C)
        worth: Tensor = self._worths[0][at] * house_kwh + self._worths[1][at] * tank_kwh
        return worth

    def privileged_obs(self, state: Tensors, at: slice) -> Tensor:
        hidden = hidden_state_of(self._home, state, self._day_mean_c[at], self._lower_c[at])
        above_k, home = state.room_c - self._lower_c[at], self._home
        more = [
            above_k,
            torch.tanh(3 * above_k),
            state.fabric_c - self._lower_c[at],
            home.has_tank * torch.tanh((state.top_c - 42) / 3),
            state.cold_debt.detach(),
            state.tap_debt.detach(),
        ]
        context = self._context.expand(len(hidden), -1, -1)
        # The step's own heat is a reading, and no store: its slope is never fitted.
        hidden = torch.cat([hidden[..., :1], hidden[..., 1:2].detach(), hidden[..., 2:]], dim=-1)
        return torch.cat([hidden, torch.stack(more, dim=-1), context], dim=-1)
