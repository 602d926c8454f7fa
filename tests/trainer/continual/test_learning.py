from dataclasses import replace

import pytest

from heatpilot.trainer.research.continual.results import Curves, Mark, Point
from heatpilot.trainer.research.continual.sequence import TaskSequence
from heatpilot.trainer.research.continual.settings import EPISODE_DAYS, plant_settings
from heatpilot.trainer.research.continual.tasks import case_task


class Counted:
    """Lets nothing through but what a black box has."""

    def __init__(self, plant):
        self._plant, self.observe, self.steps = plant, plant.observe, 0

    def begin(self, day):
        self._plant.begin(day)

    def advance(self, command):
        self.steps += 1
        return self._plant.advance(command)


def test_a_week_of_real_steps_beats_the_built_in_pi(twin):
    task, box = case_task(twin, 1), Counted(twin)
    task = replace(task, source=replace(task.source, plant=box))
    given = {"training_days": [7], "model_updates": 120, "updates": 80, "episodes": 32}
    settings = plant_settings(given | {"practice_weeks": 32, "model_free_episodes": 0})
    sequence = TaskSequence([task], settings)
    sequence.learn(task)
    curves = sequence.stages[0].curves
    assert curves.steps_to_beat("model-based") == box.steps == 7 * 96
    assert curves.kept.marks["January"].cost < 0.8 * curves.baseline["January"].cost


def test_a_learner_that_ends_worse_than_the_baseline_has_not_beaten_it():
    good, cold = {"January": Mark(0.6, 0, 9)}, {"January": Mark(0.5, 90, 9)}
    learners = {
        "spoiled": [Point(0, good), Point(96, cold)],
        "late": [Point(0, cold), Point(96, good)],
    }
    curves = Curves("PI", {"January": Mark(0.9, 8, 1)}, "EUR", learners)
    assert [curves.steps_to_beat(name) for name in learners] == [None, 96]


def test_no_episode_touches_a_test_period(twin):
    tested = {day for days in twin.test_days for day in days}
    for day in case_task(twin, 1).source.start_days:
        assert tested.isdisjoint(range(day, day + EPISODE_DAYS + 1))


@pytest.mark.parametrize(("given", "beta"), [({}, 0.1), ({"beta": 2}, 2)])
def test_the_paper_preset_has_the_papers_settings_unless_told_otherwise(given, beta):
    settings = plant_settings({"preset": "paper"} | given)
    assert (settings.beta, settings.batch, settings.money_weight) == (beta, 1024, 0)
