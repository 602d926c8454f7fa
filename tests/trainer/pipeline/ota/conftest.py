import pytest

from tests.support.site import site  # noqa: F401
from tests.trainer.cli.conftest import heatpilot  # noqa: F401


@pytest.fixture
def operator(heatpilot, site):  # noqa: F811
    return lambda command: heatpilot(f"{command} --broker 127.0.0.1:{site.broker.port}")
