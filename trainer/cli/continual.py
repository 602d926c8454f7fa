"""`heatpilot continual`."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Context, Option

from heatpilot.trainer.cli import log_options
from heatpilot.trainer.cli.options import Boptest, Boundary, Config, Device, Overwrite, Seed
from heatpilot.trainer.data.logs.choices import LogChoices


def continual(
    context: Context,
    out: Annotated[Path, Option(metavar="DIR", help="For each task's actor, and the report.")],
    task: Annotated[
        list[str] | None,
        Option(
            metavar="NAME|FILE",
            help="compressor, three-actuators, a house file or a house's log. Repeat it for each.",
            show_default="compressor, three-actuators, compressor",
        ),
    ] = None,
    boptest: Boptest = "twin",
    boundary: Boundary = None,
    preset: Annotated[
        Literal["default", "paper"] | None,
        Option(case_sensitive=False, help="Our learner, or the paper's.", show_default="default"),
    ] = None,
    source: Annotated[
        Path | None,
        Option("--from", metavar="RUN", help="Go on with an earlier run's world model."),
    ] = None,
    config: Config = None,
    seed: Seed = None,
    device: Device = None,
    overwrite: Overwrite = False,
    column: log_options.Column = None,
    indoor: log_options.Indoor = None,
    outdoor: log_options.Outdoor = None,
    solar: log_options.Solar = None,
    heat: log_options.Heat = None,
    electric: log_options.Electric = None,
    mode: log_options.Mode = None,
    time: log_options.Time = None,
    heat_unit: log_options.HeatUnit = None,
    temperature_unit: log_options.TemperatureUnit = None,
    timezone: log_options.Timezone = None,
    date_order: log_options.DateOrder = None,
    weather: log_options.Weather = None,
) -> None:
    """Learn one plant after another from a few days of real steps, with one world model.

    The three default tasks take several minutes.

    Example: heatpilot continual --out run
    """
    from heatpilot.trainer.cli.black_box import print_stages
    from heatpilot.trainer.cli.console import note, show
    from heatpilot.trainer.pipeline.run_folder import REPORT_NAME
    from heatpilot.trainer.research.continual.sequence import TaskSequence
    from heatpilot.trainer.research.continual.settings import read_plant_settings
    from heatpilot.trainer.research.continual.tasks import PAPER_TASKS, open_tasks
    from heatpilot.trainer.research.continual.world_model import WorldModel

    model = WorldModel.load(source) if source else None
    defaults = {"preset": model.preset} if model else {}
    settings = read_plant_settings(config, defaults, preset=preset, seed=seed, device=device)
    choices = LogChoices(**log_options.choices_in(context))
    with open_tasks(task or PAPER_TASKS, boptest or "twin", boundary, choices, note) as tasks:
        print_stages(TaskSequence(tasks, settings, model, tell=note).run(out, overwrite=overwrite))
    show(f"Actors: {out / 'task-*'}\nReport: {out / REPORT_NAME}")
