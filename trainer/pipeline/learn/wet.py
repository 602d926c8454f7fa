"""A round for a wet home: its fit, the file that keeps it, and a candidate for the gate."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, Literal

import numpy as np
import torch

from heatpilot.shared.actor_file import ACTOR_NAME, ActorFile
from heatpilot.shared.files import write_atomically
from heatpilot.shared.learning import LearnerSetup
from heatpilot.shared.steps import STEPS_PER_DAY
from heatpilot.shared.validation import Frozen
from heatpilot.trainer.algorithms.settings import TrainingSettings
from heatpilot.trainer.algorithms.trainer import Trainer
from heatpilot.trainer.controllers.wet import PumpAlone
from heatpilot.trainer.data.logs.house_log import HouseLog
from heatpilot.trainer.evaluation.succession import Showing, Succession
from heatpilot.trainer.evaluation.wet.runs import WetBench, WetScores, gateway_inputs
from heatpilot.trainer.identify.wet.equipment import pv_in, tank_in
from heatpilot.trainer.identify.wet.figures import POPULATION, Belief, figures_at, point_of
from heatpilot.trainer.identify.wet.fit import WetFit, fit_wet_home
from heatpilot.trainer.identify.wet.record import Record
from heatpilot.trainer.pipeline.job import origin_of
from heatpilot.trainer.pipeline.learn.plausible import plausible_batch
from heatpilot.trainer.pipeline.learn.site import Candidate, InCharge
from heatpilot.trainer.policy.base import Policy
from heatpilot.trainer.policy.export import export_actor
from heatpilot.trainer.policy.wet.context import context_of
from heatpilot.trainer.sim.heat_pump import HeatPump
from heatpilot.trainer.sim.house import House
from heatpilot.trainer.sim.rc_network import Building
from heatpilot.trainer.sim.wet.parameters import USUAL_CARNOT_SHARE
from heatpilot.trainer.sim.wet.scenarios import WetBatch
from heatpilot.trainer.sim.wet.tables import Emitter, Heating, WetHome, WetSystem
from heatpilot.trainer.tasks.transfer import Source, Transfer
from heatpilot.trainer.tasks.wet.task import WetTask
from heatpilot.trainer.tasks.wet.training import first_wet_networks

FIT_NAME = "fit.json"
# Of the last fit. Rounds share most of their days, so it must not count as new evidence.
_KEPT_SHARE = 0.6
_TRAINING_HOMES, _VALIDATION_HOMES, _VALIDATION_DAYS = 192, 64, 9
_GATE_HOMES, _GATE_DAYS = 48, 14


class StoredFit(Frozen):
    """`<site>.fit.json`. docs/learn.md describes it."""

    format: Literal[1] = 1
    until: str
    house: dict[str, Any]
    room_error_k: float
    figures: dict[str, float]
    ranges: dict[str, tuple[float, float]]
    covariance: list[list[float]]  # of the figures, in standard deviations over homes


def fit_record(setup: LearnerSetup, record: Record, stated: House | None) -> WetFit:
    """The prior is the last fit, faded towards what the owner said, or else the population."""
    last = _last_fit(setup)

    def prior(emitter: Emitter) -> Belief:
        belief = Belief.of_population()
        if stated and stated.wet:
            belief = Belief.of_stated(stated.wet_home(), emitter)
        return last[1].faded_to(belief, _KEPT_SHARE) if last and last[0] == emitter else belief

    return fit_wet_home(record, _known_home(setup, record), prior)


def _last_fit(setup: LearnerSetup) -> tuple[str, Belief] | None:
    """None also for one that is damaged or has other figures: the log can give it again."""
    try:
        stored = StoredFit.model_validate_json(setup.path(FIT_NAME).read_bytes())
        belief = Belief(point_of(stored.figures), np.array(stored.covariance))
        is_whole = len(np.linalg.cholesky(belief.covariance)) == len(POPULATION)
        is_whole &= list(stored.figures) == list(POPULATION)
        return (stored.house["wet"]["emitter"], belief) if is_whole else None
    except (OSError, ValueError, KeyError, TypeError):
        return None


def _known_home(setup: LearnerSetup, record: Record) -> WetHome:
    """What the settings and the sensors say. The fit replaces its other figures."""
    output = setup.output
    if output.kind == "flow_temperature":
        output = output.model_copy(update={"neutral": None})
    elif record.own_shift is not None:
        output = output.model_copy(update={"neutral": record.own_shift})
    highest_flow_c = Heating().highest_flow_c
    if output.kind == "flow_temperature":
        highest_flow_c = min(max(highest_flow_c, output.highest), 80)
    wet = WetSystem(
        heat_loss_w_per_k=0,
        thermal_mass_kwh_per_k=0,
        solar_aperture_m2=0,
        internal_gains_w=0,
        emitter="radiators",
        carnot_share=USUAL_CARNOT_SHARE,
        heating=Heating(sensors=record.sensors, highest_flow_c=highest_flow_c),
        output=output,
        tank=tank_in(record, setup.hot_water),
        hot_water=setup.hot_water,
        hygiene_days=setup.hygiene_days,
        pv=pv_in(record),
    )
    return WetHome(wet, HeatPump(capacity_kw=((0.0, 1.0),)), setup.tariff, setup.schedule)


def house_of(setup: LearnerSetup, home: WetHome) -> House:
    building = Building(**home.wet.model_dump(include=set(Building.model_fields)))
    dynamics = building.network().discretise()
    return House(name=setup.site, dynamics=dynamics, timezone=setup.timezone, **home._asdict())


def keep_fit(setup: LearnerSetup, record: Record, fit: WetFit) -> None:
    stored = StoredFit(
        until=record.steps.index[-1].isoformat(),
        house=house_of(setup, fit.home).model_dump(mode="json"),
        room_error_k=fit.misses["indoor_c"],
        figures=figures_at(fit.belief.mean),
        ranges={name: fit.belief.range_of(name) for name in POPULATION},
        covariance=fit.belief.covariance.tolist(),
    )
    write_atomically(setup.path(FIT_NAME), stored.model_dump_json().encode())


def describe(record: Record, fit: WetFit) -> str:
    wet, figures = fit.home.wet, figures_at(fit.belief.mean)

    def ranged(name: str, unit: str) -> str:
        low, high = fit.belief.range_of(name)
        return f"{figures[name]:.0f} {unit} ({low:.0f} to {high:.0f})"

    is_metered = {"heat_w", "power_w"} & {*record.sensors}
    days = len(record.scored) / STEPS_PER_DAY
    lines = [
        f"Fitted to {days:.0f} days, from {', '.join(fit.misses)}. The room is "
        f"typically {fit.misses['indoor_c']:.2f} K off. In brackets is each 90 % range.",
        f"  Heat loss: {ranged('heat_loss_w_per_k', 'W/K')}"
        + ("" if is_metered else ", a guess, as no meter shows the home's size"),
        f"  Time constant: {ranged('time_constant_h', 'h')}",
        f"  Emitters: like {'a floor' if wet.emitter == 'floor' else wet.emitter}",
    ]
    if wet.tank:
        lines.append(f"  Taps: roughly {wet.tank.taps_kwh_per_day:.0f} kWh a day")
    if wet.pv:
        lines.append(f"  PV: roughly {wet.pv.peak_kw:.1f} kWp")
    return "\n".join(lines)


def transferred(
    source: Source, train: WetBatch, validation: WetBatch, settings: TrainingSettings
) -> Policy:
    """Its context is the mean of the homes', as it cannot be told which of them is true."""
    context = context_of(train.home.map(torch.from_numpy)).mean(0, keepdim=True)
    task = WetTask(train, validation, context)
    trainer = Trainer(task, settings, partial(first_wet_networks, task, settings, Transfer(source)))
    trainer.run_to_end()
    return trainer.best


