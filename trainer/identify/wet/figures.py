"""The figures that a fit finds, what is usual for each, and the home that they describe."""

from typing import NamedTuple, Self

import numpy as np
from scipy.stats import norm

from heatpilot.shared.arrays import Floats
from heatpilot.trainer.sim.heat_pump import HeatPump
from heatpilot.trainer.sim.wet.parameters import Parameters, design_flow_c, parameters_of
from heatpilot.trainer.sim.wet.tables import ROOM_C, Emitter, Heating, WetHome

Figures = dict[str, float]

MOST_DEVIATIONS = 3.5
_DESIGN_C = -10.0
_CURVE_AT_C, _PIVOT_C = np.array([_DESIGN_C, 1.0, 12.0]), 3.0
_CAPACITY_PER_K = 0.012
_STATED_DEVIATIONS = 0.6


class Usual(NamedTuple):
    """A figure's median over homes, and its standard deviation, or that of its logarithm."""

    median: float
    spread: float
    is_logarithmic: bool = True


# Most sizes are given against the heat loss, as a log without a meter shows only those ratios.
POPULATION = {
    "heat_loss_w_per_k": Usual(170, 0.55),
    "time_constant_h": Usual(58, 0.6),
    # As if the home had the median heat loss. They grow with its root.
    "solar_aperture_m2": Usual(3.6, 0.5),
    "internal_gains_w": Usual(360, 0.3),
    "design_flow_share": Usual(1, 0.22),  # of the flow over the room that is usual for the emitters
    # The pump's curve less the one that the house needs, in shares of design flow over the room.
    "curve_offset": Usual(0.04, 0.1, is_logarithmic=False),
    "curve_tilt": Usual(0, 0.12, is_logarithmic=False),
    "flow_k_per_shift": Usual(1, 0.3),
    "capacity_k": Usual(48, 0.3),
    "carnot_share": Usual(0.43, 0.13),
    "taps_kwh_per_day": Usual(5, 0.4),
    "tank_litres": Usual(240, 0.25),
    # No house file holds these. The first three are factors on what is usual.
    "room_mass": Usual(0.9, 0.55),
    "room_to_fabric": Usual(1, 0.5),
    "emitter_mass": Usual(1.1, 0.45),
    "room_loss_share": Usual(0.55, 0.12, is_logarithmic=False),
    "solar_room_share": Usual(0.55, 0.12, is_logarithmic=False),
    "outdoor_damping_h": Usual(2, 1.0),
    "flow_sensor_error_k": Usual(0, 0.9, is_logarithmic=False),
}
USUAL_FLOW_OVER_ROOM_K: dict[Emitter, float] = {"radiators": 27.0, "floor": 15.0}
_MEDIANS, _SPREADS, _IS_LOGARITHMIC = map(np.array, zip(*POPULATION.values(), strict=True))


def figures_at(point: Floats) -> Figures:
    """`point` has each figure's distance from its median, in standard deviations over homes."""
    away = _SPREADS * point.clip(-MOST_DEVIATIONS, MOST_DEVIATIONS)
    values = np.where(_IS_LOGARITHMIC, _MEDIANS * np.exp(away), _MEDIANS + away)
    return dict(zip(POPULATION, values.tolist(), strict=True))


def point_of(figures: Figures) -> Floats:
    """Undoes `figures_at`. A figure that is left out is the median."""
    away = []
    for name, (median, spread, is_logarithmic) in POPULATION.items():
        value = figures.get(name, median)
        away.append(
            (np.log(max(value / median, 1e-9)) if is_logarithmic else value - median) / spread
        )
    return np.clip(away, -MOST_DEVIATIONS, MOST_DEVIATIONS)


class Belief(NamedTuple):
    """A normal distribution of points."""

    mean: Floats
    covariance: Floats

    @classmethod
    def of_population(cls) -> Self:
        return cls(np.zeros(len(POPULATION)), np.eye(len(POPULATION)))

    @classmethod
    def of_stated(cls, home: WetHome, emitter: Emitter) -> Self:
        """From a house file, whose figures are better than none but are still guesses."""
        wet, loss_kw_per_k = home.wet, home.wet.heat_loss_w_per_k / 1000
        stated = {
            "heat_loss_w_per_k": wet.heat_loss_w_per_k,
            "time_constant_h": wet.thermal_mass_kwh_per_k / loss_kw_per_k,
            "design_flow_share": (design_flow_c(wet) - ROOM_C) / USUAL_FLOW_OVER_ROOM_K[emitter],
            "flow_k_per_shift": wet.heating.flow_k_per_shift,
            "capacity_k": home.heat_pump.freezing_capacity_kw / loss_kw_per_k,
            "carnot_share": wet.carnot_share,
        }
        if wet.tank:
            stated |= {
                "taps_kwh_per_day": wet.tank.taps_kwh_per_day,
                "tank_litres": wet.tank.litres,
            }
        deviations = [_STATED_DEVIATIONS if name in stated else 1.0 for name in POPULATION]
        return cls(point_of(stated), np.diag(np.square(deviations)))

    @property
    def deviations(self) -> Floats:
        return np.sqrt(np.diag(self.covariance))

    def faded_to(self, other: Self, kept: float) -> Self:
        """As if the home had partly changed into one drawn from `other`."""
        return type(self)(
            other.mean + kept * (self.mean - other.mean),
            kept**2 * self.covariance + (1 - kept**2) * other.covariance,
        )

    def draw(self, rng: np.random.Generator, count: int) -> Floats:
        return rng.multivariate_normal(self.mean, self.covariance, count, method="cholesky")

    def range_of(self, name: str, chance: float = 0.9) -> tuple[float, float]:
        half = norm.ppf((1 + chance) / 2) * self.deviations
        return figures_at(self.mean - half)[name], figures_at(self.mean + half)[name]


