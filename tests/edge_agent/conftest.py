import pytest

from tests.support.actors import write_actor
from tests.support.desk import Desk
from tests.support.site import site  # noqa: F401


@pytest.fixture
def desk_with(tmp_path):
    def make(policy=None, info=None, **settings):
        return Desk(write_actor(tmp_path / "desk.onnx", policy, **(info or {})), **settings)

    return make
