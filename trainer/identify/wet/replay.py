"""Replays a log through the smooth plant, for many homes at once, and says how far each is off."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from heatpilot.shared.arrays import Bools, Floats
from heatpilot.shared.spec import Signals
from heatpilot.shared.steps import STEP_H, STEPS_PER_HOUR
from heatpilot.trainer.identify.wet.equipment import tank_rises_k
from heatpilot.trainer.identify.wet.record import SETTLING_STEPS, Record
from heatpilot.trainer.sim.rollout import instants
from heatpilot.trainer.sim.wet import components as parts
from heatpilot.trainer.sim.wet.interface import Levers
from heatpilot.trainer.sim.wet.parameters import Parameters
from heatpilot.trainer.sim.wet.smooth import SmoothWetPlant
from heatpilot.trainer.sim.wet.tables import ROOM_C, WetSystem

# The model's room is drawn to the readings at this pace, so its miss is that of such a forecast.
FORECAST_STEPS = 6 * STEPS_PER_HOUR
_LONGEST_GAP_STEPS = 2 * STEPS_PER_HOUR
# Misses are averaged over these, as no model foresees when a pump cycles.
_ROOM_BLOCK_STEPS, _METER_BLOCK_STEPS = STEPS_PER_HOUR, 4 * STEPS_PER_HOUR
_UNUSED = ("draught", "pv_kw", "base_kw", "tap_kwh", "least_tank_c", "ripple")
_KEPT = ("flow_c", "heat_kw", "power_kw")


class Replay:
    """The plant heats only the house. The tank's heat is added where the log shows a charge."""

    def __init__(self, record: Record, wet: WetSystem) -> None:
        self._record, self._wet, at = record, wet, record.stretches
        room_c = np.where(record.is_usable, record.reading("indoor_c"), np.nan)[at]
        self._pull = _pull(np.isfinite(room_c))
        self._room_c = np.nan_to_num(room_c, nan=ROOM_C)
        self._first_room_c = self._room_c[np.isfinite(room_c).argmax(0), np.arange(at.shape[1])]
        self._is_scored = np.isclose(self._pull, 1 / FORECAST_STEPS) & (at > 0)

        rises_k, sensors = tank_rises_k(record), record.sensors
        charges = record.reading("hot_water") if "hot_water" in sensors else rises_k
        is_seen = np.nansum(charges[record.scored]) > 0
        charges = charges / np.nanmean(charges[record.scored]) if is_seen else np.nan * charges
        self._charges = np.nan_to_num(charges, nan=1.0)[at]
        self._heats_water = (charges > 0)[at]
        has_rises = np.nansum(rises_k[record.scored]) > 0
        self._rise_k_per_h = np.nanmean(rises_k[record.scored]) / STEP_H if has_rises else None

    def misses(self, homes: Sequence[Parameters]) -> dict[str, Floats]:
        """For each sensor, (homes, stretches, blocks): model less reading, or NaN."""
        record, at, home = self._record, self._record.stretches, Parameters.stack(homes)
        run = self._run(home)
        outdoor_c = record.outside.outdoor_c[0, at, None]
        tank_kw = home.taps_kwh_per_day / 24 + home.tank_loss_kw_per_k * (home.tank_setpoint_c - 25)
        tank_kw = home.has_tank * tank_kw
        charge_kw = self._charges[..., None] * tank_kw
        tank_cop = parts.cop(home, home.tank_setpoint_c, parts.source_c(home, outdoor_c))
        modelled = {
            "flow_c": run.flow_c + home.flow_sensor_error_k,
            "heat_w": 1000 * (run.heat_kw + charge_kw),
            "power_w": 1000 * (run.power_kw + charge_kw / tank_cop),
        }
        misses = {"indoor_c": _block_means(run.miss_k, self._is_scored, _ROOM_BLOCK_STEPS)}
        for name in sorted(modelled.keys() & record.sensors):
            read = record.reading(name)[at]
            is_scored = self._is_scored & np.isfinite(read)
            if name == "flow_c":
                is_scored &= ~self._heats_water
            misses[name] = _block_means(
                modelled[name] - read[..., None], is_scored, _METER_BLOCK_STEPS
            )
        if self._rise_k_per_h:
            balance = np.log(tank_kw / (home.tank_kwh_per_k * self._rise_k_per_h))
            misses["tank_c"] = balance[:, None, None]
        return misses

    @torch.inference_mode()
    def _run(self, homes: Parameters) -> Signals[Floats]:
        """Each is (steps, stretches, homes)."""
        at, outside, count = self._record.stretches, self._record.outside, len(homes.has_tank)
        stretches = at.shape[1]

        def for_each_home(values: Floats) -> Tensor:
            return torch.tensor(values.repeat(count, axis=-1), dtype=torch.float32)

        home = homes._replace(has_tank=0 * homes.has_tank)
        home = home.map(lambda values: torch.from_numpy(np.tile(values, stretches)))
        plant = SmoothWetPlant(home, _free_levers(self._wet, count * stretches))
        outdoor_c = for_each_home(outside.outdoor_c[0, at])
        damped_c, rate = [outdoor_c[0]], -torch.expm1(-STEP_H / home.outdoor_damping_h)
        for now_c in outdoor_c[1:]:
            damped_c.append(damped_c[-1].lerp(now_c, rate))
        zeros = 0 * outdoor_c
        series = Signals(
            dict.fromkeys(_UNUSED, zeros),
            outdoor_c=outdoor_c,
            damped_outdoor_c=torch.stack(damped_c),
            day_mean_c=zeros + outdoor_c[:SETTLING_STEPS].mean(0),
            solar_w_m2=for_each_home(outside.solar_w_m2[0, at]),
            gains_kw=zeros + home.gains_kw,
            lower_c=zeros + for_each_home(self._first_room_c - 0.5),
            is_overridden=torch.zeros(*zeros.shape, 2),
            heating=for_each_home(self._record.heating[at]),
            tank=zeros + torch.nan,
            read_c=for_each_home(self._room_c),
            pull=for_each_home(self._pull),
        )
        series = plant.prepare(series)
        state, steps = plant.reset(series), []
        for now in instants(series):
            miss_k = state.room_c - now.read_c
            pull_k = now.pull * miss_k
            state = state.replace(room_c=state.room_c - pull_k, fabric_c=state.fabric_c - pull_k)
            state = plant.step(state, now, now)
            steps.append(torch.stack([miss_k, *(state[name] for name in _KEPT)]))
        run = torch.stack(steps, dim=1).double().numpy().reshape(-1, len(at), stretches, count)
        return Signals(zip(("miss_k", *_KEPT), run, strict=True))


