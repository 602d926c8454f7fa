"""The subcommands of `heatpilot`."""

from typer import Typer

from heatpilot.trainer.cli.demo import demo
from heatpilot.trainer.cli.evaluate import evaluate
from heatpilot.trainer.cli.export import export
from heatpilot.trainer.cli.hil import hil
from heatpilot.trainer.cli.train import train
from heatpilot.trainer.cli.transfer import transfer

app = Typer(
    help="Train a controller that makes a heat pump cheaper to run. Start with: heatpilot demo",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for command in demo, train, transfer, export, evaluate, hil:
    app.command()(command)
