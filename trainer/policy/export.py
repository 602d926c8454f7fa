"""From a torch policy to the actor file, and its weights back again.

torch's exporter takes seconds, and its graph depends only on the network and its sizes. So a graph
is traced with the weights as inputs, kept, and given each policy's weights. Those of the default
settings are shipped, and `make graphs` writes them.
"""

from collections.abc import Mapping
from copy import deepcopy
from functools import partial

import numpy as np
import onnx
import torch
from torch import Tensor, nn

from heatpilot.models import GRAPHS_DIR
from heatpilot.shared.actor_file import MEMORY, METADATA_KEY, NEXT_MEMORY, ActorFile, ActorInfo
from heatpilot.shared.arrays import Floats
from heatpilot.shared.ids import short_id
from heatpilot.shared.spec import Signal, Signals
from heatpilot.shared.steps import HORIZON_SLOTS
from heatpilot.trainer.policy.base import Policy, under
from heatpilot.trainer.sim.wrappers import Tensors

_OPSET = 18
_WEIGHT_PREFIX = "actor."
_TOLERANCE = 1e-3
_CHECKED_STEPS, _CHECKED_BATCH = 6, 16
_GRAPHS: dict[str, bytes] = {}


@torch.no_grad()
def export_actor(policy: Policy, info: ActorInfo) -> bytes:
    """Raises an AssertionError rather than return a file that decides differently from torch."""
    if (name := graph_name(policy)) not in _GRAPHS:
        shipped = GRAPHS_DIR / name
        _GRAPHS[name] = shipped.read_bytes() if shipped.exists() else trace(policy)
    model = onnx.load_from_string(_GRAPHS[name])
    for weight_name, weight in _weights_of(policy).items():
        model.graph.initializer.append(onnx.numpy_helper.from_array(weight.numpy(), weight_name))
    content = with_info(model.SerializeToString(), with_spec(info, policy))
    _require_agreement(ActorFile(content, "the exported actor"), policy)
    return content


def with_spec(info: ActorInfo, policy: Policy) -> ActorInfo:
    """The metadata with the policy's `Spec`, and the plant that it already names."""
    spec = policy.spec.model_copy(update={"plant": info.spec_for(1).plant})
    return info.model_copy(update={"spec": spec})


def with_info(content: bytes, info: ActorInfo) -> bytes:
    model = onnx.load_from_string(content)
    onnx.helper.set_model_props(model, {METADATA_KEY: info.model_dump_json()})
    return bytes(model.SerializeToString())


def weights_in(content: bytes) -> dict[str, Tensor]:
    graph = onnx.load_from_string(content).graph
    tensors = {t.name: torch.tensor(onnx.numpy_helper.to_array(t)) for t in graph.initializer}
    # A file may store equal tensors once.
    for node in graph.node:
        if node.op_type == "Identity" and node.input[0] in tensors:
            tensors[node.output[0]] = tensors[node.input[0]]
    return under(_WEIGHT_PREFIX, tensors)


def graph_name(policy: Policy) -> str:
    """The file name of its graph, which all policies of its version and sizes share."""
    spec = policy.spec
    shapes = [(name, *weight.shape) for name, weight in _weights_of(policy).items()]
    shapes += [(signal.name, *signal.shape) for signal in (*spec.inputs, *spec.outputs)]
    return f"{spec.network}-{short_id(repr(shapes).encode())}.graph"


@torch.no_grad()
def trace(policy: Policy) -> bytes:
    """The policy's ONNX graph, without its weights."""
    from onnxscript import optimizer  # late, as most exports need no trace

    spec, weights = policy.spec, _weights_of(policy)
    inputs = tensors_of(spec.typical_inputs(2)).replace(memory=torch.zeros(2, policy.memory_size()))
    batch = torch.export.Dim("batch")
    program = torch.onnx.export(
        _WeightsAsInputs(policy).eval(),
        kwargs={"inputs": dict(inputs), "weights": weights},
        input_names=[*inputs, *weights],
        output_names=[*(signal.name for signal in spec.outputs), NEXT_MEMORY],
        dynamic_shapes=(
            {name: {0: batch if name == MEMORY else torch.export.Dim.DYNAMIC} for name in inputs},
            dict.fromkeys(weights),
        ),
        opset_version=_OPSET,
        # Its rewrites lose a bound where two clamps share an input. The runtime optimises anyway.
        optimize=False,
        verbose=False,
    )
    assert program is not None
    optimizer.fold_constants(program.model)
    optimizer.remove_unused_nodes(program.model)
    model = program.model_proto
    del model.graph.input[len(inputs) :], model.graph.value_info[:]
    # These hold source lines and the paths of the machine that traced it.
    for part in (
        model.graph,
        *model.graph.node,
        *model.graph.input,
        *model.graph.output,
        *model.graph.initializer,
    ):
        del part.metadata_props[:]
    for tensor in *model.graph.input, *model.graph.output:
        tensor.type.tensor_type.shape.dim[0].dim_param = "batch"
    return bytes(model.SerializeToString())


def tensors_of(arrays: Mapping[str, Floats]) -> Tensors:
    return Signals(arrays).map(lambda values: torch.tensor(values, dtype=torch.float32))


class _WeightsAsInputs(nn.Module):
    """The policy as a function of its weights, so that none is folded into a constant."""

    def __init__(self, policy: Policy) -> None:
        super().__init__()
        self._call = partial(torch.func.functional_call, deepcopy(policy).eval())
        self._outputs = [signal.name for signal in policy.spec.outputs]

    def forward(self, inputs: dict[str, Tensor], weights: dict[str, Tensor]) -> list[Tensor]:
        given = Signals(inputs), inputs[MEMORY]
        outputs, next_memory = self._call(under(_WEIGHT_PREFIX, weights), given)
        return [*(outputs[name] for name in self._outputs), next_memory]


def _weights_of(policy: Policy) -> dict[str, Tensor]:
    weights = policy.state_dict().items()
    return {_WEIGHT_PREFIX + name: weight for name, weight in weights if "log_std" not in name}


def _require_agreement(file: ActorFile, policy: Policy) -> None:
    rng, memory = np.random.default_rng(0), file.empty_memory(_CHECKED_BATCH)
    for _ in range(_CHECKED_STEPS):
        inputs = Signals({signal.name: _near_typical(rng, signal) for signal in file.spec.inputs})
        expected, expected_memory = policy.forward(tensors_of(inputs), torch.from_numpy(memory))
        outputs, memory = file.act(inputs, memory)
        pairs = (memory, expected_memory), *((outputs[name], expected[name]) for name in outputs)
        agrees = [
            np.isclose(*pair, _TOLERANCE, _TOLERANCE).reshape(len(memory), -1) for pair in pairs
        ]
        # One row may differ, as a value on the edge between two levels can fall either way.
        if np.count_nonzero(~np.hstack(agrees).all(axis=1)) > 1:
            raise AssertionError("the exported actor decides differently from torch")


def _near_typical(rng: np.random.Generator, signal: Signal) -> Floats:
    shape = _CHECKED_BATCH, *signal.shape
    if signal.unit == "slots":
        return rng.choice([0.0, 1, 40, HORIZON_SLOTS], shape)
    spread = {"degC": 1.0, "W/m2": 100.0, "h": 50.0}.get(signal.unit, 0.2)
    values = np.abs(rng.normal(signal.typical, spread, shape))
    return np.where(signal.optional & (rng.random(shape) < 0.3), np.nan, values)
