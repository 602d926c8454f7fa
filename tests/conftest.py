import os
from pathlib import Path

import pytest
from hypothesis import settings

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
# Tests run side by side, and threads that fight over cores are several times slower.
os.environ["OMP_NUM_THREADS"] = "1"

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real_data():
    """The folder of real homes, weather and prices, which is not part of the project."""
    if "HEATPILOT_REFERENCE_DATA" not in os.environ:
        pytest.skip("HEATPILOT_REFERENCE_DATA is not set")
    return Path(os.environ["HEATPILOT_REFERENCE_DATA"])