def _free_levers(wet: WetSystem, rows: int) -> Levers:
    """The log has what the pump was really set to, so nothing is limited again."""
    levers = Levers.of([wet]).map(lambda values: torch.from_numpy(values).expand(rows, -1))
    limits, zeros = levers.limits, 0 * levers.limits.step
    return levers._replace(
        limits=limits._replace(
            lowest=limits.lowest - 20,
            highest=limits.highest + 20,
            step=zeros,
            max_drop=zeros + 1e6,
            burst_writes=zeros + 1e9,
            pauses=zeros,
        )
    )


def _pull(is_read: Bools) -> Floats:
    """The share of its miss by which the model is corrected. After a gap, at first all of it."""
    pull, readings, unread = np.zeros(is_read.shape), 0 * is_read[0], 0 * is_read[0]
    for step, read in enumerate(is_read):
        unread = np.where(read, 0, unread + 1)
        readings = np.where(unread > _LONGEST_GAP_STEPS, 0, readings + read)
        pull[step] = read / readings.clip(1, FORECAST_STEPS)
    return pull


def _block_means(misses: Floats, is_scored: Bools, steps: int) -> Floats:
    """From (steps, stretches, homes), after the day to settle in. NaN where most are not scored."""
    is_scored = is_scored[SETTLING_STEPS:, :, None]
    sums, counts = (
        values.reshape(-1, steps, *values.shape[1:]).sum(1)
        for values in (np.where(is_scored, misses[SETTLING_STEPS:], 0), is_scored)
    )
    return np.asarray((sums / np.where(counts > steps / 2, counts, np.nan)).T)
