"""`heatpilot demo`."""

from datetime import datetime
from pathlib import Path
from typing import Annotated

from typer import Option

from heatpilot.trainer.cli.options import Config, Device, Overwrite

_BRIEFLY = {"updates": 500, "validations": 10, "practice_weeks": 256}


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
    """Train briefly on the example house, then let the edge agent run it for a week over MQTT.

    Example: heatpilot demo --out runs/first
    """
    from heatpilot.shared.actor_file import ACTOR_NAME
    from heatpilot.trainer.algorithms.settings import read_settings
    from heatpilot.trainer.cli.console import note
    from heatpilot.trainer.cli.terminal import print_outcome, read_inputs, run_with_progress
    from heatpilot.trainer.hil.play import play_week
    from heatpilot.trainer.pipeline.job import Job

    out = out or Path("runs", f"demo-{datetime.now().astimezone():%Y%m%d-%H%M%S}")
    job = Job(*read_inputs(None, None, None), read_settings(config, None, _BRIEFLY, device=device))
    comparison = run_with_progress(job, out, overwrite=overwrite)

    note("Playing the first test week to the edge agent, through a broker.")
    played = play_week(out / ACTOR_NAME, job.house, job.split.test[0])
    apart_k = abs(played.indoor_c[0] - comparison.runs["actor"].indoor_c[0]).max()
    note(
        f"The agent made {played.modulation.size} decisions over MQTT. The room stayed within "
        f"{apart_k:.1g} K of the run that is scored below."
    )
    print_outcome(comparison, out)