def home_with(known: WetHome, figures: Figures) -> WetHome:
    """The home that has these figures, and otherwise what is `known`."""
    wet, loss_kw_per_k = known.wet, figures["heat_loss_w_per_k"] / 1000
    size = (figures["heat_loss_w_per_k"] / POPULATION["heat_loss_w_per_k"].median) ** 0.5
    over_room_k = USUAL_FLOW_OVER_ROOM_K[wet.emitter] * figures["design_flow_share"]
    over_room_k = min(over_room_k, 55)
    heating = {
        "design_outdoor_c": _DESIGN_C,
        "design_flow_c": ROOM_C + over_room_k,
        "highest_flow_c": max(wet.heating.highest_flow_c, ROOM_C + over_room_k),
        "flow_k_per_shift": max(figures["flow_k_per_shift"], 0.5),
    }
    tank = {"litres": figures["tank_litres"], "taps_kwh_per_day": figures["taps_kwh_per_day"]}
    # A tank cannot give more than a few times what it holds.
    tank["taps_kwh_per_day"] = min(tank["taps_kwh_per_day"], tank["litres"] / 10)
    wet = wet.model_copy(
        update={
            "heat_loss_w_per_k": figures["heat_loss_w_per_k"],
            "thermal_mass_kwh_per_k": loss_kw_per_k * figures["time_constant_h"],
            "solar_aperture_m2": size * figures["solar_aperture_m2"],
            "internal_gains_w": size * figures["internal_gains_w"],
            "carnot_share": figures["carnot_share"],
            "heating": wet.heating.model_copy(update=heating),
            "tank": wet.tank and wet.tank.model_copy(update=tank),
        }
    )
    freezing_kw = loss_kw_per_k * figures["capacity_k"]
    capacity_kw = tuple((c, freezing_kw * (1 + _CAPACITY_PER_K * c)) for c in (-20.0, 10.0))
    pump = HeatPump(capacity_kw=capacity_kw, min_modulation=known.heat_pump.min_modulation)
    needed_c = parameters_of(wet, pump, ROOM_C).needed_flow_c(_CURVE_AT_C)
    colder = (_PIVOT_C - _CURVE_AT_C) / (ROOM_C - _DESIGN_C)
    flow_c = needed_c + over_room_k * (figures["curve_offset"] + figures["curve_tilt"] * colder)
    flow_c = np.minimum.accumulate(flow_c.clip(15, 80))
    curve = tuple(zip(_CURVE_AT_C.tolist(), flow_c.tolist(), strict=True))
    heated: Heating = wet.heating.model_copy(update={"curve": curve})
    return known._replace(wet=wet.model_copy(update={"heating": heated}), heat_pump=pump)


def parameters_with(home: WetHome, figures: Figures) -> Parameters:
    """Those of a home from `home_with`, with the figures that no house file holds."""
    usual = parameters_of(home.wet, home.heat_pump, ROOM_C)
    room_kwh_per_k = usual.room_kwh_per_k * figures["room_mass"]
    coupling = usual.coupling_kw_per_k * figures["room_to_fabric"]
    room_loss = usual.loss_kw_per_k * figures["room_loss_share"]
    through_fabric = usual.loss_kw_per_k - room_loss
    return usual._replace(
        room_kwh_per_k=room_kwh_per_k,
        fabric_kwh_per_k=home.wet.thermal_mass_kwh_per_k - room_kwh_per_k,
        room_loss_kw_per_k=room_loss,
        coupling_kw_per_k=coupling,
        fabric_loss_kw_per_k=1 / (1 / through_fabric - 1 / coupling),
        emitter_kwh_per_k=usual.emitter_kwh_per_k * figures["emitter_mass"],
        water_kwh_per_k=usual.water_kwh_per_k * figures["emitter_mass"],
        solar_room_share=figures["solar_room_share"],
        outdoor_damping_h=figures["outdoor_damping_h"],
        flow_sensor_error_k=figures["flow_sensor_error_k"],
    )
