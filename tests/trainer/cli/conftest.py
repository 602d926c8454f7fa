import sys

import pytest

from heatpilot.trainer.cli.main import main
from tests.support.training import write_tiny_config


@pytest.fixture
def heatpilot(monkeypatch, capsys, tmp_path):
    monkeypatch.chdir(tmp_path)
    write_tiny_config(tmp_path / "tiny.toml")

    def call(command):
        monkeypatch.setattr(sys, "argv", ["heatpilot", *command.split()])
        with pytest.raises(SystemExit) as ending:
            main()
        return ending.value.code, *capsys.readouterr()

    return call
