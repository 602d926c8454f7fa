"""Seeded homes: light and heavy, any emitter, and heaters from tight to many times too large."""

from datetime import UTC, datetime, timedelta
from typing import NamedTuple

import numpy as np

from heatpilot.shared.tariff import Tariff
from heatpilot.trainer.data.generators.prices import generate_spot_prices
from heatpilot.trainer.data.generators.weather import Climate, generate_weather, random_climate
from heatpilot.trainer.data.season import Season
from heatpilot.trainer.sim.heat_pump import HeatPump
from heatpilot.trainer.sim.house import House
from heatpilot.trainer.sim.rc_network import OUTSIDE, Building, Link, Network, Node

# Past this a home is a fan heater in a cupboard, which no quarter-hourly control can hold.
MAX_FIRST_STEP_K = 16.0
_FIRST_MONDAY = datetime(2025, 11, 3, tzinfo=UTC)


class GeneratedHome(NamedTuple):
    house: House
    climate: Climate
    network: Network  # that the house was made from


def generate_homes(seed: int, count: int, climate: Climate | None = None) -> list[GeneratedHome]:
    """The first homes of a seed are the same whatever the count.

    Heaters are sized for `climate`. Without one, each home has a climate of its own.
    """
    rngs = enumerate(np.random.default_rng(seed).spawn(count))
    return [_random_home(rng, f"generated-{seed}-{number}", climate) for number, rng in rngs]


def _random_home(
    rng: np.random.Generator, name: str, given_climate: Climate | None
) -> GeneratedHome:
    climate = given_climate or random_climate(rng)
    design_c = climate.mean_c - climate.seasonal_swing_k - 3 * climate.variability_k
    loss_w_per_k = _log_uniform(rng, 70, 450)
    mass_kwh_per_k = loss_w_per_k / 1000 * _log_uniform(rng, 15, 300)
    aperture_m2 = loss_w_per_k * rng.triangular(0, 0.01, 0.045)
    gains_w = loss_w_per_k * max(rng.uniform(-2, 4), 0)
    if rng.random() < 0.35:
        network = Building(
            heat_loss_w_per_k=loss_w_per_k,
            thermal_mass_kwh_per_k=mass_kwh_per_k,
            emitter=rng.choice(["radiators", "floor", "air"], p=[0.45, 0.4, 0.15]),
            solar_aperture_m2=aperture_m2,
            internal_gains_w=gains_w,
        ).network()
        oversize = _log_uniform(rng, 1.1, 3)
    else:
        network = _random_network(rng, loss_w_per_k, mass_kwh_per_k, aperture_m2, gains_w)
        oversize = _log_uniform(rng, 1.1, 14)

    dynamics = network.discretise()
    capacity_kw = oversize * loss_w_per_k / 1000 * (20 - design_c)
    if capacity_kw * dynamics.step_response_k_per_kw(1)[0] > MAX_FIRST_STEP_K:
        return _random_home(rng, name, given_climate)
    is_real_pump = rng.random() < (0.75 if oversize < 3 else 0.2)
    house = House(
        name=name,
        dynamics=dynamics,
        heat_pump=_random_pump(rng, capacity_kw, design_c, oversize)
        if is_real_pump
        else HeatPump.model_validate({"capacity_kw": capacity_kw, "cop": 1.0}),
        tariff=random_tariff(rng),
    )
    return GeneratedHome(house, climate, network)


def winter_weeks(home: GeneratedHome, seed: int, count: int) -> list[Season]:
    """Weeks of the home's own climate from November to March, each with its last forecast."""
    rng = np.random.default_rng(seed)
    mondays = [_FIRST_MONDAY + timedelta(weeks=int(week)) for week in rng.integers(19, size=count)]
    days_of_year = np.array([monday.timetuple().tm_yday for monday in mondays])
    weather = generate_weather(rng, [home.climate] * count, days_of_year, 8)
    series = zip(mondays, *weather, generate_spot_prices(rng, days_of_year, 8), strict=True)
    return [Season(monday, "UTC", *week) for monday, *week in series]


def random_tariff(rng: np.random.Generator) -> Tariff:
    """Bare spot prices, or a retail tariff."""
    return Tariff(fee_per_kwh=max(rng.uniform(-0.2, 0.22), 0))


def _random_pump(
    rng: np.random.Generator, capacity_kw: float, design_c: float, oversize: float
) -> HeatPump:
    # Ground-source pumps hardly feel the weather.
    sensitivity = rng.uniform(0.1, 1.2)
    cop_at_zero = rng.uniform(2.6, 3.8)
    modulates_down = oversize > 3 or rng.random() < 0.4
    return HeatPump(
        capacity_kw=((design_c, capacity_kw), (12.0, capacity_kw * (1 + 0.35 * sensitivity))),
        cop=tuple((c, cop_at_zero * np.exp(0.031 * sensitivity * c)) for c in (-20, -7, 2, 7, 15)),
        min_modulation=0 if modulates_down else rng.uniform(0.1, 0.3),
        part_load_loss=0 if modulates_down else rng.uniform(0, 0.05),
        min_on_minutes=0 if modulates_down else rng.choice([0, 30]),
    )


def _random_network(
    rng: np.random.Generator, loss: float, mass: float, aperture_m2: float, gains_w: float
) -> Network:
    """A room and its envelope, and by chance an interior mass, an emitter and a slow sensor."""
    room_mass = mass * _log_uniform(rng, 0.006, 0.5)
    interior_mass = (mass - room_mass) * _log_uniform(rng, 0.02, 0.8) * (rng.random() < 0.65)
    has_emitter, has_sensor = rng.random() < 0.65, rng.random() < 0.25
    direct_loss = loss * _log_uniform(rng, 0.01, 0.7)
    to_envelope = (loss - direct_loss) * _log_uniform(rng, 1.3, 30)
    window_share = np.clip(rng.uniform(-0.4, 1.2), 0, 1)
    nodes = [
        Node(
            name="room",
            capacity_kwh_per_k=room_mass,
            heat_share=0 if has_emitter else 1,
            solar_aperture_m2=aperture_m2 * window_share,
            internal_gains_w=gains_w,
        ),
        Node(
            name="envelope",
            capacity_kwh_per_k=mass - room_mass - interior_mass,
            solar_aperture_m2=aperture_m2 * (1 - window_share),
        ),
    ]
    links = [
        Link(between=("room", OUTSIDE), w_per_k=direct_loss),
        Link(between=("room", "envelope"), w_per_k=to_envelope),
        Link(
            between=("envelope", OUTSIDE), w_per_k=1 / (1 / (loss - direct_loss) - 1 / to_envelope)
        ),
    ]

    def attach(name: str, capacity: float, lag_h: float, heat_share: float = 0) -> None:
        nodes.append(Node(name=name, capacity_kwh_per_k=capacity, heat_share=heat_share))
        links.append(Link(between=(name, "room"), w_per_k=1000 * capacity / lag_h))

    if interior_mass:
        attach("interior", interior_mass, _log_uniform(rng, 0.15, 15))
    if has_emitter:
        lag_h = _log_uniform(rng, 0.03, 3)
        attach("emitter", loss / 1000 * _log_uniform(rng, 1, 5) * lag_h, lag_h, heat_share=1)
    if has_sensor:
        attach("sensor", room_mass / 100, _log_uniform(rng, 0.03, 0.4))
        nodes.insert(0, nodes.pop())
    return Network(nodes=tuple(nodes), links=tuple(links))


def _log_uniform(rng: np.random.Generator, lowest: float, highest: float) -> float:
    return float(np.exp(rng.uniform(np.log(lowest), np.log(highest))))
