import shutil
import subprocess
import sys
from pathlib import Path

import pytest

DEPLOY = Path(__file__).parents[2] / "deploy"


def test_a_round_has_the_agents_user_settings_and_folder():
    def shared(name):
        lines = (DEPLOY / name).read_text().splitlines()
        starts = ("User=", "StateDirectory", "Environment=")
        configs = [line.partition("--config")[2] for line in lines if "--config" in line]
        return configs + [line for line in lines if line.startswith(starts)]

    assert shared("heatpilot-learn.service") == shared("heatpilot-edge.service")


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="systemd is not installed")
def test_systemd_accepts_the_timer_and_its_service(tmp_path):
    units = [tmp_path / f"heatpilot-learn.{kind}" for kind in ("timer", "service")]
    for unit in units:
        text = (DEPLOY / unit.name).read_text()
        unit.write_text(text.replace("/opt/heatpilot/bin/heatpilot", sys.executable))
    done = subprocess.run(["systemd-analyze", "verify", *units], capture_output=True, text=True)
    assert done.returncode == 0
    assert "heatpilot" not in done.stderr
