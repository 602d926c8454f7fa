"""`heatpilot export`."""

from pathlib import Path
from typing import Annotated

from typer import Argument


def export(
    run: Annotated[Path, Argument(metavar="RUN", help="A run's folder, finished or not.")],
) -> None:
    """Write a run's best actor so far to RUN/actor.onnx, checked against torch.

    Example: heatpilot export run
    """
    from heatpilot.trainer.pipeline.job import export_run

    print(export_run(run))
