"""EMHASS in closed loop on a wet home, through a curve shift and the tank's setpoint.

It plans 24 hours in hourly steps, every third hour. The house is one store with sun and internal
gains, fed by bands of the pump's output, each priced at its marginal COP. It is given more than an
owner could: the true figures, the true stored heat, and the household's true mean habits.
"""

import json
import subprocess
from pathlib import Path
from typing import NamedTuple

import numpy as np

from heatpilot.shared.spec import Signals
from heatpilot.shared.steps import STEPS_PER_HOUR
from heatpilot.trainer.evaluation.wet.runs import WARM_UP_STEPS, WetBench, WetScores
from heatpilot.trainer.sim.conditions import Trajectory
from heatpilot.trainer.sim.rollout import Simulation, rollout
from heatpilot.trainer.sim.wet import components as parts
from heatpilot.trainer.sim.wet.by_minute import MinuteWetPlant
from heatpilot.trainer.sim.wet.parameters import Parameters
from heatpilot.trainer.sim.wet.tables import ROOM_C

HOURS, REPLAN_H = 24, 3
_BAND_EDGES = np.array([0, 0.2, 0.35, 0.5, 0.7, 1.0])  # of the pump's capacity


class Tuning(NamedTuple):
    margin_k: float = 0.12  # of the plan, over the band's lower end
    headroom_k: float = 2.0  # the most that it plans to warm the house by
    least_tank_c: float = 37.0
    room_gain: float = 6.0  # kelvins of flow for each that the room is too near the band's end

    def after(self, cold_kh_per_week: float, missing_tap_percent: float) -> "Tuning":
        """The next try. A tenth of a kelvin about doubles or halves the kelvin-hours."""
        margin_k = np.clip(0.11 * np.log((cold_kh_per_week + 0.05) / 1.2), -0.15, 0.25)
        tank_k = np.clip(2 * np.log((missing_tap_percent + 0.03) / 0.3), -3, 3)
        return self._replace(
            margin_k=round(self.margin_k + float(margin_k), 2),
            least_tank_c=round(self.least_tank_c + float(tank_k), 1),
        )


class _Transparent(MinuteWetPlant):
    def observe(self, state, now):
        return super().observe(state, now).replace(state=state)


def run_emhass(bench: WetBench, tunings: list[Tuning], python: Path) -> WetScores:
    """`tunings` has one for each home."""
    server = [python, Path(__file__).with_name("wet_emhass_server.py")]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(server, **pipes) as planner:
        plant = _Transparent(bench.batch.home, bench.batch.levers)
        simulation = Simulation(plant, bench.disturbances, bench.forecasts)
        rollout(simulation, _Emhass(bench, tunings, planner), 0)
    whole = Trajectory.of(simulation.outcomes(), bench.batch.conditions)
    return WetScores.of(whole.map(lambda series: series[:, WARM_UP_STEPS:]), bench.stretches)


