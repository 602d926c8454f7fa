from copy import deepcopy

import numpy as np
import pytest
import torch
from safetensors.torch import save_file

from heatpilot.shared.guard import PumpLimits
from heatpilot.shared.spec import Signals
from heatpilot.shared.validation import UserError
from heatpilot.trainer.research.continual.history_model import HistoryModel
from heatpilot.trainer.research.continual.learned_plant import homes_of, prefers_pulses
from heatpilot.trainer.research.continual.real_steps import Excitation, RealSteps
from heatpilot.trainer.research.continual.tasks import case_task
from heatpilot.trainer.research.continual.world_model import WORLD_MODEL_NAME, WorldModel
from heatpilot.trainer.sim.rollout import instants, stack


def explored(twin, day, actuators):
    steps = RealSteps(case_task(twin, 1).source.begin, [day])
    steps.run_until(7 * 96, Excitation(np.random.default_rng(day), actuators))
    return steps.records()[0]


def error_k(model, record):
    return np.sqrt(np.nanmean(model.forecast_errors_k(0, record, 24)[96:] ** 2))


@pytest.fixture(scope="module")
def fitted(twin):
    torch.manual_seed(0)
    model = HistoryModel()
    model.hypernetwork.add_task()
    model.fit(0, [explored(twin, 31, 1)], updates=120, beta=0)
    model.hypernetwork.anchor(0)
    return model


def test_a_week_of_steps_predicts_another_far_better_than_persistence(fitted, twin):
    unseen = explored(twin, 333, 1)
    persistence_k = (unseen.indoor_c[120:] - unseen.indoor_c[96:-24]).square().mean().sqrt()
    assert error_k(fitted, unseen) < 0.4 * persistence_k
    _, kwh = fitted.ensemble(0).simulate(unseen)
    assert 0.95 < kwh.mean(0).sum() / unseen.electricity_kwh.sum() < 1.05


def test_it_finds_that_part_load_is_wasteful(fitted):
    assert prefers_pulses(fitted.ensemble(0))


def test_the_hundred_members_disagree_most_on_actions_that_were_never_tried(fitted):
    doubt = fitted.ensemble(0).kwh.std(0)
    full_without_fan, full_with_both = doubt[-3], doubt[-1]
    assert len(fitted.ensemble(0).kwh) == 100
    assert full_without_fan > 2 * full_with_both > 0


def test_the_regulariser_keeps_a_task_that_beta_zero_forgets(fitted, twin):
    unseen, second = explored(twin, 333, 1), explored(twin, 59, 3)
    errors_k = {}
    for beta in 1000, 0:
        model = deepcopy(fitted)
        model.hypernetwork.add_task()
        model.fit(1, [second], updates=80, beta=beta)
        errors_k[beta] = error_k(model, unseen)
    assert errors_k[1000] < 1.1 * error_k(fitted, unseen) < errors_k[0]


def test_the_plant_that_the_actor_trains_in_is_the_network_that_was_fitted(fitted, twin):
    members, record = fitted.ensemble(0), explored(twin, 333, 1)
    plant = homes_of(members, PumpLimits(), is_pulsed=False).plant
    series = Signals(outdoor_c=record.outdoor_c, solar_w_m2=record.solar_w_m2).map(
        lambda s: s[:, None].expand(-1, 100)
    )
    nominal = {"unknown_gains": torch.zeros(100), "heat_factor": torch.ones(100)}
    inputs = plant.prepare(series.replace(band_c=record.lower_c[:, None, None], **nominal))

    def stepped_c(modulation):
        states = [plant.reset(Signals(day_mean_c=torch.zeros(1, 100)))]
        for speed, now in zip(modulation, instants(inputs), strict=True):
            states.append(plant.step(states[-1], Signals(modulation=speed.expand(100, 1)), now))
        return stack(states[1:]).x[..., 0].T

    # Their starts differ, so what a change of the commands does is compared.
    changed = record.applied.clone()
    changed[200:230] = 1
    stepped_k = stepped_c(changed[:, 0]) - stepped_c(record.applied[:, 0])
    convolved_k = (
        members.simulate(record._replace(applied=changed))[0] - members.simulate(record)[0]
    )
    assert convolved_k.max() > 0.5
    torch.testing.assert_close(stepped_k, convolved_k, atol=0.01, rtol=0)


@pytest.mark.parametrize(
    ("metadata", "cause"),
    [({"format": "2"}, "upgrade heatpilot"), ({"format": "1"}, "damaged"), (None, "damaged")],
)
def test_a_file_that_is_no_world_model_is_refused_by_cause(tmp_path, metadata, cause):
    save_file({"weights": torch.zeros(2)}, tmp_path / WORLD_MODEL_NAME, metadata)
    with pytest.raises(UserError, match=cause):
        WorldModel.load(tmp_path)
