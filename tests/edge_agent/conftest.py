import pytest

from tests.support.actors import write_actor
from tests.support.in_process import InProcessAgent
from tests.support.site import site  # noqa: F401


@pytest.fixture
def agent_with(tmp_path):
    def make(policy=None, info=None, **settings):
        return InProcessAgent(
            write_actor(tmp_path / "agent.onnx", policy, **(info or {})), **settings
        )

    return make
