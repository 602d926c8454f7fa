"""What the agent tells `heatpilot learn` of its settings. docs/learn.md describes the files."""

from pathlib import Path

from heatpilot.shared.guard import Limits
from heatpilot.shared.levers import Lever
from heatpilot.shared.schedule import Schedule
from heatpilot.shared.steps import TimezoneName
from heatpilot.shared.tariff import Tariff
from heatpilot.shared.validation import Frozen

SETUP_MODULE = "heatpilot.edge_agent.ota.learner_setup"
USER_ERROR = 2


class LearnerSetup(Frozen):
    """The settings, with presets expanded and the actor's defaults filled in. It has no secret."""

    site: str
    log: Path  # the agent's other files differ from it only in what follows the site
    starter: Path  # the configured actor, or else the shipped one that suits the levers
    takes_learned_actor: bool
    timezone: TimezoneName
    schedule: Schedule
    limits: Limits
    tariff: Tariff
    output: Lever
    hot_water: Lever | None
    hygiene_days: int

    @property
    def is_wet(self) -> bool:
        return self.output.kind != "modulation" or self.hot_water is not None

    def path(self, name: str) -> Path:
        return self.log.with_name(self.log.name.removesuffix("log.jsonl") + name)
