"""Released house files, logs and point names, as the trainer reads them."""

import json

import numpy as np
import pytest

from heatpilot.shared.validation import UserError, read_toml, validate
from heatpilot.trainer.data.logs.log_file import read_log
from heatpilot.trainer.sim.boptest.points import Points
from heatpilot.trainer.sim.house_file import read_house
from tests.support.released import RELEASED, VERSIONS, assert_holds

HOUSES = ["0.1.0/house.toml", "0.2.0/house.toml", "0.2.0/init/house.toml", "0.2.0/fitted.toml"]


@pytest.mark.parametrize("name", HOUSES)
def test_a_house_file_gives_the_same_house(name):
    stored = json.loads((RELEASED / name).with_suffix(".read.json").read_text())
    assert_holds(read_house(RELEASED / name).model_dump(mode="json"), stored)


@pytest.mark.parametrize("version", VERSIONS)
def test_an_agents_log_gives_every_step(version):
    path = RELEASED / version / "agent-modulation/home.played.log.jsonl"
    rows, log = list(map(json.loads, path.read_text().splitlines())), read_log(path)
    assert log.start.isoformat() == rows[0]["time"]
    np.testing.assert_array_equal(log.indoor_c, [row["indoor_c"] for row in rows])
    np.testing.assert_array_equal(log.outdoor_c, [row["outdoor_c"] for row in rows])
    np.testing.assert_array_equal(log.heat[:-1], [row["applied"] for row in rows[1:]])


@pytest.mark.parametrize("version", VERSIONS)
def test_a_log_under_a_curve_shift_is_refused_for_want_of_a_sensor(version):
    with pytest.raises(UserError, match=r"\[sensors.applied\]"):
        read_log(RELEASED / version / "agent-curve-shift/home.played.log.jsonl")


def test_point_names_keep_every_name():
    given = read_toml(RELEASED / "0.2.0/points.toml")
    assert_holds(validate(Points, given, "points.toml").model_dump(mode="json"), given)
