"""The gate: whether an actor is good enough to be put in charge."""

from typing import NamedTuple, Self

from heatpilot.trainer.evaluation.metrics import cost_gap_percent, selection_score
from heatpilot.trainer.evaluation.wet.runs import WetScores
from heatpilot.trainer.sim.conditions import Trajectory


class Verdict(NamedTuple):
    """The exported file behind the guard, beside the tuned thermostat, on the validation weeks."""

    saving_percent: float
    score: float
    thermostat_score: float

    @classmethod
    def of(cls, actor: Trajectory, thermostat: Trajectory, mpc: Trajectory) -> Self:
        saving_percent = -cost_gap_percent(actor, thermostat)
        return cls(saving_percent, selection_score(actor, mpc), selection_score(thermostat, mpc))

    @property
    def objection(self) -> str:
        """Why it fails. Empty if it is cheaper, and still better once discomfort is charged."""
        if not self.saving_percent > 0:
            return (
                f"in validation it costs {-self.saving_percent:z.2f} % more than the tuned "
                "thermostat"
            )
        if not self.score < self.thermostat_score:
            return (
                f"in validation its saving of {self.saving_percent:.2f} % does not make up for its "
                f"discomfort: it scores {self.score:.2f}, and the tuned thermostat "
                f"{self.thermostat_score:.2f}"
            )
        return ""


class WetVerdict(NamedTuple):
    """The same for a wet home, beside the pump left alone."""

    saving_percent: float
    comfort_allowance_used: float  # 1 is all of it

    @classmethod
    def of(cls, actor: WetScores, alone: WetScores) -> Self:
        return cls(float(actor.saving_percent(alone)[0]), float(actor.excess(alone)[0]))

    @property
    def objection(self) -> str:
        if not self.saving_percent > 0:
            return f"in validation it costs {-self.saving_percent:z.2f} % more than the pump alone"
        if not self.comfort_allowance_used <= 1:
            return (
                f"in validation it misses comfort by {self.comfort_allowance_used:.2f} times what "
                "is allowed"
            )
        return ""
