import shutil

import pytest

from tests.support.released import RELEASED
from tests.trainer.cli.conftest import heatpilot  # noqa: F401


@pytest.fixture
def copy(heatpilot, tmp_path):  # noqa: F811
    """Copies released files and folders to where the commands run."""

    def copy_here(*names):
        for source in (RELEASED / name for name in names):
            copier = shutil.copytree if source.is_dir() else shutil.copy
            copier(source, tmp_path / source.name)

    return copy_here
