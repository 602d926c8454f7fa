"""What a sequence of tasks led to."""

from dataclasses import asdict, dataclass
from typing import Any

FORMAT = 1


@dataclass(frozen=True)
class PeriodScore:
    """A controller's scores over a test period of 14 days, as metrics.json stores them."""

    cost: float
    discomfort_k_h: float
    starts_per_day: float


PeriodScores = dict[str, PeriodScore]  # by month


@dataclass(frozen=True)
class ScoredSnapshot:
    real_steps: int
    marks: PeriodScores

    def beats(self, baseline: PeriodScores) -> bool:
        """Whether it wins on both cost and discomfort, in every period."""
        return all(
            mark.cost < baseline[month].cost
            and mark.discomfort_k_h <= baseline[month].discomfort_k_h
            for month, mark in self.marks.items()
        )


@dataclass(frozen=True)
class Curves:
    """Scores of exported actors, on periods that they neither learned nor were chosen on."""

    baseline_name: str
    baseline: PeriodScores
    cost_unit: str
    learners: dict[str, list[ScoredSnapshot]]  # the first is the one whose last actor is kept

    @property
    def kept(self) -> ScoredSnapshot:
        return next(iter(self.learners.values()))[-1]

    def steps_to_beat(self, learner: str) -> int | None:
        """The real steps after which it first beat the baseline, if its last actor still does."""
        points = self.learners[learner]
        if not points[-1].beats(self.baseline):
            return None
        return next(point.real_steps for point in points if point.beats(self.baseline))


@dataclass(frozen=True)
class TaskResult:
    task: str
    real_steps: int
    seconds: float  # of learning, without the scoring and the model-free rival
    curves: Curves | None  # None for a log, which cannot be run
    errors_k: dict[str, float]  # by task: the world model's, once this stage was over
    scoring_steps: int = 0  # that BOPTEST's case took besides: test periods, probes and the rival


def error_growth_percent(stages: list[TaskResult], task: str) -> float | None:
    """The most that other tasks have raised the world model's error on this one."""
    learned_k, growths = None, []
    for stage in stages:
        if stage.task == task:
            learned_k = stage.errors_k.get(task)
        elif learned_k:
            growths.append(100 * (stage.errors_k[task] / learned_k - 1))
    return max(growths, default=None)


def results_record(stages: list[TaskResult], settings: dict[str, Any]) -> dict[str, Any]:
    return {"format": FORMAT, "tasks": list(map(asdict, stages)), "settings": settings}
