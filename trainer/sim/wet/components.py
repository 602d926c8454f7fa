"""The physics that both forms of the wet plant share. Each part takes NumPy arrays or tensors."""

from types import ModuleType

from heatpilot.shared.levers import Array
from heatpilot.shared.spec import Signals
from heatpilot.shared.steps import STEP_H
from heatpilot.trainer.sim.wet.parameters import Parameters, ideal_cop
from heatpilot.trainer.sim.wet.tables import MAINS_C, ROOM_C, TAP_C

LOWEST_FLOW_C = 20.0
CAPACITY_LOSS_PER_K = 0.002
MOST_DEGREE_MINUTES = 1200.0
_LEAST_LIFT_K = 12.0
_DEFROST_SHARE = 0.08


class Envelope:
    """Two nodes: the room's air and furniture, and the fabric. The room's step is implicit."""

    def __init__(self, home: Parameters, step_h: float) -> None:
        self._home = home
        links = home.coupling_kw_per_k + home.room_loss_kw_per_k
        self._room_k_per_kw = step_h / (home.room_kwh_per_k + step_h * links)
        self._fabric_k_per_kw = step_h / home.fabric_kwh_per_k

    def drives_kw(
        self, outdoor_c: Array, solar_w_m2: Array, gains_kw: Array, draught: Array
    ) -> tuple[Array, Array]:
        """What the weather and the occupants give to room and fabric, were both at 0 degC."""
        home = self._home
        solar_kw = home.aperture_m2 * solar_w_m2 / 1000
        to_room = home.room_loss_kw_per_k * (outdoor_c - draught * (ROOM_C - outdoor_c))
        to_room = to_room + gains_kw + home.solar_room_share * solar_kw
        to_fabric = home.fabric_loss_kw_per_k * outdoor_c + (1 - home.solar_room_share) * solar_kw
        return to_room, to_fabric

    def step(
        self, room_c: Array, fabric_c: Array, emitted_kw: Array, to_room: Array, to_fabric: Array
    ) -> tuple[Array, Array]:
        home = self._home
        radiant_kw = home.radiant_share * emitted_kw
        net_kw = emitted_kw - radiant_kw + to_room - home.room_loss_kw_per_k * room_c
        net_kw = net_kw + home.coupling_kw_per_k * (fabric_c - room_c)
        room_c = room_c + self._room_k_per_kw * net_kw
        net_kw = radiant_kw + to_fabric - home.fabric_loss_kw_per_k * fabric_c
        net_kw = net_kw + home.coupling_kw_per_k * (room_c - fabric_c)
        return room_c, fabric_c + self._fabric_k_per_kw * net_kw


def emitter_kw_per_k(home: Parameters, excess_k: Array) -> Array:
    """The emitters' conductance, which grows as they get warmer than the room: Q = K dT^n."""
    return home.emitter_size * excess_k.clip(min=1.0) ** (home.emitter_exponent - 1)


def curve_flow_c(home: Parameters, outdoor_c: Array) -> Array:
    """The pump's own weather curve."""
    return home.curve_c + outdoor_c * (home.curve_slope + outdoor_c * home.curve_bend)


def cop(home: Parameters, flow_c: Array, source_c: Array) -> Array:
    """It includes the energy of defrosting, as data sheets do."""
    return home.carnot_share * ideal_cop(flow_c, (flow_c - source_c).clip(min=_LEAST_LIFT_K))


def source_c(home: Parameters, outdoor_c: Array) -> Array:
    """A ground source hardly follows the weather."""
    return 3 + home.source_coupling * (outdoor_c - 3)


def capacity_kw(home: Parameters, outdoor_c: Array) -> Array:
    """At a flow of 35 degC. Hotter water costs `CAPACITY_LOSS_PER_K` of it."""
    return home.capacity_kw * (1 + home.capacity_per_k * outdoor_c).clip(0.4, 1.5)


def defrost_share(home: Parameters, outdoor_c: Array) -> Array:
    """Of a running pump's time. Frost is worst near 0 degC."""
    return _DEFROST_SHARE * home.source_coupling * (1 - ((outdoor_c + 1) / 8) ** 2).clip(min=0)


