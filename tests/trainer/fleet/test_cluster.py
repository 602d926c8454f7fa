import json
import os
import socket
import subprocess
import sys
import time
from contextlib import suppress
from ipaddress import ip_address

import psutil
import pytest

from heatpilot.shared.validation import UserError
from heatpilot.trainer.fleet.workers import start_workers
from tests.support.fleet import actors_in, write_houses
from tests.support.training import write_tiny_config

pytest.importorskip("ray")

FLEET = sys.executable, "-m", "tests.support.fleet", "fleet"


def busy_worker(under, run, stage=""):
    """Ray names a worker's process after its task."""
    while run.poll() is None:
        for process in psutil.Process(under).children(recursive=True):
            with suppress(psutil.Error):
                title = " ".join(process.cmdline()).strip()
                if title in [f"ray::{name}" for name in ([stage] if stage else ["train", "judge"])]:
                    return process
        time.sleep(0.03)
    pytest.fail("the run ended before a worker was seen at work")


def is_loopback(text):
    address = ip_address(text)
    return (getattr(address, "ipv4_mapped", None) or address).is_loopback


def test_a_cluster_that_loses_a_worker_and_a_node_gives_the_same_actors(tmp_path, pytestconfig):
    homes, config = write_houses(tmp_path / "homes", 8), write_tiny_config(tmp_path / "tiny.toml")
    command = *FLEET, homes, "--config", config, "--batch", "2", "--out"
    here = {"cwd": pytestconfig.rootpath, "text": True}
    subprocess.run([*command, tmp_path / "alone", "--workers", "1"], check=True, **here)

    nodes = [sys.executable, "-m", "tests.support.cluster"]
    with subprocess.Popen(nodes, stdin=subprocess.PIPE, stdout=subprocess.PIPE, **here) as cluster:
        address, settings, second_node = json.loads(cluster.stdout.readline())
        joined = [*command, tmp_path / "spread", "--ray-address", address]
        with subprocess.Popen(joined, env=os.environ | settings, **here) as run:
            try:
                busy_worker(cluster.pid, run, "train").kill()
                busy_worker(second_node, run)
                sockets = [
                    connection
                    for process in psutil.Process(cluster.pid).children(recursive=True)
                    if process.status() != psutil.STATUS_ZOMBIE
                    for connection in process.net_connections()
                ]
                print(file=cluster.stdin, flush=True)
                assert run.wait(300) == 0
            finally:
                run.kill()
    assert sockets
    assert all(is_loopback(connection.laddr.ip) for connection in sockets)
    assert len(actors_in(tmp_path / "spread")) == 8
    assert actors_in(tmp_path / "spread") == actors_in(tmp_path / "alone")


def test_an_address_with_no_cluster_is_refused_at_once():
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{unheard.getsockname()[1]}"
        with pytest.raises(UserError, match="cannot join"), start_workers(None, address, False):
            pass
