"""Runs a fleet, and shows its progress and its result."""

from collections.abc import Sequence
from pathlib import Path
from statistics import mean

from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn
from typer import Exit

from heatpilot.shared.validation import UserError
from heatpilot.trainer.algorithms.devices import require_device, should_compile
from heatpilot.trainer.cli.console import INTERRUPTED, note, notes, show
from heatpilot.trainer.cli.terminal import on_stop_signal
from heatpilot.trainer.data.tables.table import listed
from heatpilot.trainer.pipeline.fleet import folder
from heatpilot.trainer.pipeline.fleet.folder import HomeResult
from heatpilot.trainer.pipeline.fleet.listing import list_homes
from heatpilot.trainer.pipeline.fleet.report import Summary, summarise, write_report
from heatpilot.trainer.pipeline.fleet.run import FleetRun
from heatpilot.trainer.pipeline.fleet.settings import FleetJob
from heatpilot.trainer.pipeline.fleet.workers import Workers, start_workers
from heatpilot.trainer.pipeline.run_folder import REPORT_NAME, RunFolder


def run_fleet(
    job: FleetJob, source: Path, out: Path, overwrite: bool, count: int | None, address: str | None
) -> None:
    if source.resolve() == out.resolve():
        raise UserError(f"{out}: holds the homes themselves; choose another --out")
    if job.settings.device not in ("cpu", "cuda"):
        raise UserError("a fleet takes --device cuda; choose its GPUs with CUDA_VISIBLE_DEVICES")
    if address is None:
        should_compile(job.settings.compile, require_device(job.settings.device))
    homes, left_out = list_homes(source)
    run = FleetRun(job, homes, out)
    run.require_readable_series()
    for sentence in left_out:
        note(sentence)

    with RunFolder.claim(out):
        folder.require_own_folder(out)
        sites = run.unfinished(overwrite)
        note(f"{len(homes):,} homes, of which {len(homes) - len(sites):,} are already finished.")
        if sites:
            _run_until_stopped(run, sites, count, address, job.is_on_gpu)
        summary = summarise(out, homes)
        write_report(out, summary)
        kept = (path.name for path in sorted(out.iterdir()) if path.name not in homes)
        if unlisted := [name for name in kept if folder.holds_actor(out / name)]:
            note(f"No longer listed, but still in {out}: {listed(unlisted, 5)}.")
    _show_summary(summary, out)
    if len(summary.having("failed")) == len(homes):
        raise UserError(f"{source}: every home failed, first with: {summary.rows[0]['reason']}")


def _run_until_stopped(
    run: FleetRun, sites: Sequence[str], count: int | None, address: str | None, on_gpu: bool
) -> None:
    def stop() -> None:
        raise KeyboardInterrupt

    try:
        # One home has no use for a second process.
        with (
            on_stop_signal(stop),
            start_workers(1 if len(sites) == 1 else count, address, on_gpu) as workers,
        ):
            _run_with_progress(run, sites, workers)
    except KeyboardInterrupt:
        note("Stopped. Finished homes are kept; to go on, repeat the command.")
        raise Exit(INTERRUPTED) from None


def _run_with_progress(run: FleetRun, sites: Sequence[str], workers: Workers) -> None:
    columns = BarColumn(20), MofNCompleteColumn(), TimeRemainingColumn()
    progress = Progress(
        *columns,
        console=notes,
        transient=True,
        disable=not notes.is_terminal,
        speed_estimate_period=3600,
    )
    with progress:
        task = progress.add_task("", total=len(sites))

        def tell(site: str, outcome: HomeResult) -> None:
            progress.advance(task)
            if outcome.reason or not notes.is_terminal:
                note(": ".join(filter(None, (site, outcome.status, outcome.reason))))

        run.run(sites, workers, tell)


def _show_summary(summary: Summary, out: Path) -> None:
    statuses = "released", "withheld", "failed"
    show(", ".join(f"{len(summary.having(status)):,} {status}" for status in statuses))
    if summary.having("released"):
        saving, misses = (mean(summary.figures(f"{n}_percent")) for n in ("saving", "out_of_band"))
        gaps = summary.figures("cost_gap_percent")
        over_mpc = f"{mean(gaps):+.1f} % over MPC and " if gaps else ""
        show(
            f"Simulated on {summary.data}, a released home costs on average {abs(saving):.1f} % "
            f"{'more' if saving < 0 else 'less'} than with its {summary.baseline}, at "
            f"{over_mpc}{misses:.2f} % out of band."
        )
    if dearer := summary.dearer_on_gateway():
        show(f"With a gateway's imperfect inputs, the thermostat is cheaper in {dearer:,} of them.")
    if load := summary.load:
        show(
            f"The summed load peaks at {load.fleet_kw.max():,.{load.decimals}f} kW, and with "
            f"thermostats at {load.thermostats_kw.max():,.{load.decimals}f} kW."
        )
    show(f"Table:  {out / folder.CSV_NAME}\nReport: {out / REPORT_NAME}")