class LayeredTank:
    """Two layers. Taps draw from the top, and mains water and the pump's heat enter below."""

    def __init__(self, home: Parameters, step_h: float, xp: ModuleType) -> None:
        self._home, self._xp = home, xp
        self._top_kwh_per_k = home.tank_kwh_per_k * home.tank_top_share
        self._bottom_kwh_per_k = home.tank_kwh_per_k - self._top_kwh_per_k
        self._cooling = step_h * home.tank_loss_kw_per_k / home.tank_kwh_per_k

    def mean_c(self, top_c: Array, bottom_c: Array) -> Array:
        return bottom_c + self._home.tank_top_share * (top_c - bottom_c)

    def sensor_c(self, top_c: Array, bottom_c: Array) -> Array:
        return bottom_c + self._home.tank_sensor_height * (top_c - bottom_c)

    def draw(self, top_c: Array, bottom_c: Array, tap_kwh: Array) -> tuple[Array, Array, Array]:
        """Both layers after the taps and the standing loss, and the taps' mean temperature.

        A mixing valve takes less from a hotter tank.
        """
        moved_kwh_per_k = tap_kwh / (top_c.clip(min=TAP_C) - MAINS_C)
        top_replaced = -self._xp.expm1(-moved_kwh_per_k / self._top_kwh_per_k)
        bottom_replaced = -self._xp.expm1(-moved_kwh_per_k / self._bottom_kwh_per_k)
        bottom_fall_k = bottom_replaced * (bottom_c - MAINS_C)
        top_fall_k = top_replaced * (top_c - bottom_c + 0.5 * bottom_fall_k)
        return (
            top_c - top_fall_k - self._cooling * (top_c - ROOM_C),
            bottom_c - bottom_fall_k - self._cooling * (bottom_c - ROOM_C),
            top_c - 0.5 * top_fall_k,
        )

    def charge(self, top_c: Array, bottom_c: Array, heat_kwh: Array) -> tuple[Array, Array]:
        """Water that gets warmer than the top rises, and the layers mix."""
        bottom_c = bottom_c + heat_kwh / self._bottom_kwh_per_k
        mixed_c = self.mean_c(top_c, bottom_c)
        return self._xp.maximum(top_c, mixed_c), self._xp.minimum(bottom_c, mixed_c)

    def heat_to_reach_kwh(self, top_c: Array, bottom_c: Array, setpoint_c: Array) -> Array:
        """What brings the sensor to the setpoint."""
        height = self._home.tank_sensor_height
        over_top_k = setpoint_c - top_c
        bottom_goal_c = top_c + self._xp.minimum(over_top_k, over_top_k / (1 - height))
        to_bottom_kwh = self._bottom_kwh_per_k * (bottom_goal_c - bottom_c).clip(min=0)
        return to_bottom_kwh + self._top_kwh_per_k * over_top_k.clip(min=0)


def pump_demand(
    home: Parameters, damped_outdoor_c: Array, heating: Array, xp: ModuleType
) -> tuple[Array, Array]:
    """The flow that the pump aims at, and the share of its capacity that it may use.

    `heating` is the lever's value, or NaN where the pump is left alone.
    """
    is_alone = xp.isnan(heating)
    value = xp.where(is_alone, 0.0, heating)
    own_c = curve_flow_c(home, damped_outdoor_c)
    driven_c = home.lever_follows_curve * own_c + home.lever_flow_c + home.lever_flow_k * value
    target_c = xp.where(is_alone, own_c, driven_c).clip(min=LOWEST_FLOW_C)
    is_summer = (damped_outdoor_c > home.heating_limit_c) & (
        is_alone | (home.lever_follows_curve > 0)
    )
    target_c = xp.where(is_summer, 0.0, xp.minimum(target_c, home.highest_flow_c))
    share = xp.where(is_alone, 1.0, home.lever_share + home.lever_share_slope * value)
    return target_c, share.clip(0, 1)


