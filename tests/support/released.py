"""The files that earlier releases wrote, and checks that they mean what they did."""

from pathlib import Path

import numpy as np
import pytest

from heatpilot.shared.actor_file import load_onnxruntime

RELEASED = Path(__file__).parents[1] / "released"
VERSIONS = ["0.1.0", "0.2.0"]


def names_of(pattern):
    return sorted(str(path.relative_to(RELEASED)) for path in RELEASED.glob(pattern))


def assert_decides_as_stored(actor, run):
    """`actor` answers the observations in the run's decisions.npz as the release's actor did."""
    stored = dict(np.load(RELEASED / run / "decisions.npz"))
    expected = {name: stored.pop(name) for name in ("modulation", "next_memory")}
    session = load_onnxruntime().InferenceSession(str(actor))
    for name, found in zip(expected, session.run(list(expected), stored), strict=True):
        np.testing.assert_allclose(found, expected[name], rtol=1e-4, atol=1e-4, err_msg=name)


def assert_holds(found, stored, place=""):
    """Every stored value is in `found`, which may have gained others."""
    if isinstance(stored, dict):
        for key, value in stored.items():
            assert key in found, f"{place}.{key} is lost"
            assert_holds(found[key], value, f"{place}.{key}")
    elif isinstance(stored, list):
        assert len(found) == len(stored), place
        for number, pair in enumerate(zip(found, stored, strict=True)):
            assert_holds(*pair, f"{place}[{number}]")
    elif isinstance(stored, float):
        assert found == pytest.approx(stored, rel=1e-6, abs=1e-9), place
    else:
        assert found == stored, place
