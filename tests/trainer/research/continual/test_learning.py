import pytest

from heatpilot.trainer.research.continual.results import Curves, PeriodScore, ScoredSnapshot
from heatpilot.trainer.research.continual.sequence import TaskSequence
from heatpilot.trainer.research.continual.settings import EPISODE_DAYS, plant_settings
from heatpilot.trainer.research.continual.tasks import case_task


def test_a_week_of_real_steps_beats_the_built_in_pi(twin):
    task, before = case_task(twin, 1), twin.steps_taken
    given = {"training_days": [7], "model_updates": 120, "updates": 80, "episodes": 32}
    settings = plant_settings(given | {"practice_weeks": 32, "model_free_episodes": 0})
    sequence = TaskSequence([task], settings)
    sequence.learn(task)
    curves = sequence.stages[0].curves
    assert curves.steps_to_beat("model-based") == 7 * 96
    # The model's probe, and two periods each for the actor and the PI.
    assert sequence.stages[0].scoring_steps == 5 * 1344 == twin.steps_taken - before - 7 * 96
    assert curves.kept.marks["January"].cost < 0.8 * curves.baseline["January"].cost


def test_a_learner_that_ends_worse_than_the_baseline_has_not_beaten_it():
    good, cold = {"January": PeriodScore(0.6, 0, 9)}, {"January": PeriodScore(0.5, 90, 9)}
    learners = {
        "spoiled": [ScoredSnapshot(0, good), ScoredSnapshot(96, cold)],
        "late": [ScoredSnapshot(0, cold), ScoredSnapshot(96, good)],
    }
    curves = Curves("PI", {"January": PeriodScore(0.9, 8, 1)}, "EUR", learners)
    assert [curves.steps_to_beat(name) for name in learners] == [None, 96]


def test_no_episode_touches_a_test_period(twin):
    tested = {day for days in twin.test_days for day in days}
    for day in case_task(twin, 1).source.start_days:
        assert tested.isdisjoint(range(day, day + EPISODE_DAYS + 1))


@pytest.mark.parametrize(("given", "beta"), [({}, 0.1), ({"beta": 2}, 2)])
def test_the_paper_preset_has_the_papers_settings_unless_told_otherwise(given, beta):
    settings = plant_settings({"preset": "paper"} | given)
    assert (settings.beta, settings.batch, settings.money_weight) == (beta, 1024, 0)
