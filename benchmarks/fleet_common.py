"""Generated homes as files, and what a command with all its processes takes."""

import shutil
import subprocess
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil
import tomlkit

from heatpilot.trainer.data.generators.weather import TEMPERATE
from heatpilot.trainer.identify.house_toml import table
from heatpilot.trainer.sim.generated_homes import generate_homes

# Neither the starter nor the fleet's settings have met this seed's homes.
_SEED = 2027


class Usage(NamedTuple):
    seconds: float
    cpu_seconds: float
    peak_mb: float  # resident, summed over processes, so shared libraries count many times


def write_homes(folder: Path, count: int) -> list[Path]:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    for number, (house, _, network) in enumerate(generate_homes(_SEED, count, TEMPERATE)):
        parts = {"network": network, "heat_pump": house.heat_pump, "tariff": house.tariff}
        tables = {name: table(part.model_dump(mode="json")) for name, part in parts.items()}
        (folder / f"home-{number:04}.toml").write_text(tomlkit.dumps(tables))
    return sorted(folder.iterdir())


def measure(command: Sequence[object], log: Path) -> Usage:
    cpu_seconds: dict[int, float] = {}
    started, peak_bytes = time.perf_counter(), 0
    with log.open("w") as output:
        first = psutil.Popen(list(map(str, command)), stdout=output, stderr=subprocess.STDOUT)
        while first.poll() is None:
            resident_bytes = 0
            for process in (first, *first.children(recursive=True)):
                with suppress(psutil.Error):
                    cpu_seconds[process.pid] = sum(process.cpu_times()[:2])
                    resident_bytes += process.memory_info().rss
            peak_bytes = max(peak_bytes, resident_bytes)
            time.sleep(0.25)
    if first.returncode:
        raise RuntimeError(f"the command failed; see {log}")
    return Usage(time.perf_counter() - started, sum(cpu_seconds.values()), peak_bytes / 1e6)