def wet_candidate(
    setup: LearnerSetup,
    logs: Sequence[HouseLog],
    in_charge: InCharge,
    settings: TrainingSettings,
    tell: Callable[[str], None],
) -> Candidate:
    record = Record.of(logs, setup.output, setup.timezone)
    fit = fit_record(setup, record, None if in_charge.learned else in_charge.source.house)
    keep_fit(setup, record, fit)
    tell(describe(record, fit))

    rng = np.random.default_rng(settings.seed)
    policy = transferred(
        in_charge.source,
        plausible_batch(fit, record, _TRAINING_HOMES, rng),
        plausible_batch(fit, record, _VALIDATION_HOMES, rng, _VALIDATION_DAYS),
        settings,
    )
    until = f"the log until {record.steps.index[-1]:%Y-%m-%d}"
    learned = {
        "origin": origin_of(settings, Transfer(in_charge.source), until),
        "house": house_of(setup, fit.home).model_dump(mode="json"),
    }
    file = ActorFile(
        content := export_actor(policy, in_charge.file.info.model_copy(update=learned)), ACTOR_NAME
    )

    batch = plausible_batch(fit, record, _GATE_HOMES, rng, _GATE_DAYS)
    bench = WetBench(batch, 1, *gateway_inputs(batch, rng))
    alone = WetScores.of(bench.run(PumpAlone()), 1)
    ours, theirs = (WetScores.of(bench.run_actor(one), 1) for one in (file, in_charge.file))
    verdict = Succession.of(*(Showing.of_wet(one, alone) for one in (ours, theirs, alone)))
    return Candidate(content, verdict)
