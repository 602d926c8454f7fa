"""`heatpilot fleet`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from heatpilot.trainer.cli.options import Config, Device, Prices, Seed, Weather

_WHERE = "Where it runs"


def fleet(
    homes: Annotated[
        Path,
        Argument(
            metavar="FOLDER_OR_TABLE",
            help="A folder of house files and logs, or a CSV with a row for each home.",
        ),
    ],
    out: Annotated[Path, Option(metavar="DIR", help="For a folder a home, and the report.")],
    like: Annotated[
        Path | None,
        Option(metavar="FILE", help="Logs and rows take its pump, tariff, schedule and clock."),
    ] = None,
    sources: Annotated[
        list[Path] | None,
        Option(
            "--from",
            metavar="RUN_OR_MODEL",
            help="An actor to start from. Of several, each home takes the best for it.",
            show_default="starter",
        ),
    ] = None,
    weather: Weather = None,
    prices: Prices = None,
    config: Config = None,
    seed: Seed = None,
    resume: Annotated[
        bool, Option("--resume", help="Keep the finished homes, as it does anyway.")
    ] = False,
    overwrite: Annotated[
        bool, Option("--overwrite", help="Redo finished homes whose inputs or settings changed.")
    ] = False,
    device: Device = None,
    workers: Annotated[
        int | None,
        Option(
            metavar="N",
            min=1,
            max=1024,
            help="Processes on this machine.",
            show_default="one a core",
            rich_help_panel=_WHERE,
        ),
    ] = None,
    ray_address: Annotated[
        str | None,
        Option(metavar="HOST:PORT", help="A Ray cluster's head.", rich_help_panel=_WHERE),
    ] = None,
    batch: Annotated[
        int | None,
        Option(
            metavar="N",
            min=1,
            max=1024,
            help="Homes that train at once.",
            show_default="16, or 128 on a GPU",
            rich_help_panel=_WHERE,
        ),
    ] = None,
) -> None:
    """Train an actor for each of many homes, and release those that beat their baseline.

    Example: heatpilot fleet homes/ --prices prices.csv --out fleet
    """
    from heatpilot.shared.validation import UserError

    if not homes.exists():
        raise UserError(f"{homes}: no such folder or table")
    if workers and ray_address:
        raise UserError("--workers is for this machine, and a cluster has its own; leave it out")

    from heatpilot.models import WET_ACTOR
    from heatpilot.shared.wet_spec import is_wet
    from heatpilot.trainer.algorithms.settings import read_settings
    from heatpilot.trainer.cli.fleet_terminal import run_fleet
    from heatpilot.trainer.pipeline.checkpoint import choose_source
    from heatpilot.trainer.pipeline.fleet.settings import FLEET_TUNING, FleetJob
    from heatpilot.trainer.sim.house_file import read_house
    from heatpilot.trainer.tasks.wet.training import WET_FINE_TUNING

    given = [choose_source(source) for source in sources or ()]
    wet = [source for source in given if is_wet(source.actor.spec)]
    if len(wet) > 1:
        raise UserError("--from: give at most one source for the wet homes")
    job = FleetJob(
        read_settings(config, seed, FLEET_TUNING, device=device),
        tuple(s for s in given if not is_wet(s.actor.spec)) or (choose_source(None),),
        read_settings(config, seed, WET_FINE_TUNING, device="cpu"),
        wet[0] if wet else choose_source(WET_ACTOR.parent),
        weather,
        prices,
        read_house(like) if like else None,
        batch,
    )
    run_fleet(job, homes, out, overwrite, workers, ray_address)
