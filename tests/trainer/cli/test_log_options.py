import re
from dataclasses import fields
from pathlib import Path

import pytest
from typer.main import get_command

from heatpilot.trainer.cli.app import app
from heatpilot.trainer.data.logs.choices import LogChoices
from tests.support.logs import simulated_log, write_wide


@pytest.mark.parametrize("command", ["fit", "continual"])
def test_each_choice_is_an_option_of_its_name(command):
    options = {name for option in get_command(app).commands[command].params for name in option.opts}
    assert options >= {f"--{field.name.replace('_', '-')}" for field in fields(LogChoices)}


@pytest.mark.parametrize(
    "command", ["fit log.csv --out a.toml", "continual --task log.csv --out a"]
)
def test_a_doubt_names_the_options_that_settle_it(heatpilot, command):
    log = simulated_log(days=2).set_axis(["a", "outdoor_c", "ghi", "u"], axis=1)
    write_wide(Path("log.csv"), log.assign(b=log.a + 1))
    err = heatpilot(command)[2]
    assert ("give --indoor one of" in err, "give --heat one of" in err) == (True, True)
    err = heatpilot(f"{command} --indoor a --indoor b --heat u --heat-unit KW")[2]
    assert ("the mean of 'a', 'b'" in err, "'u', in kW" in err) == (True, True)


def test_fit_takes_a_file_for_each_sensor_and_a_column_for_each_signal(heatpilot):
    log = simulated_log(days=14).set_axis(["hall", "garden", "ghi", "u"], axis=1)
    write_wide(Path("air.csv"), log[["hall", "garden", "ghi"]])
    write_wide(Path("pump.csv"), log.assign(Chaleur=8 * log.u)[["Chaleur"]])
    command = "fit air.csv pump.csv --out a.toml --column indoor_c=hall --column outdoor_c=garden"
    code, _, err = heatpilot(f"{command} --column heat_w=Chaleur")
    assert (code, "give --column heat_w=COLUMN:kW" in err) == (2, True)
    code, out, _ = heatpilot(f"{command} --column heat_w=Chaleur:kW")
    assert code == 0
    assert int(re.search(r"(\d+) W/K", out)[1]) == pytest.approx(8000 / 44, rel=0.1)
