import sys

import pytest

from heatpilot.trainer.cli.main import main
from tests.support.site import site  # noqa: F401


@pytest.fixture
def heatpilot(monkeypatch, capsys, tmp_path):
    monkeypatch.chdir(tmp_path)

    def call(command):
        monkeypatch.setattr(sys, "argv", ["heatpilot", *command.split()])
        with pytest.raises(SystemExit) as ending:
            main()
        return ending.value.code, *capsys.readouterr()

    return call


@pytest.fixture
def operator(heatpilot, site):  # noqa: F811
    return lambda command: heatpilot(f"{command} --broker 127.0.0.1:{site.broker.port}")
