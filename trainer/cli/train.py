"""`heatpilot train`."""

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


def train(
    out: Out,
    building: Building = None,
    boptest: Boptest = None,
    boundary: Boundary = None,
    weather: Weather = None,
    prices: Prices = None,
    config: Config = None,
    seed: Seed = None,
    device: Device = None,
    resume: Resume = False,
    overwrite: Overwrite = False,
) -> None:
    """Train an actor from scratch, for your house, the example house or BOPTEST.

    Example: heatpilot train --building house.toml --prices prices.csv --out run
    """
    from heatpilot.trainer.algorithms.settings import read_settings
    from heatpilot.trainer.cli.terminal import print_outcome, read_inputs, run_with_progress
    from heatpilot.trainer.pipeline.job import Job, default_settings

    if case := chosen_case(boptest, boundary, building, weather, prices, resume):
        from heatpilot.trainer.cli.black_box import learn_case

        learn_case(*case, out, config, seed=seed, device=device, overwrite=overwrite)
        return
    house, split = read_inputs(building, weather, prices)
    preset = default_settings(house, fine_tunes=False)
    job = Job(house, split, read_settings(config, seed, preset, device=device))
    print_outcome(run_with_progress(job, out, resume=resume, overwrite=overwrite), out)
