import numpy as np
import pytest

from heatpilot.trainer.pipeline.job import Job, trainer_for
from heatpilot.trainer.sim.house import HEAT, OUTDOOR
from heatpilot.trainer.sim.house_file import EXAMPLE_HOUSE, read_house
from heatpilot.trainer.sim.rc_network import Network
from tests.support.training import short_split, tiny


def test_training_practises_on_houses_that_are_as_far_off_as_the_file_says(tmp_path):
    path = tmp_path / "house.toml"
    path.write_text(EXAMPLE_HOUSE.read_text() + "[uncertainty]\nheat_loss_percent = 25")
    plant = trainer_for(Job(read_house(path), short_split(1), tiny())).task.homes.plant
    stated, *others = 1000 / plant.settled[:, 0, HEAT].numpy()
    assert stated == pytest.approx(190)
    assert np.sort(others) == pytest.approx([190 / 1.25] * 4 + [190 * 1.25] * 4, rel=0.02)


def test_an_exact_house_is_stored_as_it_was_released():
    stored = list(read_house(EXAMPLE_HOUSE).model_dump())
    assert stored == ["name", "dynamics", "heat_pump", "tariff", "schedule", "timezone"]


def test_the_ground_keeps_its_temperature_whatever_the_weather():
    room = {"name": "room", "capacity_kwh_per_k": 5, "heat_share": 1}
    links = [{"between": ("room", end), "w_per_k": 100} for end in ("outdoor", "ground")]
    gains = Network(nodes=[room], links=links, ground_c=10).discretise().steady_gains()
    assert gains[[HEAT, OUTDOOR, -1]] == pytest.approx([5, 0.5, 5])
