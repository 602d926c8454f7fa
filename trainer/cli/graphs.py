"""`make graphs`: traces the graphs that the default settings export, into models/graphs."""

from copy import deepcopy
from typing import Any

from heatpilot.models import GRAPHS_DIR
from heatpilot.shared.actuators import ALL_ACTUATORS
from heatpilot.trainer.algorithms.settings import TrainingSettings
from heatpilot.trainer.pipeline.checkpoint import choose_source
from heatpilot.trainer.pipeline.run_folder import RunFolder
from heatpilot.trainer.policy.base import Policy
from heatpilot.trainer.policy.export import graph_name, trace
from heatpilot.trainer.policy.v1.memory import Quantizer
from heatpilot.trainer.policy.v1.network import PolicyV1
from heatpilot.trainer.policy.wet.actor import WetPolicy
from heatpilot.trainer.tasks.wet.training import WET_TRAINING


def default_policies() -> list[Policy]:
    """Those of `train`, of `transfer` from the starter, of wet homes, and of `continual`."""
    settings, starter = TrainingSettings(), choose_source(None).actor
    tuned: Any = deepcopy(starter)
    tuned.estimator = None
    policies = [starter, tuned, WetPolicy(WET_TRAINING["width"], WET_TRAINING["depth"])]
    for actuators in 1, ALL_ACTUATORS:
        for quantizer in None, Quantizer():
            policy = PolicyV1(settings.width, settings.depth, False, actuators=actuators)
            policy.levels = quantizer
            policies.append(policy)
    return policies


if __name__ == "__main__":
    graphs = {graph_name(policy): trace(policy) for policy in default_policies()}
    RunFolder(GRAPHS_DIR).write(graphs, [path.name for path in GRAPHS_DIR.glob("*.graph")])
