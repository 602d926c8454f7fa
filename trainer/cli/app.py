"""The subcommands of `heatpilot`."""

from typing import Annotated

from typer import Exit, Option, Typer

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
from heatpilot.trainer.cli.learn import learn
from heatpilot.trainer.cli.rollout import rollout
from heatpilot.trainer.cli.train import train
from heatpilot.trainer.cli.transfer import transfer

app = Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["--help", "-h"]},
)
for panel, commands in {
    "One home": (demo, init, learn, data, fit, transfer, train, export, evaluate, hil),
    "Many homes": (fleet, health),
    "Research": (continual,),
}.items():
    for command in commands:
        app.command(rich_help_panel=panel)(command)
app.add_typer(rollout, rich_help_panel="Many homes")


def _print_version(is_asked: bool) -> None:
    if is_asked:
        from importlib.metadata import version

        print(f"heatpilot {version('heatpilot')}")
        raise Exit


@app.callback()
def heatpilot(
    version: Annotated[
        bool, Option("--version", callback=_print_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Train a controller that makes a heat pump cheaper to run.

    Example: heatpilot demo
    """
