"""The optimum of a wet home: it knows all that will come, and sets the heat directly. Needs casadi.

It is a bound, so it has no cycling loss, no least output and no levers, and it uses all of the
allowance for cold and for missing tap heat. IPOPT finds a local optimum of the whole run.
"""

import casadi as ca
import numpy as np

from heatpilot.shared.steps import STEP_H, STEPS_PER_WEEK
from heatpilot.trainer.evaluation.wet.runs import WARM_UP_STEPS, WetBench
from heatpilot.trainer.sim.wet import comfort
from heatpilot.trainer.sim.wet import components as parts
from heatpilot.trainer.sim.wet.parameters import Parameters, ideal_cop
from heatpilot.trainer.sim.wet.tables import MAINS_C, ROOM_C, TAP_C

_STATES, _CONTROLS = 5, 6
_HOT_PRICE_PER_KH = 1.0
# It stops once the cost has settled to within some tenths of a per cent.
_OPTIONS = {
    "print_level": 0,
    "sb": "yes",
    "max_iter": 250,
    "mu_strategy": "adaptive",
    "acceptable_tol": 0.2,
    "acceptable_constr_viol_tol": 0.15,
    "acceptable_compl_inf_tol": 1e-3,
    "acceptable_obj_change_tol": 1e-4,
    "acceptable_iter": 3,
}


def optimal_cost_per_week(bench: WetBench) -> np.ndarray:
    """For each home, scored as `WetScores` does."""
    return np.array([_solve(bench, bench.rows_of(np.array([home]))) for home in range(bench.homes)])


def _soft_max(a, b, width):
    return (a + b + ca.sqrt((a - b) ** 2 + width**2)) / 2


def _step(home: Parameters) -> ca.Function:
    """The next state, the slack of each limit (all at least 0), and the step's cost."""
    x, u, w = ca.SX.sym("x", _STATES), ca.SX.sym("u", _CONTROLS), ca.SX.sym("w", 10)
    room, fabric, emitter, top, bottom = ca.vertsplit(x)
    heat, tank_heat, bought, cold, hot, short = ca.vertsplit(u)
    to_room, to_fabric, source, capacity, tap, spare, price, export, lower, upper = ca.vertsplit(w)

    kw_per_k = home.emitter_size * _soft_max(emitter - room, 1, 0.2) ** (home.emitter_exponent - 1)
    store = home.emitter_kwh_per_k + home.water_kwh_per_k
    emitter += STEP_H * (heat + kw_per_k * (room - emitter)) / (store + STEP_H * kw_per_k)
    emitted = kw_per_k * (emitter - room)
    room, fabric = parts.Envelope(home, STEP_H).step(room, fabric, emitted, to_room, to_fabric)
    flow = emitter + heat * (home.flow_k_per_kw + 1 / home.water_to_emitter_kw_per_k)

    share = home.tank_top_share
    top_size, bottom_size = home.tank_kwh_per_k * share, home.tank_kwh_per_k * (1 - share)
    moved = tap / (_soft_max(top, TAP_C, 0.3) - MAINS_C)
    bottom_fall = (1 - ca.exp(-moved / bottom_size)) * (bottom - MAINS_C)
    top_fall = (1 - ca.exp(-moved / top_size)) * (top - bottom + bottom_fall / 2)
    tap_c, cooling = top - top_fall / 2, STEP_H * home.tank_loss_kw_per_k / home.tank_kwh_per_k
    top -= top_fall + cooling * (top - ROOM_C)
    drawn = bottom - bottom_fall - cooling * (bottom - ROOM_C)
    charged = drawn + STEP_H * tank_heat / bottom_size
    rising = _soft_max(charged - top, 0, 0.3)
    top, bottom = top + (1 - share) * rising, charged - share * rising

    def per_kwh(water_c):
        return 1 / (home.carnot_share * ideal_cop(water_c, _soft_max(water_c - source, 12, 0.5)))

    power = heat * per_kwh(flow) + tank_heat * per_kwh((drawn + bottom) / 2 + home.tank_approach_k)
    power += home.standby_kw
    slack = ca.vertcat(
        capacity - heat - tank_heat / home.tank_power_share,
        bought - power + spare,
        room + cold - lower,
        upper + hot - room,
        tap_c + short - TAP_C,
    )
    # Where export pays more than import costs, PV is counted at the import price.
    export = ca.fmin(export, price)
    cost = STEP_H * (export * power + (price - export) * bought)
    return ca.Function(
        "step", [x, u, w], [ca.vertcat(room, fabric, emitter, top, bottom), slack, cost]
    )


