"""Stages that die at their first try. As a program, it runs them on the test's own cluster."""

import asyncio
import os
import signal
import sys
from pathlib import Path


def die_once(mark, with_node=False):
    """A Ray worker's parent is its node."""
    if mark.exists():
        return "second try"
    mark.touch()
    if with_node:
        os.kill(os.getppid(), signal.SIGKILL)
    os._exit(1)


if __name__ == "__main__":
    from heatpilot.trainer.pipeline.fleet.workers import start_workers

    address, folder = sys.argv[1:]
    with start_workers(None, address, False) as workers:
        for with_node in False, True:
            print(asyncio.run(workers.call(die_once, Path(folder, str(with_node)), with_node)))
