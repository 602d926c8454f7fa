"""What the commands share: reading their inputs, and showing progress and results."""

import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from threading import Event

from rich.progress import BarColumn, Progress, TextColumn, TimeRemainingColumn
from typer import Exit

from heatpilot.shared.actor_file import ACTOR_NAME
from heatpilot.trainer.algorithms.trainer import Trainer
from heatpilot.trainer.cli.console import INTERRUPTED, note, notes, show, table_of_figures
from heatpilot.trainer.data.season import Split
from heatpilot.trainer.data.sources import load_split
from heatpilot.trainer.evaluation import summary_text
from heatpilot.trainer.evaluation.results import Comparison, Contender
from heatpilot.trainer.evaluation.wet import summary_text as wet_text
from heatpilot.trainer.evaluation.wet.compare import WetComparison
from heatpilot.trainer.pipeline.job import AnyComparison, Job, run_job
from heatpilot.trainer.pipeline.run_folder import REPORT_NAME
from heatpilot.trainer.sim.house import House
from heatpilot.trainer.sim.house_file import EXAMPLE_HOUSE, read_house, require_enough_heat

_NAMES: dict[Contender, str] = {
    "actor": "Actor",
    "gateway": "Actor, imperfect inputs",
    "thermostat": "Tuned thermostat",
    "mpc": "MPC, perfect foresight",
}


def read_inputs(
    building: Path | None, weather: Path | None, prices: Path | None
) -> tuple[House, Split]:
    house = read_house(building or EXAMPLE_HOUSE)
    return house, read_split(house, building or house.name, weather, prices)


def read_split(house: House, source: object, weather: Path | None, prices: Path | None) -> Split:
    split = load_split(weather, prices, house.timezone)
    require_enough_heat(house, split, source)
    for assumption in split.assumptions:
        note(assumption)
    return split


@contextmanager
def on_stop_signal(handle: Callable[[], None]) -> Iterator[None]:
    """Within the block, Ctrl-C and a polite kill call `handle`."""
    kinds = signal.SIGINT, signal.SIGTERM
    before = {kind: signal.signal(kind, lambda *_: handle()) for kind in kinds}
    try:
        yield
    finally:
        for kind, handler in before.items():
            signal.signal(kind, handler)


def run_with_progress(
    job: Job, out: Path, *, resume: bool = False, overwrite: bool = False
) -> AnyComparison:
    """Ctrl-C or a polite kill lets the update in hand finish, and saves the run."""
    stopping, yardstick = Event(), "a usual winter's bill" if job.house.wet else "MPC"
    columns = BarColumn(20), TimeRemainingColumn(), TextColumn("{task.description}")
    bar = Progress(*columns, console=notes, transient=True, disable=not notes.is_terminal)
    with on_stop_signal(stopping.set), bar:
        task = bar.add_task("Preparing", total=job.settings.updates)

        def go_on(trainer: Trainer) -> bool:
            point = trainer.curve[-1]
            status = (
                f"{point.cost_gap_percent:+.1f} % over {yardstick}, "
                f"{point.out_of_band_percent:.2f} % out of band"
            )
            bar.update(task, completed=trainer.update, description=status)
            if point.update == trainer.update and not notes.is_terminal:
                note(f"Update {trainer.update} of {trainer.updates}: {status}")
            return not stopping.is_set()

        comparison = run_job(job, out, resume=resume, overwrite=overwrite, go_on=go_on)
    if comparison is None:
        note(f"Stopped, and saved in {out}. To go on, repeat the command with --resume.")
        raise Exit(INTERRUPTED)
    return comparison


def print_table(comparison: AnyComparison) -> None:
    weeks = len(comparison.weeks)
    show(f"{comparison.house.name}, simulated for {weeks} test weeks on {comparison.data_source}")
    if isinstance(comparison, WetComparison):
        _print_wet_scores(comparison)
    else:
        _print_scores(comparison)


def _print_wet_scores(comparison: WetComparison) -> None:
    names = list(comparison.scores)
    table = table_of_figures([""], [wet_text.NAMES[name] for name in names])
    table.add_row("Saving, %", *(f"{comparison.saving_percent(name):z.1f}" for name in names))
    for label, field, decimals in wet_text.SCORE_ROWS:
        figures = (getattr(scores, field)[0] for scores in comparison.scores.values())
        table.add_row(label, *(f"{figure:.{decimals}f}" for figure in figures))
    show(table)
    show(wet_text.verdict(comparison))
    for source, percent in wet_text.sources(comparison).items():
        show(f"  {source}: {wet_text.money(percent, comparison)}")
    for sentence in wet_text.reservations(comparison):
        show(sentence)


def _print_scores(comparison: Comparison) -> None:
    headings = (
        "Cost\na week",
        "Over\nMPC",
        "Out of\nband",
        "Largest\nmiss",
        "Change\na step",
        "Starts\na day",
    )
    table = table_of_figures([""], headings)
    for name, scores in comparison.scores.items():
        table.add_row(
            _NAMES[name],
            f"{scores.cost:.2f}",
            f"{comparison.cost_gap_percent(name):+.1f} %",
            f"{scores.out_of_band_percent:.2f} %",
            f"{scores.max_deviation_k:.2f} K",
            f"{scores.roughness:.3f}",
            f"{scores.starts_per_day:.1f}",
        )
    show(table)
    show(
        f"Saving against the tuned thermostat: {comparison.saving_percent():.1f} %, "
        f"or {comparison.saving_percent('gateway'):.1f} % with a gateway's imperfect inputs"
    )
    if season := comparison.season:
        house = comparison.house
        sentences = (
            *(
                summary_text.verdict(rival, saving, house)
                for rival, saving in season.against.items()
            ),
            summary_text.comfort_sentence(season),
            *summary_text.reservations(season, house),
        )
        money = " in the prices' currency," if summary_text.has_money(house) else ""
        show(f"\nA heating season,{money} with those inputs and counting heat left in the walls:")
        show("".join(f"  {sentence}\n" for sentence in sentences))


def print_outcome(comparison: AnyComparison, out: Path) -> None:
    print_table(comparison)
    show(f"Actor:  {out / ACTOR_NAME}\nReport: {out / REPORT_NAME}")
