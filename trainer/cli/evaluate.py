"""`heatpilot evaluate`."""

import json
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from heatpilot.trainer.cli.case_options import Period, Tariff, boundary_for, refuse_without_case
from heatpilot.trainer.cli.options import Boptest, Boundary, Building, Prices, Weather


def evaluate(
    actor: Annotated[
        Path, Argument(metavar="ACTOR", help="A file, a run's folder, starter, wet or boptest.")
    ],
    building: Building = None,
    weather: Weather = None,
    prices: Prices = None,
    boptest: Boptest = None,
    period: Period = None,
    tariff: Tariff = None,
    boundary: Boundary = None,
    points: Annotated[
        Path | None, Option(metavar="FILE", help="Point names as TOML, for another test case.")
    ] = None,
    as_json: Annotated[bool, Option("--json", help="Print JSON in place of the table.")] = False,
) -> None:
    """Score an actor behind the guard on the test weeks, beside a tuned thermostat and MPC.

    For a wet home: beside the pump left alone and a tuned rule.

    With --boptest: by BOPTEST's KPIs, beside the built-in PI, in one --period or both.

    Example: heatpilot evaluate run/actor.onnx --prices prices.csv
    """
    from heatpilot.shared.actor_file import ActorFile
    from heatpilot.trainer.evaluation.kpis import target_for
    from heatpilot.trainer.pipeline.run_folder import find_actor

    file = ActorFile.load(find_actor(actor))
    if (target := target_for(file, boptest, building)) is not None:
        from heatpilot.trainer.cli.case_scores import evaluate_on_case

        boundary = boundary_for(boundary, building, weather, prices)
        evaluate_on_case(file, target, period, tariff, boundary, points, as_json=as_json)
        return
    refuse_without_case(period=period, tariff=tariff, boundary=boundary, points=points)

    from heatpilot.trainer.cli.terminal import print_table, read_split
    from heatpilot.trainer.pipeline.job import compare_actor, record_of
    from heatpilot.trainer.sim.house_file import house_for

    house = house_for(file, building)
    comparison = compare_actor(file, house, read_split(house, building or actor, weather, prices))
    if as_json:
        print(json.dumps(record_of(comparison), indent=2))
    else:
        print_table(comparison)
