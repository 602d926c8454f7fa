"""Times a `heatpilot` command as a user runs it."""

import os
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple


class Effort(NamedTuple):
    seconds: float
    cpu_seconds: float
    peak_mb: float


def timed(*arguments: object) -> Effort:
    command = [Path(sys.executable).with_name("heatpilot"), *map(str, arguments)]
    started = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as process:
        notes = process.stderr.read().decode()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError(notes)
    cpu_seconds = usage.ru_utime + usage.ru_stime
    return Effort(time.perf_counter() - started, cpu_seconds, usage.ru_maxrss / 1024)
