import json
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from heatpilot.trainer.pipeline.checkpoint import Checkpoint
from heatpilot.trainer.sim.house_file import EXAMPLE_HOUSE
from tests.support.training import write_tiny_config

HEATPILOT = Path(sys.executable).with_name("heatpilot")


def test_the_demo_ends_with_the_saving_and_the_report(heatpilot):
    code, out, err = heatpilot("demo --out demo --config tiny.toml")
    assert code == 0
    assert "672 decisions over MQTT" in err
    assert "EUR on a bill of" in out
    assert Path(out.split()[-1]).samefile("demo/report.html")


def test_evaluate_repeats_the_scores_of_a_transfer(heatpilot):
    Path("house.toml").write_text(EXAMPLE_HOUSE.read_text().replace("Example house", "[/b] Villa"))
    code, out, err = heatpilot("transfer --building house.toml --out run --config tiny.toml")
    assert code == 0
    assert "Starting from starter" in err
    assert "[/b] Villa" in out
    scores = json.loads(heatpilot("evaluate run/actor.onnx --json")[1])
    assert scores.items() <= json.loads(Path("run/metrics.json").read_text()).items()


def test_the_main_job_runs_on_real_files(heatpilot, real_data):
    for name in "home_18.json", "USA_WA_Seattle_TMY3.epw", "de_lu_hourly_2023_2025_clean.csv":
        Path(name.split("_")[0] + Path(name).suffix).symlink_to(next(real_data.glob(f"*/{name}")))
    files = "--building home.json --weather USA.epw --prices de.csv"
    assert heatpilot(f"transfer {files} --out run --config tiny.toml")[0] == 0
    metrics = json.loads(Path("run/metrics.json").read_text())
    assert metrics["actor"]["saving_percent"] > 5
    assert heatpilot("hil --actor run/actor.onnx")[0] == 0


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("train --out run --config typo.toml", "typo.toml: unknown setting 'update'; use updates"),
        ("train --out run --building small.toml", "small.toml: the heater is too small"),
        ("train --out run --building absent.toml", "absent.toml: No such file"),
        ("train --out tiny.toml", "tiny.toml: cannot be the run's folder"),
        ("train --out run --config huge.toml", "huge.toml: episodes x steps x width"),
        ("export .", "not a run"),
        ("evaluate tiny.toml", "tiny.toml: damaged, or not an ONNX file"),
    ],
)
def test_a_mistake_exits_2_with_its_cause_before_any_training(heatpilot, command, cause):
    Path("typo.toml").write_text("update = 3")
    Path("huge.toml").write_text("episodes = 8000\nwidth = 500")
    Path("small.toml").write_text(EXAMPLE_HOUSE.read_text().replace("= 190 ", "= 600 "))
    code, _, err = heatpilot(command)
    assert code == 2
    assert cause in err
    assert not Path("run").exists()


@pytest.mark.parametrize(("stop", "code"), [(signal.SIGINT, 130), (signal.SIGKILL, -9)])
def test_a_stopped_process_keeps_its_finished_work(heatpilot, stop, code):
    write_tiny_config(Path("long.toml"), updates=120, validations=6)
    command = "train --out run --config long.toml"
    with subprocess.Popen([HEATPILOT, *command.split()], stderr=subprocess.PIPE, text=True) as run:
        next(line for line in run.stderr if line.startswith("Update 40 "))
        run.send_signal(stop)
        assert run.wait() == code
    assert 20 <= Checkpoint.load(Path("run")).record.update < 120
    code, _, err = heatpilot(f"{command} --resume")
    assert code == 0
    assert "Update 20 " not in err
    assert "Update 120 " in err


def test_help_does_not_load_the_trainer():
    script = "import sys, heatpilot.trainer.cli.app; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0
