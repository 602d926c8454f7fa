import pytest

from heatpilot.trainer.sim.boptest.boundary import generated_boundary
from heatpilot.trainer.sim.boptest.twin import Twin


@pytest.fixture(scope="session")
def twin():
    return Twin(generated_boundary("highly_dynamic"))