def tank_demand(
    home: Parameters, heating: Array, hot_water: Array, least_setpoint_c: Array, xp: ModuleType
) -> tuple[Array, Array]:
    """The temperatures at which the pump starts and stops charging the tank.

    No lever lowers `least_setpoint_c`, which is the pump's own disinfection.
    """
    is_alone = xp.isnan(hot_water)
    value = xp.where(is_alone, 0.0, hot_water)
    stop_c = xp.where(is_alone | (home.tank_lever_charges > 0), home.tank_setpoint_c, value)
    stop_c = stop_c + home.tank_boost_k * (heating > 0)
    stop_c = xp.maximum(stop_c, least_setpoint_c) * home.has_tank
    # A one-time charge starts however little is missing.
    hysteresis_k = home.tank_hysteresis_k - home.tank_lever_charges * value * (
        home.tank_hysteresis_k - 1
    )
    is_blocked = (heating < 0) & (home.lever_blocks_tank > 0)
    return xp.where(is_blocked, 0.0, stop_c - hysteresis_k), stop_c


def missing_tap_kwh(tap_kwh: Array, shortfall_k: Array) -> Array:
    return tap_kwh * shortfall_k / (TAP_C - MAINS_C)


def runnable_kw(home: Parameters, allowed_kw: Array, xp: ModuleType) -> Array:
    """A limit under the least output is rounded to that output, or to a stop."""
    return xp.where(allowed_kw > home.least_kw / 2, xp.maximum(allowed_kw, home.least_kw), 0.0)


def steady_state(home: Parameters, disturbances: Signals[Array]) -> Signals[Array]:
    """A home that has long been held half a kelvin into its band, with its pump at rest."""
    room_c, outdoor_c = disturbances["lower_c"][0] + 0.5, disturbances["day_mean_c"][0]
    heat_kw, emitter_c = home.steady_heat(outdoor_c, room_c)
    inflow_kw = home.radiant_share * heat_kw + home.fabric_loss_kw_per_k * (outdoor_c - room_c)
    at_rest = (
        *("degree_minutes", "is_charging", "hot_water", "heat_kw", "power_kw", "bought_kw"),
        *("pv_kw", "base_kw", "missing_tap_kwh", "starts"),
    )
    return Signals(
        dict.fromkeys(at_rest, 0 * room_c),
        room_c=room_c,
        fabric_c=room_c + inflow_kw / (home.coupling_kw_per_k + home.fabric_loss_kw_per_k),
        **dict.fromkeys(("emitter_c", "water_c", "flow_c"), emitter_c),
        **dict.fromkeys(("top_c", "bottom_c", "tank_c"), home.tank_setpoint_c - 1),
    )


def stored_heat_kwh(home: Parameters, state: Signals[Array]) -> tuple[Array, Array]:
    """In the house over 20 degC, and in the tank over the taps' temperature."""
    house_kwh = (
        home.room_kwh_per_k * (state["room_c"] - ROOM_C)
        + home.fabric_kwh_per_k * (state["fabric_c"] - ROOM_C)
        + home.emitter_kwh_per_k * (state["emitter_c"] - ROOM_C)
        + home.water_kwh_per_k * (state["water_c"] - ROOM_C)
    )
    tank_c = state["bottom_c"] + home.tank_top_share * (state["top_c"] - state["bottom_c"])
    return house_kwh, home.has_tank * home.tank_kwh_per_k * (tank_c - TAP_C)


def outcome(home: Parameters, state: Signals[Array], now: Signals[Array]) -> Signals[Array]:
    """What is scored of a step. `cost` is what the pump adds to the household's bill."""
    house_kwh, tank_kwh = stored_heat_kwh(home, state)
    return Signals(
        {name: state[name] for name in ("tank_c", "flow_c", "missing_tap_kwh", "starts")},
        indoor_c=state["room_c"],
        modulation=(state["heat_kw"] / capacity_kw(home, now["outdoor_c"])).clip(max=1),
        heat_kwh=STEP_H * state["heat_kw"],
        electricity_kwh=STEP_H * state["power_kw"],
        bought_kwh=STEP_H * state["bought_kw"],
        cost=step_cost(state["power_kw"], state["bought_kw"], now),
        stored_house_kwh=house_kwh,
        stored_tank_kwh=tank_kwh,
        heating=state["lever_value"][..., 0],
        tank=state["lever_value"][..., 1],
    )


def step_cost(power_kw: Array, bought_kw: Array, now: Signals[Array]) -> Array:
    """PV that the pump uses costs what its export would have earned."""
    return STEP_H * (now["price"] * bought_kw + now["export_price"] * (power_kw - bought_kw))
