import numpy as np
import onnx
import pytest
import torch

from heatpilot.models import GRAPHS_DIR
from heatpilot.shared.actor_file import ActorFile, ActorInfo
from heatpilot.shared.spec import format_1_spec
from heatpilot.trainer.cli.graphs import default_policies
from heatpilot.trainer.controllers.actor import FileActor
from heatpilot.trainer.pipeline.checkpoint import choose_source
from heatpilot.trainer.policy import export
from heatpilot.trainer.policy.v1.network import PolicyV1
from heatpilot.trainer.sim.linear import house_plant
from heatpilot.trainer.sim.rollout import simulate
from heatpilot.trainer.tasks.linear import Validation
from tests.support.training import short_split, spot_house

ACTORS = {
    "for one house": lambda: PolicyV1(64, 3, estimates_house=False),
    "for any house": lambda: PolicyV1(96, 3, estimates_house=True),
    "advised": lambda: PolicyV1(16, 1, False, advisor=PolicyV1(8, 2, estimates_house=True)),
}


@pytest.mark.parametrize("kind", ACTORS)
def test_the_file_has_the_promised_tensors_and_gives_its_weights_back(kind):
    actor = ACTORS[kind]()
    content = export.export_actor(actor, ActorInfo(origin=kind))
    model = onnx.load_from_string(content)
    onnx.checker.check_model(model)
    shapes = {
        tensor.name: [
            axis.dim_param or axis.dim_value for axis in tensor.type.tensor_type.shape.dim
        ]
        for tensor in (*model.graph.input, *model.graph.output)
    }
    memory = ["batch", ActorFile(content, kind).memory_size]
    assert shapes == {
        **dict.fromkeys(["indoor_c", "hour_of_week"], ["batch"]),  # noqa: RUF024
        **dict.fromkeys(["applied", "modulation"], ["batch", 1]),  # noqa: RUF024
        **{
            name: ["batch", 96]
            for name in ("outdoor_c", "solar_w_m2", "price", "lower_c", "upper_c")
        },
        **{"known_slots": ["batch", 3], "memory": memory, "next_memory": memory},
    }
    again = PolicyV1.from_weights(export.weights_in(content))
    torch.testing.assert_close(again.state_dict(), actor.state_dict())
    assert ActorFile(content, kind).info.spec == format_1_spec()
    assert b"site-packages" not in content


def test_the_file_runs_a_house_as_training_does():
    actor, house = choose_source(None).actor, spot_house()
    validation = Validation.of_house(house, short_split().validation)
    file = ActorFile(export.export_actor(actor, ActorInfo()), "test")
    from_file = simulate(house_plant(house), FileActor(file), validation.conditions)
    np.testing.assert_allclose(from_file.indoor_c, validation.run(actor).indoor_c, atol=0.02)


def test_a_file_that_differs_from_torch_is_not_written(monkeypatch):
    actor, with_info = ACTORS["for one house"](), export.with_info

    def write_then_drift(*args):
        actor.output.bias += 1
        return with_info(*args)

    monkeypatch.setattr(export, "with_info", write_then_drift)
    with pytest.raises(AssertionError):
        export.export_actor(actor, ActorInfo())


def test_actors_of_one_shape_share_a_trace_but_not_their_weights(monkeypatch):
    first, second = ACTORS["for one house"](), ACTORS["for one house"]()
    export.export_actor(first, ActorInfo())
    monkeypatch.delattr(torch.onnx, "export")
    weights = export.weights_in(export.export_actor(second, ActorInfo()))
    assert torch.equal(weights["output.weight"], second.output.weight)
    assert not torch.equal(weights["output.weight"], first.output.weight)


def test_the_default_settings_need_no_trace_and_no_graph_is_left_over():
    names = {export.graph_name(policy) for policy in default_policies()}
    assert names == {path.name for path in GRAPHS_DIR.glob("*.graph")}
