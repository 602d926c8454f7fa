import numpy as np

from heatpilot.trainer.data.generators.schedules import random_schedule
from heatpilot.trainer.sim.faults import published_price_slots
from heatpilot.trainer.sim.generated_homes import generate_homes


def test_homes_are_seeded_and_span_light_to_heavy_and_tight_to_oversized():
    homes = generate_homes(5, 200)
    assert homes[:3] == generate_homes(5, 3) != generate_homes(6, 3)
    envelope_h = [home.house.dynamics.time_constants_h()[0] for home in homes]
    january_c = [home.climate.mean_c - home.climate.seasonal_swing_k for home in homes]
    duty = [
        h.house.holding_modulation(20, np.array(c)) for h, c in zip(homes, january_c, strict=True)
    ]
    assert min(envelope_h) < 20
    assert max(envelope_h) > 200
    assert min(duty) < 0.06
    assert 0.5 < max(duty) < 1


def test_random_schedules_are_valid_and_varied():
    rng = np.random.default_rng(0)
    assert {len(random_schedule(rng).periods) for _ in range(500)} >= {0, 1, 2, 3}


def test_prices_are_known_to_midnight_until_the_auction_is_out():
    hours = np.array([0, 12.75, 13, 23.75, 24 + 6])
    assert published_price_slots(hours).tolist() == [96, 45, 96, 96, 72]
