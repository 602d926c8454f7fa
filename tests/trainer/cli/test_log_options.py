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