def _solve(bench: WetBench, rows: np.ndarray) -> float:
    home = bench.batch.home.map(lambda values: float(values[rows[0]]))
    series = bench.disturbances.map(lambda values: values[:-1, rows].astype(float))
    steps, outdoor_c = len(series.price), series.outdoor_c
    drives = parts.Envelope(home, STEP_H).drives_kw(
        outdoor_c, series.solar_w_m2, series.gains_kw, series.draught
    )
    inputs = [
        *drives,
        parts.source_c(home, outdoor_c),
        parts.capacity_kw(home, outdoor_c) * (1 - parts.defrost_share(home, outdoor_c)),
        series.tap_kwh,
        (series.pv_kw - series.base_kw).clip(min=0),
        *(series[name] for name in ("price", "export_price", "lower_c", "upper_c")),
    ]
    inputs = np.array(inputs).transpose(0, 2, 1).reshape(len(inputs), -1)
    first = parts.steady_state(bench.batch.home.map(lambda values: values[rows]), series)
    first = np.array(
        [first[f"{name}_c"] for name in ("room", "fabric", "emitter", "top", "bottom")]
    )

    count = steps * len(rows)
    x, u = ca.MX.sym("x", _STATES, count), ca.MX.sym("u", _CONTROLS, count)
    starts = range(0, count, steps)
    before = ca.horzcat(
        *(p for k, s in enumerate(starts) for p in (first[:, k], x[:, s : s + steps - 1]))
    )
    after, slack, cost = _step(home).map(count)(before, u, inputs)

    # The days that are not scored have the same allowances, so they offer no free heat.
    is_scored = np.tile(np.arange(steps) >= WARM_UP_STEPS, len(rows)).astype(float)
    allowances = []
    for part in is_scored, 1 - is_scored:
        weeks, taps = part.sum() / STEPS_PER_WEEK, part * inputs[4]
        allowances += [
            comfort.MOST_COLD_KH_A_WEEK * weeks - STEP_H * u[3, :] @ part,
            comfort.MOST_MISSING_TAP_SHARE * taps.sum() - u[5, :] @ taps / (TAP_C - MAINS_C),
        ]
    sizes = np.array(
        [
            home.room_kwh_per_k,
            home.fabric_kwh_per_k,
            home.emitter_kwh_per_k + home.water_kwh_per_k,
            home.tank_kwh_per_k * home.tank_top_share,
            home.tank_kwh_per_k * (1 - home.tank_top_share),
        ]
    )
    stored = sum(ca.dot(sizes, x[:, s + steps - 1] - x[:, s + WARM_UP_STEPS]) for s in starts)
    total = ca.sum2(cost) + _HOT_PRICE_PER_KH * STEP_H * ca.sum2(u[4, :])
    # No stretch ends with less heat than a house at the band's edge and a tank at 41 degC hold.
    kept = ca.vertcat(
        *(ca.dot(sizes, x[:, s + steps - 1] - first[:, k]) for k, s in enumerate(starts))
    )
    kept += 0.45 * sizes[:3].sum() + 8 * sizes[3:].sum()
    equal, least = ca.vec(after - x), ca.vertcat(ca.vec(slack), *allowances, kept)
    unknowns = ca.vertcat(ca.vec(x), ca.vec(u))
    solver = ca.nlpsol(
        "optimum",
        "ipopt",
        {"x": unknowns, "f": total, "g": ca.vertcat(equal, least)},
        {"ipopt": _OPTIONS, "print_time": False},
    )
    highest_tank_c = float(bench.batch.levers.limits.highest[rows[0], 1])
    found = solver(
        x0=np.r_[first.repeat(steps, axis=1).T.ravel(), np.tile([2, 0.3, 1, 0, 0, 0], count)],
        lbx=np.r_[np.tile([10, 0, 10, 20, MAINS_C], count), np.zeros(_CONTROLS * count)],
        ubx=np.r_[
            np.tile([40, 40, 70, highest_tank_c + 0.5, highest_tank_c + 0.5], count),
            np.tile([50, 50, 50, comfort.MOST_COLD_K, 20, 30], count),
        ],
        lbg=0,
        ubg=np.r_[np.zeros(equal.numel()), np.full(least.numel(), np.inf)],
    )
    assert solver.stats()["success"], solver.stats()["return_status"]
    scored = ca.Function(
        "scored", [unknowns], [cost @ is_scored, stored, (u[0, :] + u[1, :]) @ is_scored]
    )
    paid, left_kwh, heat_kw = map(float, scored(found["x"]))
    cost_per_week = paid * (1 - left_kwh / (STEP_H * heat_kw)) / (is_scored.sum() / STEPS_PER_WEEK)
    print(
        f"{cost_per_week:.2f} a week, after {solver.stats()['iter_count']} iterations", flush=True
    )
    return cost_per_week
