import pytest

from heatpilot.trainer.plants.boptest.boundary import generated_boundary
from heatpilot.trainer.plants.boptest.twin import Twin


@pytest.fixture(scope="session")
def twin():
    return Twin(generated_boundary("highly_dynamic"))
