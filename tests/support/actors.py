"""Tiny actor files, for tests that need one to behave in a given way."""

import json

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from heatpilot.shared.actor_file import ActorInfo
from heatpilot.shared.wet_spec import WET_SPEC

SLOT_INPUTS = ("outdoor_c", "solar_w_m2", "price", "lower_c", "upper_c")


class Graph:
    def __init__(self):
        self.nodes, self.constants = [], []

    def __call__(self, operation, *inputs, **attributes):
        names = [name if isinstance(name, str) else self._constant(name) for name in inputs]
        self.nodes.append(helper.make_node(operation, names, [f"n{len(self.nodes)}"], **attributes))
        return self.nodes[-1].output[0]

    def column(self, name):
        return self("Unsqueeze", name, np.array([1]))

    def first(self, name, count=1):
        return self("Slice", name, np.array([0]), np.array([count]), np.array([1]))

    def mean(self, name):
        return self("ReduceMean", name, axes=[1])

    def _constant(self, value):
        array = value if isinstance(value, np.ndarray) else np.array(value, dtype=np.float32)
        self.constants.append(numpy_helper.from_array(array, f"c{len(self.constants)}"))
        return self.constants[-1].name


def steady(level):
    return lambda g: g("Add", g("Mul", g.first("applied"), 0.0), level)


def nan_when_warm(g):
    """Passes the trial decision, which is made at 20 °C."""
    return g("Mul", g("Sqrt", g("Sub", 21.0, g.column("indoor_c"))), 0.1)


def counting(g):
    """A hundredth for each step that its memory holds."""
    return g("Min", g("Mul", g.first("memory"), 0.01), 1.0)


def echo(name, scale=1.0):
    return lambda g: g("Clip", g("Mul", g.first(name), scale), 0.0, 1.0)


def sensible(gain_per_k=0.5):
    """A thermostat that leans on every input, so that a wrong one changes its course."""

    def policy(g):
        coming_c = g("ReduceMax", g.first("lower_c", 24), axes=[1])
        short_k = g("Sub", g("Add", coming_c, 0.3), g.column("indoor_c"))
        terms = [
            g("Mul", short_k, gain_per_k),
            g("Mul", g.first("applied"), 0.6),
            g("Mul", g("Tanh", g("Sub", g.mean("price"), g.first("price"))), gain_per_k),
            g("Mul", g.first("outdoor_c"), -1e-3),
            g("Mul", g("Tanh", g.first("memory")), 1e-3),
            g("Mul", g.column("hour_of_week"), 1e-5),
            *(g("Mul", g.mean(name), 1e-5) for name in (*SLOT_INPUTS, "known_slots")),
        ]
        return g("Clip", g("Sum", *terms), 0.0, 1.0)

    return policy


def write_actor(path, policy=None, *, actuators=1, **info):
    """Its memory counts steps. With three actuators, the fan runs at 0.25 and the pump at 0.75."""
    g = Graph()
    columns = [(policy or sensible())(g), steady(0.25)(g), steady(0.75)(g)][:actuators]
    g.nodes.append(helper.make_node("Concat", columns, ["modulation"], axis=1))
    g.nodes.append(helper.make_node("Identity", [g("Add", "memory", 1.0)], ["next_memory"]))
    inputs = {"indoor_c": [], "applied": [actuators], "known_slots": [3], "hour_of_week": []}
    inputs |= {"memory": [2]} | {name: [96] for name in SLOT_INPUTS}
    outputs = {"modulation": [actuators], "next_memory": [2]}
    return _save(path, g, inputs, outputs, info)


def _save(path, g, inputs, outputs, info):
    ends = [
        [helper.make_tensor_value_info(n, TensorProto.FLOAT, ["B", *s]) for n, s in shapes.items()]
        for shapes in (inputs, outputs)
    ]
    graph = helper.make_graph(g.nodes, "actor", *ends, g.constants)
    model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])
    helper.set_model_props(
        model, {"heatpilot": json.dumps(ActorInfo(**info).model_dump(mode="json"))}
    )
    onnx.save(model, path)
    return path


def write_wet_actor(path, heating, tank):
    """Of format 2. It always wishes for these two values."""
    g = Graph()
    zero = g("Mul", "indoor_c", 0.0)
    results = {
        "heating": g("Add", zero, heating),
        "tank": g("Add", zero, tank),
        "modulation": g("Add", g.column(zero), 0.4),
        "next_memory": g("Add", "memory", 1.0),
    }
    inputs = {signal.name: signal.shape for signal in WET_SPEC.inputs} | {"memory": [2]}
    outputs = {signal.name: signal.shape for signal in WET_SPEC.outputs} | {"next_memory": [2]}
    g.nodes += [helper.make_node("Identity", [results.get(n, zero)], [n]) for n in outputs]
    return _save(path, g, inputs, outputs, {"format": 2, "spec": WET_SPEC})
