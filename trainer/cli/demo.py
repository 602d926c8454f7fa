"""`heatpilot demo`."""

from datetime import datetime
from pathlib import Path
from typing import Annotated

from typer import Option

from heatpilot.trainer.cli.options import Config, Device, Overwrite


def demo(
    out: Annotated[
        Path | None,
        Option(
            metavar="DIR", help="For the actor and its report.", show_default="runs/demo-<time>"
        ),
    ] = None,
    config: Config = None,
    device: Device = None,
    overwrite: Overwrite = False,
) -> None:
    """Tune an actor for a home with a floor, a tank and PV, and run it for a week over MQTT.

    Example: heatpilot demo --out runs/first
    """
    from heatpilot.shared.actor_file import ACTOR_NAME
    from heatpilot.trainer.algorithms.settings import read_settings
    from heatpilot.trainer.cli.console import note
    from heatpilot.trainer.cli.terminal import print_outcome, read_inputs, run_with_progress
    from heatpilot.trainer.hil.play import play_week
    from heatpilot.trainer.pipeline.checkpoint import choose_source
    from heatpilot.trainer.pipeline.job import Job, default_settings
    from heatpilot.trainer.sim.house_file import EXAMPLE_WET_HOME
    from heatpilot.trainer.tasks.transfer import Transfer

    out = out or Path("runs", f"demo-{datetime.now().astimezone():%Y%m%d-%H%M%S}")
    house, split = read_inputs(EXAMPLE_WET_HOME, None, None)
    settings = read_settings(config, None, default_settings(house, fine_tunes=True), device=device)
    job = Job(house, split, settings, Transfer(choose_source(None, house)))
    comparison = run_with_progress(job, out, overwrite=overwrite)

    note("Playing the first test week to the edge agent, through a broker.")
    played = play_week(out / ACTOR_NAME, job.house, job.split.test[0])
    note(
        f"The agent made {played.indoor_c.size} decisions over MQTT. The room was between "
        f"{played.indoor_c.min():.1f} and {played.indoor_c.max():.1f} degC."
    )
    print_outcome(comparison, out)
