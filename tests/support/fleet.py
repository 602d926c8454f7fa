"""Fleets that are quick to train. As a program, it is `heatpilot` with weeks of two days."""

import json
from unittest.mock import patch

from heatpilot.trainer.cli.main import main
from heatpilot.trainer.sim.house_file import EXAMPLE_HOUSE
from tests.support.training import short_split


def write_houses(folder, count):
    """Each has an ideal heater on bare spot prices, so that the starter beats its thermostat."""
    folder.mkdir()
    for number in range(count):
        (folder / f"h{number}.toml").write_text(
            f"[building]\nheat_loss_w_per_k = {120 + 20 * number}\nthermal_mass_kwh_per_k = 18\n"
            "[heat_pump]\ncapacity_kw = 14\ncop = 1\n"
        )
    return folder


def write_example(path, *changes):
    text = EXAMPLE_HOUSE.read_text()
    path.write_text(text.replace(*changes) if changes else text)
    return path


def records_in(out):
    return {path.parent.name: json.loads(path.read_text()) for path in out.glob("*/metrics.json")}


def actors_in(out):
    return {path.parent.name: path.read_bytes() for path in out.glob("*/*.onnx")}


if __name__ == "__main__":
    with patch("heatpilot.trainer.pipeline.fleet.run.load_split", lambda *_: short_split()):
        main()
