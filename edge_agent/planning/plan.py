"""The next 24 hours: the agent's own step, played against the model of the home."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

import numpy as np

from heatpilot.edge_agent import lever, owner
from heatpilot.edge_agent.clock import Now
from heatpilot.edge_agent.inputs.readings import Readings
from heatpilot.edge_agent.planning import house, tank
from heatpilot.edge_agent.planning.home import Home, Moment
from heatpilot.edge_agent.planning.house import Ambient
from heatpilot.edge_agent.planning.ledger import Load, Rates
from heatpilot.edge_agent.setup import Setup
from heatpilot.edge_agent.state import State
from heatpilot.edge_agent.step import act
from heatpilot.shared.arrays import Floats
from heatpilot.shared.steps import HORIZON_SLOTS, STEP_H, STEP_S, STEPS_PER_HOUR

_DIM_W_M2 = 20.0
# An actor of format 2 decides hourly. One of format 1 is asked at each step only for so long.
_FINE_SLOTS = 6 * STEPS_PER_HOUR
_REASON_SLOTS = 12 * STEPS_PER_HOUR
_MORE_HEAT, _LESS_HEAT, _NOTABLE_PRICE_SHARE = 1.2, 0.7, 0.08


class Slot(NamedTuple):
    """Temperatures are those at its end."""

    start: datetime
    price: float | None
    price_is_known: bool
    heat_kw: float  # to the house
    power_kw: float
    spare_kw: float
    cost: float | None
    indoor_c: float
    tank_c: float | None
    levers: dict[str, float | None]


class _Outlook(NamedTuple):
    """For each slot. Where a forecast ends, the recent days stand in."""

    hour: list[float]
    outdoor_c: list[float]
    solar_w_m2: list[float]
    price: list[float]
    export_price: list[float]
    pv_kw: list[float]
    spare_kw: list[float]
    tank_fall_k: list[float]


def plan(home: Home, present: Moment, now: Now) -> list[Slot]:
    setup, state, seen, _ = present
    zone, outlook = ZoneInfo(setup.timezone), _outlook(home, present)
    figures, building, water = home.estimate.figures, home.estimate.house, home.tank
    fine_slots = 0 if setup.drives_levers else _FINE_SLOTS
    slots: list[Slot] = []
    readings: list[dict[str, float]] = []
    decided_at = 0
    for index, hour in enumerate(outlook.hour):
        start_s = (now.slot + index) * STEP_S
        if index and (index < fine_slots or hour % 1 == 0):
            later = _as_seen_later(present, outlook, index, float(building.room_c), readings)
            state = _after(state, index - decided_at)
            state = act(setup, state, later, now._replace(epoch_s=start_s + now.lag_s))[2]
            readings, decided_at = [], index
        if decided_at == index:
            drive, levers = house.drive_of(setup, state), _levers(setup, state)
            setting = tank.thermostat(setup, state, home.charges)

        around = Ambient(outlook.outdoor_c[index], outlook.solar_w_m2[index], hour)
        share = tank_kw = 0.0
        if water:
            water, share = tank.advance(water, home.charges, setting, outlook.tank_fall_k[index])
            mean_c = water.sensor_c - share * home.charges.k_per_step / 2
            tank_kw = home.charges.heat_kw / tank.charging_cop(figures, mean_c, around.outdoor_c)
        building, output = house.advance(figures, building, around, drive, 1 - share)
        load = Load(float(output.power_kw), tank_kw, share)
        heat_kw, power_kw = (1 - share) * float(output.heat_kw), load.mean_kw
        spare_kw = outlook.spare_kw[index]
        readings.append(
            {
                "flow_c": float(output.flow_c + figures.flow_sensor_error_k),
                "tank_c": water.sensor_c if water else 0.0,
                "power_w": 1000 * power_kw,
                "heat_w": 1000 * (heat_kw + share * home.charges.heat_kw),
                "pv_w": 1000 * outlook.pv_kw[index],
                "grid_w": 1000 * (power_kw - spare_kw),
                "hot_water": share,
            }
        )
        rates = Rates(spare_kw, outlook.price[index], outlook.export_price[index])
        slots.append(
            Slot(
                start=datetime.fromtimestamp(start_s, zone),
                price=rates.price if seen.price else None,
                price_is_known=index < len(seen.price),
                heat_kw=heat_kw,
                power_kw=power_kw,
                spare_kw=spare_kw,
                cost=load.cost(rates) if seen.price else None,
                indoor_c=float(building.room_c),
                tank_c=water.sensor_c if water else None,
                levers=levers,
            )
        )
    return slots


def rows(slots: Sequence[Slot], *, knows_power: bool) -> list[dict[str, Any]]:
    """The payload of `plan`."""
    return [
        {
            "start": slot.start.isoformat(),
            "price": _rounded(slot.price, 4),
            **({} if slot.price_is_known or slot.price is None else {"guessed": True}),
            "power_w": round(1000 * max(slot.power_kw, 0)) if knows_power else None,
            "cost": _rounded(slot.cost, 3) if knows_power else None,
            **slot.levers,
            "indoor_c": round(slot.indoor_c, 2),
            **({} if slot.tank_c is None else {"water_c": round(slot.tank_c, 1)}),
        }
        for slot in slots
    ]


def reason(slots: Sequence[Slot]) -> str | None:
    """What the plan does in the first of these slots, and what it does that for, if it shows."""
    ahead = [slot for slot in slots[:_REASON_SLOTS] if slot.price_is_known]
    usual_kw = sum(slot.heat_kw for slot in slots) / max(len(slots), 1)
    if len(ahead) <= STEPS_PER_HOUR or usual_kw < 0.2:
        return None
    first, prices = ahead[0], [slot.price or 0.0 for slot in ahead]
    heat_kw = sum(slot.heat_kw for slot in ahead[:2]) / 2
    notable = _NOTABLE_PRICE_SHARE * abs(prices[0])
    if heat_kw > _MORE_HEAT * usual_kw:
        if first.spare_kw > first.power_kw / 2:
            return "Warming the house now, on spare solar power"
        for slot, price in zip(ahead, prices, strict=True):
            if price > prices[0] + notable and slot.heat_kw < usual_kw:
                return (
                    f"Warming the house now, at {prices[0]:.3g} a kWh, as power costs {price:.3g} "
                    f"at {slot.start:%H:%M}"
                )
    elif heat_kw < _LESS_HEAT * usual_kw:
        for index, (slot, price) in enumerate(zip(ahead, prices, strict=True)):
            is_sunny = slot.spare_kw > slot.power_kw / 2 and first.spare_kw <= 0
            if slot.heat_kw > usual_kw and (is_sunny or price < prices[0] - notable):
                cause = (
                    "the sun shines"
                    if is_sunny
                    else f"power costs {price:.3g}, not {prices[0]:.3g}"
                )
                lowest_c = min(earlier.indoor_c for earlier in ahead[: index + 1])
                return (
                    f"Holding back until {slot.start:%H:%M}, when {cause}; the room should stay at "
                    f"{lowest_c:.1f} °C or more"
                )
    return None


def _outlook(home: Home, present: Moment) -> _Outlook:
    seen, weather = present.seen, present.decision.weather
    hour = (present.around.hour + STEP_H * np.arange(HORIZON_SLOTS)) % 24

    def usual(name: str, default: float) -> Floats:
        return home.usual(name, default).take(hour.astype(int))

    def continued(known: Sequence[float], name: str) -> Floats:
        return _overlaid(usual(name, float(np.mean(known)) if known else 0.0), known)

    outdoor_c = usual("outdoor_c", weather.day_mean_c)
    known_c = (weather.outdoor_c, *weather.ahead_c[1:])
    outdoor_c = _overlaid(outdoor_c + known_c[-1] - outdoor_c[len(known_c) - 1], known_c)
    solar_w_m2 = _overlaid(usual("solar_w_m2", 0.0), seen.solar_w_m2)
    usual_pv_kw = usual("pv_kw", 0.0)
    pv_kw = usual_pv_kw * (solar_w_m2 + _DIM_W_M2) / (usual("solar_w_m2", 0.0) + _DIM_W_M2)
    pv_kw = _overlaid(pv_kw, [pv_w / 1000 for pv_w in seen.pv_ahead_w])
    series = (
        *(hour, outdoor_c, solar_w_m2),
        *(continued(seen.price, "price"), continued(seen.export_price, "export_price")),
        *(pv_kw, usual("spare_kw", 0.0) + pv_kw - usual_pv_kw),
        usual("tank_fall_k", tank.USUAL_FALL_K).clip(min=0),
    )
    return _Outlook(*(values.tolist() for values in series))


def _overlaid(guess: Floats, known: Sequence[float]) -> Floats:
    return np.concatenate([known, guess[len(known) :]])


def _as_seen_later(
    present: Moment, outlook: _Outlook, index: int, room_c: float, steps: list[dict[str, float]]
) -> Readings:
    """By the sensors that there are now. The next day is taken to repeat this one."""
    seen = present.seen
    measured = {
        name: steps[-1][name]
        if name == "tank_c"
        else sum(step[name] for step in steps) / len(steps)
        for name in seen.measured
    }

    def ahead(series: list[float], known: Sequence[float]) -> list[float]:
        return series[index:] + series[:index] if known else []

    return replace(
        seen,
        indoor_c=room_c,
        outdoor_c=outlook.outdoor_c[index],
        applied=None,
        busy_with=None,
        # A pump that has reported its settings is taken to obey.
        setpoint=None,
        tank_setpoint=None,
        has_read_back=seen.has_read_back and seen.setpoint is None,
        has_tank_read_back=seen.has_tank_read_back and seen.tank_setpoint is None,
        measured=measured,
        price=ahead(outlook.price, seen.price),
        export_price=ahead(outlook.export_price, seen.price),
        pv_ahead_w=seen.pv_ahead_w[index:],
        outdoor_ahead_c=ahead(outlook.outdoor_c, present.decision.weather.ahead_c),
        solar_w_m2=ahead(outlook.solar_w_m2, seen.solar_w_m2),
    )


def _after(state: State, steps: int) -> State:
    """For a decision that comes so many steps after the last, all of which count."""
    choices = state.owner
    for _ in range(steps - 1):
        choices = owner.a_step_later(choices)
    return replace(state, owner=choices, dwell_from_s=None)


def _levers(setup: Setup, state: State) -> dict[str, float | None]:
    """By their kinds. A lever that is handed back stands at the owner's setting, if it has one."""
    values: dict[str, float | None] = {}
    if setup.output.kind == "modulation":
        is_alone = state.owner.mode == "shadow"
        values["modulation"] = None if is_alone else round(state.closing.modulation, 3)
    for output, device in ((setup.output, state.device), (setup.hot_water, state.tank)):
        if output and output.kind != "modulation":
            own = lever.own_value(output, device)
            values[output.kind] = own if device.written is None else device.written
    return values


def _rounded(value: float | None, digits: int) -> float | None:
    return None if value is None else round(value, digits)
