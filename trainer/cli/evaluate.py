"""`heatpilot evaluate`."""

import json
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from heatpilot.trainer.cli.options import Building, Prices, Weather


def evaluate(
    actor: Annotated[Path, Argument(help="An actor file, or the folder that holds one.")],
    building: Building = None,
    weather: Weather = None,
    prices: Prices = None,
    as_json: Annotated[bool, Option("--json", help="Print JSON in place of the table.")] = False,
) -> None:
    """Score an actor behind the guard on the test weeks, beside a tuned thermostat and MPC.

    Example: heatpilot evaluate run/actor.onnx --prices prices.csv
    """
    from heatpilot.shared.actor_file import ACTOR_NAME, ActorFile
    from heatpilot.trainer.cli.terminal import print_table, read_split
    from heatpilot.trainer.evaluation.comparison import compare, metrics_of
    from heatpilot.trainer.evaluation.house_choice import house_for

    file = ActorFile.load(actor / ACTOR_NAME if actor.is_dir() else actor)
    house = house_for(file, building)
    comparison = compare(file, house, read_split(house, building or actor, weather, prices))
    if as_json:
        print(json.dumps(metrics_of(comparison), indent=2))
    else:
        print_table(comparison)
