"""What the benchmarks of the edge agent share."""

import argparse
import os
import shutil
import sys
from pathlib import Path

from heatpilot.models import STARTER_ACTOR
from heatpilot.shared.actor_file import ActorFile
from heatpilot.trainer.sim.house import House
from heatpilot.trainer.sim.house_file import house_for

TIMEZONE = "Europe/Berlin"


def parser(description: str | None) -> argparse.ArgumentParser:
    options = argparse.ArgumentParser(description=description)
    options.add_argument("--actor", type=Path, default=STARTER_ACTOR)
    options.add_argument("--building", type=Path)
    return options


def house_of(arguments: argparse.Namespace) -> House:
    return house_for(ActorFile.load(arguments.actor), arguments.building)


def mosquitto() -> str:
    path = shutil.which("mosquitto", path=f"{os.environ['PATH']}:/usr/sbin")
    return path or sys.exit("This benchmark needs Mosquitto: apt-get install mosquitto")


def peak_mb(pid: int) -> float:
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0]) * 1024 / 1e6
