"""One round: read the logs, fit, transfer from the actor in charge, and let the gate decide."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from heatpilot.shared.actor_file import ACTOR_NAME, ActorFile
from heatpilot.shared.learning import LearnerSetup
from heatpilot.shared.steps import STEP_S
from heatpilot.shared.validation import UserError
from heatpilot.trainer.algorithms.devices import TorchScope
from heatpilot.trainer.algorithms.settings import FINE_TUNING, choose_settings
from heatpilot.trainer.data.logs.house_log import HouseLog
from heatpilot.trainer.pipeline.learn import site
from heatpilot.trainer.pipeline.learn.linear import linear_candidate
from heatpilot.trainer.pipeline.learn.wet import wet_candidate
from heatpilot.trainer.policy.export import with_info
from heatpilot.trainer.tasks.wet.training import WET_FINE_TUNING


def learn(
    setup: LearnerSetup,
    history: HouseLog | None = None,
    tell: Callable[[str], None] = lambda sentence: None,
    training: Mapping[str, Any] | None = None,
) -> Path | None:
    """Returns the new actor's file, if the gate let it pass. `training` outranks the presets."""
    with site.claim(setup):
        in_charge = site.actor_in_charge(setup)
        try:
            logs = _logs(setup, history)
            preset = WET_FINE_TUNING if setup.is_wet else FINE_TUNING
            settings = choose_settings(
                {"seed": _seed(logs), **(training or {})}, "training", preset
            )
            make_candidate = wet_candidate if setup.is_wet else linear_candidate
            with TorchScope(settings.seed):
                content, verdict = make_candidate(setup, logs, in_charge, settings, tell)
        except UserError as reason:
            tell(f"Nothing learned, and the actor in charge stays: {reason}")
            return None
        rival = "the pump alone" if setup.is_wet else "a tuned thermostat"
        tell(
            f"In the plausible houses the candidate saves {verdict.saving_percent:z.1f} % against "
            f"{rival}, and the actor in charge {verdict.in_charge_saving_percent:z.1f} %. Both are "
            "modelled."
        )
        if verdict.objection:
            tell(f"The candidate is withheld: {verdict.objection}.")
            return None
        scores = {"saving_percent": verdict.saving_percent, "gain_points": verdict.gain_points}
        info = ActorFile(content, ACTOR_NAME).info.model_copy(update={"scores": scores})
        path = site.put_in_charge(setup, with_info(content, info), in_charge)
    if setup.takes_learned_actor:
        tell(f"The agent takes the new actor at its next decision: {path}")
    else:
        tell(f"The settings choose the actor, so it stays. The better one is {path}")
    return path


def _logs(setup: LearnerSetup, history: HouseLog | None) -> list[HouseLog]:
    """The agent's comes first. A history does without one that says nothing."""
    try:
        own = site.agents_log(setup)
    except UserError:
        if history is None:
            raise
        own = None
    if not (logs := [log for log in (own, history) if log]):
        raise UserError(
            f"there is no {setup.log} yet; let the agent run for a week, or give `history=`"
        )
    return logs


def _seed(logs: Sequence[HouseLog]) -> int:
    """The same log gives the same round, and a longer one new weather for the gate."""
    return max(int(log.start.timestamp() // STEP_S) + len(log.indoor_c) for log in logs) % 2**31
