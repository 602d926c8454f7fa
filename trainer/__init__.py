"""Everything offline: simulation, learning, evaluation and the test harness.

The names in `__all__` are the public API, which docs/python.md describes. They are loaded on first
use, so that a command which needs no torch does not wait for it.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from heatpilot.trainer.api import evaluate, export, load_house, make_env, score_policy, train
    from heatpilot.trainer.sim.boptest.opening import download_boundary

__all__ = [
    "download_boundary",
    "evaluate",
    "export",
    "fit",
    "load_house",
    "make_env",
    "score_policy",
    "train",
]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.api"), name)
