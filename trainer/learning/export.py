"""From a torch actor to the actor file, and its weights back again."""

import io
import warnings
from functools import lru_cache

import numpy as np
import onnx
import torch
from torch import Tensor, nn

from heatpilot.shared.actor_file import (
    INPUT_NAMES,
    METADATA_KEY,
    OUTPUT_NAMES,
    ActorFile,
    ActorInfo,
    Observation,
)
from heatpilot.shared.steps import HORIZON_SLOTS
from heatpilot.trainer.learning.actor import Actor, Moment
from heatpilot.trainer.learning.forecast_features import (
    band_features,
    price_features,
    weather_features,
)
from heatpilot.trainer.learning.tensor_file import under

_OPSET = 18
_TOLERANCE = 1e-3
_CHECKED_STEPS, _CHECKED_BATCH = 6, 16


def moment_of(
    indoor_c: Tensor,
    applied: Tensor,
    outdoor_c: Tensor,
    solar_w_m2: Tensor,
    price: Tensor,
    lower_c: Tensor,
    upper_c: Tensor,
    known_slots: Tensor,
    hour_of_week: Tensor,
) -> Moment:
    """From the tensors of an `Observation`."""
    price_slots, outdoor_slots, solar_slots = (known_slots[:, k : k + 1] for k in range(3))
    hour = hour_of_week[:, None]
    features = [
        price_features(price, price_slots, hour),
        weather_features(outdoor_c, solar_w_m2, outdoor_slots, solar_slots, hour),
        band_features(lower_c, upper_c),
    ]
    band_c = torch.cat([lower_c[:, :1], upper_c[:, :1]], dim=1)
    return Moment(torch.cat(features, dim=1), indoor_c[:, None], applied[:, :1], band_c)


class ActorGraph(nn.Module):
    """The actor with its features, taking and giving the tensors of the file."""

    def __init__(self, actor: Actor) -> None:
        super().__init__()
        self.actor, self._layout = actor, actor.empty_memory(1)

    def forward(self, *inputs: Tensor) -> tuple[Tensor, Tensor]:
        now, memory = moment_of(*inputs[:-1]), inputs[-1]
        _, mean, unit, remembered = self.actor.decide_alone(now, self._layout.unpack(memory))
        modulation, remembered = self.actor.send(mean, unit, now.applied, remembered)
        return modulation, remembered.pack()


@torch.no_grad()
def export_actor(actor: Actor, info: ActorInfo) -> bytes:
    """Raises an AssertionError rather than return a file that decides differently from torch."""
    graph, rng = ActorGraph(actor), np.random.default_rng(0)
    weights = graph.state_dict()
    model = onnx.load_from_string(_traced(tuple((name, w.shape) for name, w in weights.items())))
    for stored in model.graph.initializer:
        stored.CopyFrom(onnx.numpy_helper.from_array(weights[stored.name].numpy(), stored.name))
    content = with_info(model.SerializeToString(), info)

    file = ActorFile(content, "the exported actor")
    memory = file.empty_memory(_CHECKED_BATCH)
    for _ in range(_CHECKED_STEPS):
        seen = _random_observation(rng, _CHECKED_BATCH, actor.actuators)
        expected = graph(*tensors_of(seen), torch.from_numpy(memory))
        modulation, memory = file.act(seen, memory)
        exported, in_torch = np.hstack([modulation, memory]), np.hstack(expected)
        differing = ~np.isclose(exported, in_torch, _TOLERANCE, _TOLERANCE).all(axis=1)
        # A value on the edge between two levels may fall either way.
        if differing.sum() > (actor.levels is not None or actor.actuators > 1):
            raise AssertionError("the exported actor decides differently from torch")
    return content


@lru_cache(maxsize=16)
def _traced(shapes: tuple[tuple[str, torch.Size], ...]) -> bytes:
    """The graph of every actor whose weights have these shapes. Tracing is most of an export."""
    with torch.random.fork_rng(devices=[]):
        # Each differs from the others, as the exporter would store equal tensors once.
        weights = {name: torch.full(shape, 1.0 + k) for k, (name, shape) in enumerate(shapes)}
        actor = Actor.from_weights(under("actor.", weights))
    seen = _random_observation(np.random.default_rng(0), 2, actor.actuators)
    memory, written = actor.empty_memory(2).pack(), io.BytesIO()
    with warnings.catch_warnings(action="ignore"):
        # The tracing exporter is many times quicker, and keeps the names that transfer reads.
        torch.onnx.export(
            ActorGraph(actor),
            (*tensors_of(seen), memory),
            written,  # type: ignore[arg-type]
            input_names=INPUT_NAMES,
            output_names=OUTPUT_NAMES,
            dynamic_axes={name: {0: "batch"} for name in (*INPUT_NAMES, *OUTPUT_NAMES)},
            opset_version=_OPSET,
            do_constant_folding=False,
            dynamo=False,
        )
    model = onnx.load_from_string(written.getvalue())
    # The tracer cannot tell these sizes, and users of the file should not have to guess them.
    for output, size in zip(model.graph.output, (actor.actuators, memory.shape[1]), strict=True):
        output.type.tensor_type.shape.dim[1].dim_value = size
    return bytes(model.SerializeToString())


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
    return under("actor.", tensors)


def _random_observation(rng: np.random.Generator, batch: int, actuators: int) -> Observation:
    slots = (batch, HORIZON_SLOTS)
    lower_c = rng.uniform(19, 20, slots)
    return Observation(
        indoor_c=rng.uniform(19, 21, batch),
        applied=rng.uniform(0, 0.5, (batch, actuators)),
        outdoor_c=rng.normal(3, 2, slots),
        solar_w_m2=rng.uniform(0, 200, slots),
        price=rng.normal(0.1, 0.06, slots),
        lower_c=lower_c,
        upper_c=lower_c + 3,
        known_slots=rng.choice([0.0, 1, 40, 96], (batch, 3)),
        hour_of_week=rng.uniform(0, 168, batch),
    )


def tensors_of(seen: Observation) -> list[Tensor]:
    return [torch.tensor(values, dtype=torch.float32) for values in seen]
