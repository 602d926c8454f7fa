"""`heatpilot transfer`."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Option

from heatpilot.trainer.cli.case_options import chosen_case
from heatpilot.trainer.cli.options import (
    Boptest,
    Boundary,
    Building,
    Config,
    Device,
    Out,
    Overwrite,
    Prices,
    Resume,
    Seed,
    Weather,
)


def transfer(
    out: Out,
    building: Building = None,
    boptest: Boptest = None,
    boundary: Boundary = None,
    source: Annotated[
        Path | None,
        Option(
            "--from",
            metavar="RUN_OR_MODEL",
            help="A run's folder, an actor file, or a shipped model's name.",
            show_default="starter, or wet",
        ),
    ] = None,
    regime: Annotated[
        Literal["zero-shot", "independent", "frozen", "full"],
        Option(case_sensitive=False, help="How much of the source is kept. Full is Trans-SAC."),
    ] = "full",
    weather: Weather = None,
    prices: Prices = None,
    config: Config = None,
    seed: Seed = None,
    device: Device = None,
    resume: Resume = False,
    overwrite: Overwrite = False,
) -> None:
    """Adapt a trained actor to your house, which is quicker than training one.

    Example: heatpilot transfer --building house.toml --out run
    """
    from heatpilot.shared.validation import UserError
    from heatpilot.trainer.algorithms.settings import read_settings
    from heatpilot.trainer.cli.console import note
    from heatpilot.trainer.cli.terminal import print_outcome, read_inputs, run_with_progress
    from heatpilot.trainer.pipeline.checkpoint import choose_source
    from heatpilot.trainer.pipeline.job import Job, default_settings
    from heatpilot.trainer.research.regimes import REGIMES, describe_choice
    from heatpilot.trainer.tasks.transfer import Transfer

    if case := chosen_case(boptest, boundary, building, weather, prices, resume):
        from heatpilot.trainer.cli.black_box import learn_case

        start = Transfer(choose_source(source), REGIMES[regime])
        learn_case(
            *case, out, config, seed=seed, device=device, overwrite=overwrite, transfer=start
        )
        return
    if not building:
        raise UserError("name the house with --building FILE, or give --boptest")
    house, split = read_inputs(building, weather, prices)
    # An independent learner starts from random weights, and needs the whole course.
    preset = default_settings(house, fine_tunes=regime != "independent")
    settings = read_settings(config, seed, preset, device=device)
    chosen = choose_source(source, house)
    note(f"Starting from {chosen.name}." if house.wet else describe_choice(chosen, house))
    job = Job(house, split, settings, Transfer(chosen, REGIMES[regime]))
    print_outcome(run_with_progress(job, out, resume=resume, overwrite=overwrite), out)
