import json

import numpy as np
import pytest
from onnx import TensorProto, helper

from heatpilot.shared.actor_file import ActorFile
from heatpilot.shared.spec import format_1_spec
from heatpilot.shared.validation import UserError

SHAPES = {signal.name: signal.shape for signal in format_1_spec().inputs} | {"memory": (2,)}
INPUT_NAMES = tuple(SHAPES)


def actor_bytes(metadata=None, squash="Sigmoid", inputs=INPUT_NAMES):
    """Its modulation is `squash` of the last one, and its memory the cosine of the last."""

    def tensor(name, like):
        return helper.make_tensor_value_info(name, TensorProto.FLOAT, ("B", *SHAPES[like]))

    graph = helper.make_graph(
        [
            helper.make_node(squash, ["applied"], ["modulation"]),
            helper.make_node("Cos", ["memory"], ["next_memory"]),
        ],
        "actor",
        [tensor(name, name) for name in inputs],
        [tensor("modulation", "applied"), tensor("next_memory", "memory")],
    )
    model = helper.make_model(graph, ir_version=9, opset_imports=[helper.make_opsetid("", 18)])
    given = {"format": 1} if metadata is None else metadata
    helper.set_model_props(model, {"heatpilot": json.dumps(given)})
    return model.SerializeToString()


def test_an_actor_runs_a_batch_and_may_carry_other_tools_keys():
    actor = ActorFile(actor_bytes({"format": 1, "origin": "a test", "other": 1}), "a.onnx")
    assert (actor.actuators, actor.memory_size, actor.info.origin) == (1, 2, "a test")
    outputs, memory = actor.act(actor.spec.typical_inputs(3), actor.empty_memory(3))
    np.testing.assert_allclose(outputs.modulation, np.full((3, 1), 0.5), atol=1e-6)
    np.testing.assert_allclose(memory, np.ones((3, 2)))


@pytest.mark.parametrize(
    ("data", "plant"),
    [
        ("2,688 steps of the twin", "boptest"),
        ("96 steps of BOPTEST 0.6.0", "boptest"),
        ("2,688 steps of the log twin-oaks.csv", "house"),
        ("2,688 steps of the log the twin", "house"),
    ],
)
def test_a_file_from_before_the_spec_is_for_boptest_only_if_it_learned_there(data, plant):
    origin = f"heatpilot 0.2.0: training, default preset, model mode, seed 0, on {data}"
    assert ActorFile(actor_bytes({"format": 1, "origin": origin}), "a").spec.plant == plant
    named = {"format": 1, "origin": origin, "spec": format_1_spec().model_dump()}
    assert ActorFile(actor_bytes(named), "a").spec.plant == "house"


MISFITS = {
    "damaged": actor_bytes()[:200],
    "names no format": actor_bytes({}),
    "format 99, but": actor_bytes({"format": 99}),
    "steps of 600 s": actor_bytes({"format": 1, "step_s": 600}),
    "its inputs are not": actor_bytes(inputs=INPUT_NAMES[1:]),
    "not within 0..1": actor_bytes(squash="Acos"),
    "not finite": actor_bytes(squash="Log"),
}


@pytest.mark.parametrize(("message", "content"), MISFITS.items(), ids=MISFITS)
def test_a_file_that_does_not_fit_is_refused_by_name(tmp_path, message, content):
    (tmp_path / "a.onnx").write_bytes(content)
    with pytest.raises(UserError, match=f"a.onnx: .*{message}"):
        ActorFile.load(tmp_path / "a.onnx")
