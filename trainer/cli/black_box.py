"""What the commands that learn a black box share."""

from pathlib import Path

from heatpilot.shared.actor_file import ACTOR_NAME
from heatpilot.trainer.cli.console import note, show, table_of_figures
from heatpilot.trainer.pipeline.run_folder import REPORT_NAME
from heatpilot.trainer.research.continual.results import TaskResult, error_growth_percent
from heatpilot.trainer.research.continual.sequence import TaskSequence
from heatpilot.trainer.research.continual.settings import read_plant_settings
from heatpilot.trainer.research.continual.tasks import case_task
from heatpilot.trainer.sim.boptest.opening import open_case
from heatpilot.trainer.tasks.transfer import Transfer


def learn_case(
    target: str,
    boundary: Path | None,
    out: Path,
    config: Path | None,
    *,
    seed: int | None,
    device: str | None,
    overwrite: bool,
    transfer: Transfer | None = None,
) -> None:
    """`train` and `transfer` on BOPTEST's case: its compressor alone, with no rival."""
    settings = read_plant_settings(config, {"model_free_episodes": 0}, seed=seed, device=device)
    with open_case(target, boundary, tell=note) as case:
        sequence = TaskSequence([case_task(case, 1)], settings, transfer=transfer, tell=note)
        print_stages(sequence.run(out, in_folders=False, overwrite=overwrite))
    show(f"Actor:  {out / ACTOR_NAME}\nReport: {out / REPORT_NAME}")


def print_stages(stages: list[TaskResult]) -> None:
    for number, stage in enumerate(stages, 1):
        learned = f"{stage.real_steps:,} real steps, {stage.seconds:.0f} s"
        scored = f"; scoring took {stage.scoring_steps:,} steps more" if stage.scoring_steps else ""
        show(f"Task {number}, {stage.task}: {learned}{scored}")
        if not (curves := stage.curves):
            continue
        headings = [f"{m}\n{curves.cost_unit} / K h" for m in curves.baseline]
        table = table_of_figures([""], [*headings, "Starts\na day", "Steps to\nbeat it"])
        rows = {curves.baseline_name: (curves.baseline, "")}
        for learner, points in curves.learners.items():
            steps = curves.steps_to_beat(learner)
            beaten = f"over {points[-1].real_steps:,}" if steps is None else f"{steps:,}"
            rows[learner] = points[-1].marks, beaten
        for name, (marks, beaten) in rows.items():
            cells = [f"{mark.cost:.3f} / {mark.discomfort_k_h:.2f}" for mark in marks.values()]
            starts = ", ".join(f"{mark.starts_per_day:.0f}" for mark in marks.values())
            table.add_row(name, *cells, starts, beaten)
        show(table)
    for task, error_k in stages[-1].errors_k.items():
        growth = error_growth_percent(stages, task)
        raised = "" if growth is None else f"; other tasks raised that by {growth:+.1f} % at most"
        show(f"The world model misses {task} by {error_k:.2f} K{raised}.")
