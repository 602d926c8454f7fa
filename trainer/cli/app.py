"""The subcommands of `heatpilot`."""

from typer import Typer

from heatpilot.trainer.cli.continual import continual
from heatpilot.trainer.cli.data import data
from heatpilot.trainer.cli.demo import demo
from heatpilot.trainer.cli.evaluate import evaluate
from heatpilot.trainer.cli.export import export
from heatpilot.trainer.cli.fit import fit
from heatpilot.trainer.cli.fleet import fleet
from heatpilot.trainer.cli.health import health
from heatpilot.trainer.cli.hil import hil
from heatpilot.trainer.cli.init import init
from heatpilot.trainer.cli.rollout import rollout
from heatpilot.trainer.cli.train import train
from heatpilot.trainer.cli.transfer import transfer

app = Typer(
    help="Train a controller that makes a heat pump cheaper to run. Start with: heatpilot demo",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for panel, commands in {
    "One home": (demo, init, data, fit, transfer, train, export, evaluate, hil),
    "Many homes": (fleet, rollout, health),
    "Research": (continual,),
}.items():
    for command in commands:
        app.command(rich_help_panel=panel)(command)