class _Emhass:
    def __init__(self, bench: WetBench, tunings: list[Tuning], planner: subprocess.Popen) -> None:
        self._home, self._planner = bench.batch.home, planner
        self._limits, self._conditions = bench.batch.levers.limits, bench.batch.conditions
        self._tuning = Tuning(*np.repeat(tunings, bench.stretches, axis=0).T)
        self._heat_kw, self._tank_c, self._tank_kw = np.zeros((3, len(self._home.gains_kw), HOURS))
        hour = self._conditions.hour_of_week.astype(int) % HOURS
        self._habits = {
            name: np.stack(
                [np.nanmean(np.where(hour == h, series, np.nan), 1) for h in range(HOURS)], 1
            )
            for name in ("tap_kwh", "base_kw", "gains_kw", "price")
            for series in [self._conditions[name]]
        }

    def act(self, obs, step):
        if step % (REPLAN_H * STEPS_PER_HOUR) == 0:
            for row in range(len(self._heat_kw)):
                self._plan(obs, row, step)
        if step % STEPS_PER_HOUR == 0:
            self._action = self._levers(obs, step // STEPS_PER_HOUR % REPLAN_H)
        return self._action, step + 1

    def _levers(self, obs, hour: int) -> Signals:
        """The shift at which the emitters take the planned heat, and a setpoint to match."""
        home, state, tuning = self._home, obs.state, self._tuning
        heat_kw, excess_k = self._heat_kw[:, hour], state.emitter_c - state.room_c
        kw_per_k = parts.emitter_kw_per_k(home, excess_k)
        # The emitters' temperature in the middle of the hour.
        store_kw_per_k = 2 * (home.emitter_kwh_per_k + home.water_kwh_per_k)
        emitter_c = state.emitter_c + (heat_kw - kw_per_k * excess_k) / (store_kw_per_k + kw_per_k)
        flow_c = emitter_c + heat_kw * (home.flow_k_per_kw + 1 / home.water_to_emitter_kw_per_k)
        too_near_k = (obs.lower_c[:, 0] + tuning.margin_k / 2 - obs.indoor_c).clip(min=0)
        shift = (
            flow_c - parts.curve_flow_c(home, obs.outdoor_c[:, 0]) + tuning.room_gain * too_near_k
        )
        starts_c = obs.tank_c + home.tank_hysteresis_k + 1
        charges = self._tank_kw[:, hour] > 0.1
        tank = np.where(
            charges, np.maximum(self._tank_c[:, hour + 1], starts_c), tuning.least_tank_c + 2
        )
        return Signals(heating=shift, tank=tank)

    def _plan(self, obs, row: int, step: int) -> None:
        home = self._home.map(lambda values: float(values[row]))
        tuning, state = (
            Tuning(*(values[row] for values in self._tuning)),
            obs.state.map(lambda x: x[row]),
        )
        hours = (int(obs.hour_of_week[row]) + np.arange(HOURS)) % HOURS
        usual = {name: habit[row, hours] for name, habit in self._habits.items()}
        ahead = {
            name: obs[name][row].reshape(HOURS, -1).mean(1).astype(float)
            for name in ("outdoor_c", "solar_w_m2", "price", "export_price", "lower_c")
        }
        is_known = np.arange(HOURS) < obs.known_slots[row, 0] // STEPS_PER_HOUR
        shift = (ahead["price"] - usual["price"])[is_known].mean()
        # The true PV, with the error of the sun's forecast.
        span = slice(step, step + HOURS * STEPS_PER_HOUR)
        true_pv, true_sun = (
            self._conditions[n][row, span].reshape(HOURS, -1).mean(1)
            for n in ("pv_kw", "solar_w_m2")
        )
        series = {
            "unit_load_cost": np.where(is_known, ahead["price"], usual["price"] + shift),
            "unit_prod_price": np.where(is_known, ahead["export_price"], ahead["export_price"][0]),
            "outdoor_temperature_forecast": ahead["outdoor_c"],
            "pv_w": 1000 * true_pv * ahead["solar_w_m2"] / true_sun.clip(min=1),
            "base_w": 1000 * usual["base_kw"],
        }
        outdoor_c = float(ahead["outdoor_c"].mean())
        sources, cops = _sources(home, outdoor_c)
        gains_kw = usual["gains_kw"] + home.aperture_m2 * ahead["solar_w_m2"] / 1000
        mass_kwh_per_k, start_c = _one_node(home, state, outdoor_c)
        tank_c = float(state.bottom_c + home.tank_top_share * (state.top_c - state.bottom_c))
        lower_c = ahead["lower_c"] + tuning.margin_k
        topology = {
            "sources": sources,
            "storage": [
                {
                    "id": "house",
                    "thermal_mass": mass_kwh_per_k,
                    "loss_coefficient": home.loss_kw_per_k,
                    "start_temperature": start_c,
                    "min_temperatures": lower_c.tolist(),
                    "max_temperatures": np.maximum(
                        lower_c + tuning.headroom_k, start_c + 0.1
                    ).tolist(),
                },
                {
                    "id": "tank",
                    "thermal_mass": home.tank_kwh_per_k,
                    "thermal_loss": home.tank_loss_kw_per_k * 25,
                    "start_temperature": tank_c,
                    "min_temperatures": [float(tuning.least_tank_c)] * HOURS,
                    "max_temperatures": [max(float(self._limits.highest[row, 1]), tank_c)] * HOURS,
                },
            ],
            "consumers": [
                {
                    "id": "gains",
                    "type": "profile",
                    "target": "house",
                    "profile": (-gains_kw).tolist(),
                },
                {
                    "id": "taps",
                    "type": "profile",
                    "target": "tank",
                    "profile": (STEPS_PER_HOUR * usual["tap_kwh"]).tolist(),
                },
            ],
            "flows": [
                {"from": s["id"], "to": "tank" if s["id"] == "water" else "house"} for s in sources
            ],
        }
        request = {
            "series": {name: values.tolist() for name, values in series.items()},
            "topology": topology,
        }
        print(json.dumps(request), file=self._planner.stdin, flush=True)
        plan = json.loads(self._planner.stdout.readline())
        if "P_deferrable0" not in plan:  # infeasible: hold the room, as a curve would
            self._heat_kw[row], self._tank_kw[row] = (
                home.steady_heat(ahead["outdoor_c"], lower_c)[0],
                0,
            )
            return
        *bands_kw, tank_kw = (
            np.array(plan[f"P_deferrable{k}"]) / 1000 for k in range(len(sources))
        )
        self._heat_kw[row] = sum(
            kw * cop(ahead["outdoor_c"]) for kw, cop in zip(bands_kw, cops, strict=False)
        )
        self._tank_kw[row], self._tank_c[row] = (
            tank_kw,
            plan[f"predicted_temp_heater{len(bands_kw)}"],
        )


def _one_node(home: Parameters, state: Signals, outdoor_c: float) -> tuple[float, float]:
    """The house's whole mass, and the room temperature at which it would rest with its heat."""
    at_rest = Signals(lower_c=np.array([ROOM_C - 0.5]), day_mean_c=np.array([outdoor_c]))
    rest_kwh = parts.stored_heat_kwh(home, parts.steady_state(home, at_rest))[0]
    mass = (
        home.room_kwh_per_k + home.fabric_kwh_per_k + home.emitter_kwh_per_k + home.water_kwh_per_k
    )
    return mass, float(ROOM_C + (parts.stored_heat_kwh(home, state)[0] - rest_kwh) / mass)


def _sources(home: Parameters, outdoor_c: float) -> tuple[list[dict], list]:
    """The bands and then the tank's source, and each one's COP by outdoor temperature in EMHASS."""
    edges_kw = _BAND_EDGES * parts.capacity_kw(home, np.array(outdoor_c))
    # A floor's screed warms only part of the way within a boost of some hours.
    usual_kw, usual_c = home.steady_heat(np.array(outdoor_c), ROOM_C)
    settled_c = ROOM_C + (edges_kw / home.emitter_size) ** (1 / home.emitter_exponent)
    lag_h = (home.emitter_kwh_per_k + home.water_kwh_per_k) * (usual_c - ROOM_C) / usual_kw
    emitter_c = usual_c + (settled_c - usual_c) * 6 / (6 + lag_h)
    flow_c = emitter_c + edges_kw * (home.flow_k_per_kw + 1 / home.water_to_emitter_kw_per_k)
    power_kw = edges_kw / parts.cop(home, flow_c, np.array(outdoor_c))
    water_c = np.array(43 + home.tank_approach_k)
    water_cop = parts.cop(home, water_c, np.array(outdoor_c))
    names = [*(f"band{k}" for k in range(len(flow_c) - 1)), "water"]
    supplies_c = np.maximum([*flow_c[1:], water_c], outdoor_c + 15) + 3
    marginal = [*np.diff(edges_kw) / np.diff(power_kw), water_cop]
    nominal_kw = [*np.diff(power_kw), home.tank_power_share * edges_kw[-1] / water_cop]
    sources, cops = [], []
    for name, supply_c, cop, kw in zip(names, supplies_c, marginal, nominal_kw, strict=True):
        share = float(cop * (supply_c - outdoor_c) / (supply_c + 273.15))
        sources.append(
            {
                "id": name,
                "type": "heatpump",
                "nominal_power": 1000 * float(kw),
                "treat_as_semi_cont": False,
                "supply_temperature": float(supply_c),
                "carnot_efficiency": share,
            }
        )
        cops.append(
            lambda c, s=supply_c, e=share: (e * (s + 273.15) / (s - c).clip(min=1)).clip(1, 8)
        )
    return sources, cops
