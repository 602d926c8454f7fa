"""Each command that writes, on a disk that fills up as its last file is written."""

import errno
from pathlib import Path

import pytest

from heatpilot.trainer.cli import terminal
from heatpilot.trainer.pipeline.fleet import run
from tests.support.fleet import write_houses
from tests.support.training import short_split, write_tiny_config

QUICK = {"steps": 96, "updates": 1, "validations": 1, "model_updates": 2, "training_days": [2]}


def files_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    ("first", "second", "last_file"),
    [
        ("train --config tiny.toml", None, "report.html"),
        ("train --config tiny.toml", "export out", "actor.onnx"),
        ("train --boptest twin --config quick.toml", None, "world_model.safetensors"),
        ("fleet homes --workers 1 --config tiny.toml", None, "metrics.json"),
    ],
)
def test_it_exits_2_and_the_old_run_is_whole(heatpilot, monkeypatch, first, second, last_file):
    for module in run, terminal:
        monkeypatch.setattr(module, "load_split", lambda *_: short_split())
    write_houses(Path("homes"), 1)
    write_tiny_config(Path("quick.toml"), **QUICK)
    assert heatpilot(f"{first} --out out")[0] == 0
    before, open_path = files_in(Path("out")), Path.open

    def open_until_full(path, mode="r", *args, **options):
        if last_file in path.name and "w" in mode:
            raise OSError(errno.ENOSPC, "No space left on device")
        return open_path(path, mode, *args, **options)

    monkeypatch.setattr(Path, "open", open_until_full)
    code, _, err = heatpilot(second or f"{first} --out out --seed 1 --overwrite")
    assert (code, f"{last_file}: cannot be written: No space left" in err) == (2, True)
    assert files_in(Path("out")).items() >= before.items()
    assert not list(Path("out").rglob("*.part"))
