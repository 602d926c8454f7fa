"""`heatpilot hil`."""

import re
from contextlib import ExitStack
from datetime import datetime
from pathlib import Path
from typing import Annotated

from typer import Exit, Option

from heatpilot.shared.topics import SITE_PATTERN
from heatpilot.shared.validation import UserError, read_text, validate
from heatpilot.trainer.cli.case_options import Period, Tariff, boundary_for, refuse_without_case
from heatpilot.trainer.cli.options import Boptest, Boundary, Building, Overwrite, Prices, Weather


def hil(
    actor: Annotated[
        Path | None,
        Option(
            metavar="FILE",
            help="Or a run's folder, starter, wet or boptest.",
            show_default="the agent's own",
        ),
    ] = None,
    building: Building = None,
    weather: Weather = None,
    prices: Prices = None,
    boptest: Boptest = None,
    period: Period = None,
    tariff: Tariff = None,
    boundary: Boundary = None,
    scenario: Annotated[
        Path | None,
        Option(metavar="FILE", help="Faults to play: a TOML file, faults, winter or year."),
    ] = None,
    broker: Annotated[
        str | None, Option(metavar="HOST:PORT", help="Without it, an embedded broker.")
    ] = None,
    username: Annotated[str | None, Option(metavar="NAME", help="For the broker.")] = None,
    password_file: Annotated[Path | None, Option(metavar="FILE", help="For the broker.")] = None,
    ca_file: Annotated[Path | None, Option(metavar="FILE", help="Turns on TLS.")] = None,
    site: Annotated[
        str | None, Option(metavar="NAME", help="Play to the agent of this site, and start none.")
    ] = None,
    real_time: Annotated[bool, Option("--real-time", help="A step takes 15 minutes.")] = False,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="For the reports.", show_default="runs/hil-<time>")
    ] = None,
    overwrite: Overwrite = False,
) -> None:
    """Play a simulated house to the edge agent over MQTT.

    Exits 0 if the agent passes, and 1 if it fails.

    Example: heatpilot hil --actor run/actor.onnx --scenario faults
    """
    if site is not None and not (broker and re.fullmatch(SITE_PATTERN, site)):
        raise UserError("--site takes the site name of a running agent, and needs --broker")
    if site is not None and not site.startswith("hil"):
        raise UserError(
            "--site must begin with hil, so that no real house gets made-up readings; "
            "start an agent with HEATPILOT_SITE=hil"
        )
    if (username or password_file or ca_file) and not broker:
        raise UserError("--username, --password-file and --ca-file need --broker")

    from rich.progress import Progress

    from heatpilot.models import WET_ACTOR
    from heatpilot.shared.actor_file import ActorFile
    from heatpilot.shared.broker import Broker
    from heatpilot.trainer.cli.console import note, notes
    from heatpilot.trainer.evaluation.kpis import target_for
    from heatpilot.trainer.hil.bench import agent_settings, case_agent_settings, open_bench
    from heatpilot.trainer.hil.checks import judge
    from heatpilot.trainer.hil.homes import case_home, house_home, require_case_playable, season_for
    from heatpilot.trainer.hil.play import play_home
    from heatpilot.trainer.hil.report import FILES, write_reports
    from heatpilot.trainer.hil.scenario import Scenario, read_scenario
    from heatpilot.trainer.hil.wet_home import scenario_for
    from heatpilot.trainer.pipeline.run_folder import find_actor
    from heatpilot.trainer.sim.boptest.facts import PERIOD_DAYS, period_named, tariff_named
    from heatpilot.trainer.sim.boptest.opening import open_case
    from heatpilot.trainer.sim.house_file import house_for

    password = read_text(password_file).rstrip("\r\n") if password_file else None
    login = {"username": username, "password": password, "ca_file": ca_file}
    address = None if broker is None else validate(Broker, login, "--broker").at(broker)
    actor_is_default, actor = actor is None, find_actor(actor or Path("starter"))
    actor_file = ActorFile.load(actor)
    target = target_for(actor_file, boptest, building)
    script = Scenario() if target is None else Scenario(days=PERIOD_DAYS)
    script = read_scenario(scenario) if scenario else script
    out = out or Path("runs", f"hil-{datetime.now().astimezone():%Y%m%d-%H%M%S-%f}")
    if not overwrite and any((out / name).exists() for name in FILES):
        raise UserError(f"{out}: already holds a report; choose another --out, or --overwrite")

    with ExitStack() as stack:
        if target is None:
            refuse_without_case(period=period, tariff=tariff, boundary=boundary)
            case, house = None, house_for(actor_file, building)
            script = scenario_for(house, script)
            if actor_is_default and (house.wet or script.output != "modulation"):
                actor = WET_ACTOR
            timezone = house.timezone or actor_file.info.timezone
            season = season_for(script, weather, prices, timezone, tell=note)
            settings = agent_settings(actor, house, season.timezone, script, real_time=real_time)
            home = house_home(house, season, script, real_time)
        else:
            require_case_playable(script)
            settings = case_agent_settings(actor, real_time=real_time)
            boundary = boundary_for(boundary, building, weather, prices)
            days = period_named("peak" if period is None else period)
            case = stack.enter_context(open_case(target, boundary, tariff_named(tariff), tell=note))
            home = case_home(case, actor_file, days, script, real_time)
        bench = stack.enter_context(open_bench(None if site else settings, address, site=site))
        try:
            out.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise UserError(f"{out}: {error.strerror}; choose another --out") from None
        with Progress(console=notes, transient=True, disable=not notes.is_terminal) as progress:
            task = progress.add_task("Playing", total=script.steps)
            played = play_home(
                bench, script, home, real_time=real_time, on_step=lambda _: progress.advance(task)
            )
        if case and played.exchanges and not real_time:
            totals = case.kpis()[0]
            print(
                f"{home.name}: cost_tot {totals.cost_tot:.3f} EUR/m², "
                f"tdis_tot {totals.tdis_tot:.2f} K h"
            )
    checks = judge(played)
    write_reports(out, played, checks)
    for check in checks:
        print(f"{'pass' if check.passed else 'FAIL'}  {check.name:16}  {check.detail}")
    passed = all(check.passed for check in checks)
    verdict = "Passed" if passed else "Failed"
    print(f"{verdict} in {played.seconds:.1f} s. Report: {out / 'report.html'}")
    raise Exit(0 if passed else 1)
