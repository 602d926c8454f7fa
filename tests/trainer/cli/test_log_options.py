from typer import Typer
from typer.testing import CliRunner

from heatpilot.trainer.cli.log_options import with_log_options
from heatpilot.trainer.data.logs.choices import LogChoices


def test_a_command_gets_the_log_options_as_choices_and_keeps_its_own():
    app, calls = Typer(), []

    @app.command()
    @with_log_options
    def command(log: str, weather: str = "", *, choices: LogChoices):
        calls.append((log, weather, choices))

    options = "h.csv --weather own --log-weather w.json --indoor a --indoor b --heat-unit KW"
    assert CliRunner().invoke(app, options).exit_code == 0
    ((log, weather, choices),) = calls
    assert (log, weather, choices.weather.name) == ("h.csv", "own", "w.json")
    assert (choices.indoor, choices.heat_unit, choices.heat) == (["a", "b"], "kw", None)
