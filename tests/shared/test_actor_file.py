import json

import numpy as np
import pytest
from onnx import TensorProto, helper

from heatpilot.shared.actor_file import INPUT_NAMES, ActorFile, Observation
from heatpilot.shared.validation import UserError

SHAPES = dict(zip(INPUT_NAMES, [(), (1,), *[(96,)] * 5, (3,), (), (2,)], strict=True))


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
    seen = Observation(*(np.zeros((3, *SHAPES[name])) for name in Observation._fields))
    modulation, memory = actor.act(seen, actor.empty_memory(3))
    np.testing.assert_allclose(modulation, np.full((3, 1), 0.5), atol=1e-6)
    np.testing.assert_allclose(memory, np.ones((3, 2)))


MISFITS = {
    "damaged": actor_bytes()[:200],
    "names no format": actor_bytes({}),
    "format 2, but": actor_bytes({"format": 2}),
    "steps of 600 s": actor_bytes({"format": 1, "step_s": 600}),
    "its inputs are not": actor_bytes(inputs=INPUT_NAMES[1:]),
    "not finite": actor_bytes(squash="Log"),
}


@pytest.mark.parametrize(("message", "content"), MISFITS.items(), ids=MISFITS)
def test_a_file_that_does_not_fit_is_refused_by_name(tmp_path, message, content):
    (tmp_path / "a.onnx").write_bytes(content)
    with pytest.raises(UserError, match=f"a.onnx: .*{message}"):
        ActorFile.load(tmp_path / "a.onnx")
