import asyncio
import json
import os
import socket
import subprocess
import sys
from contextlib import suppress
from functools import cache
from ipaddress import ip_address

import psutil
import pytest

from heatpilot.shared.validation import UserError
from heatpilot.trainer.pipeline.fleet.workers import start_workers
from tests.support.fleet import actors_in, write_houses
from tests.support.mishaps import die_once
from tests.support.training import write_tiny_config

FLEET = sys.executable, "-m", "tests.support.fleet", "fleet"


def is_loopback(text):
    address = ip_address(text)
    return (getattr(address, "ipv4_mapped", None) or address).is_loopback


@pytest.fixture(scope="module")
def fleet(tmp_path_factory, pytestconfig):
    """Runs a small fleet as a process, and returns its actors."""
    folder = tmp_path_factory.mktemp("fleet")
    homes, config = write_houses(folder / "homes", 3), write_tiny_config(folder / "tiny.toml")

    def actors_with(option, value, **environment):
        out = tmp_path_factory.mktemp("out")
        command = *FLEET, homes, "--config", config, "--batch", "2", "--out", out, option, value
        subprocess.run(command, check=True, cwd=pytestconfig.rootpath, env=os.environ | environment)
        return actors_in(out)

    return cache(actors_with)


def test_a_pool_of_processes_gives_the_same_actors(fleet):
    assert len(fleet("--workers", "1")) == 3
    assert fleet("--workers", "2") == fleet("--workers", "1")


def test_a_pool_repeats_a_stage_whose_process_dies(tmp_path):
    with start_workers(2, None, False) as workers:
        assert asyncio.run(workers.call(die_once, tmp_path / "died")) == "second try"


def test_a_cluster_outlives_a_worker_and_a_node_and_gives_the_same_actors(
    fleet, tmp_path, pytestconfig
):
    pytest.importorskip("ray")
    nodes, here = (
        [sys.executable, "-m", "tests.support.cluster"],
        {"cwd": pytestconfig.rootpath, "text": True},
    )
    with subprocess.Popen(nodes, stdin=subprocess.PIPE, stdout=subprocess.PIPE, **here) as cluster:
        address, settings = json.loads(cluster.stdout.readline())
        # Each stage ends its own process or node, so nothing hangs on who is quicker.
        mishaps = [sys.executable, "-m", "tests.support.mishaps", address, tmp_path]
        said = subprocess.check_output(mishaps, env=os.environ | settings, **here)
        assert said.count("second try") == 2
        assert fleet("--ray-address", address, **settings) == fleet("--workers", "1")
        sockets = []
        for process in psutil.Process(cluster.pid).children(recursive=True):
            with suppress(psutil.NoSuchProcess):
                sockets += process.net_connections()
    assert sockets
    assert all(is_loopback(connection.laddr.ip) for connection in sockets)


def test_an_address_with_no_cluster_is_refused_at_once():
    pytest.importorskip("ray")
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{unheard.getsockname()[1]}"
        with pytest.raises(UserError, match="cannot join"), start_workers(None, address, False):
            pass
