"""The broker and the agent, as processes that can be killed and started again."""

import json
import os
import shutil
import socket
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from heatpilot.shared.broker import Broker

LOOPBACK = "127.0.0.1"
START_TIMEOUT_S = 60.0
# On Linux, so that a harness that is killed leaves no agent behind.
_DIE_WITH_PARENT = ["setpriv", "--pdeathsig", "TERM"] if shutil.which("setpriv") else []


class Process:
    def __init__(self, command: Sequence[str], log: Path, env: Mapping[str, str] | None = None):
        self._command, self._env, self.log = [*_DIE_WITH_PARENT, *command], env, log
        self._child: subprocess.Popen[bytes] | None = None

    @property
    def pid(self) -> int:
        assert self._child is not None
        return self._child.pid

    @property
    def is_started(self) -> bool:
        return self._child is not None

    @property
    def exit_code(self) -> int | None:
        """Set if it ended without being told to."""
        return self._child.poll() if self._child else None

    def start(self) -> None:
        with self.log.open("ab") as log:
            self._child = subprocess.Popen(
                self._command, env=self._env, stdin=subprocess.DEVNULL, stdout=log, stderr=log
            )

    def stop(self, *, kill: bool = False) -> int | None:
        child, self._child = self._child, None
        if child is None:
            return None
        if kill:
            child.kill()
        else:
            child.terminate()
        try:
            return child.wait(timeout=10)
        except subprocess.TimeoutExpired:
            child.kill()
            return child.wait()

    def last_words(self) -> str:
        return " ".join(self.log.read_text(errors="replace").splitlines()[-1:])


class LocalBroker(Process):
    """On a free loopback port: the embedded amqtt, or the Mosquitto at the given path."""

    def __init__(self, folder: Path, mosquitto: str | None = None, config: str = "") -> None:
        with socket.create_server((LOOPBACK, 0)) as probe:
            self.port: int = probe.getsockname()[1]
        command = [sys.executable, "-m", "heatpilot.trainer.hil.embedded_broker", str(self.port)]
        if mosquitto:
            path = folder / f"mosquitto-{self.port}.conf"
            config = config or "allow_anonymous true"
            path.write_text(f"set_tcp_nodelay true\nlistener {self.port} {LOOPBACK}\n{config}\n")
            command = [mosquitto, "-c", str(path)]
        super().__init__(command, folder / "broker.log")

    def login(self, **credentials: object) -> Broker:
        return Broker.model_validate({"host": LOOPBACK, "port": self.port, **credentials})

    def start(self) -> None:
        super().start()
        deadline_s = time.monotonic() + START_TIMEOUT_S
        while self.exit_code is None and time.monotonic() < deadline_s:
            with socket.socket() as probe:
                if probe.connect_ex((LOOPBACK, self.port)) == 0:
                    return
            time.sleep(0.02)
        self.stop(kill=True)
        raise RuntimeError(f"the broker did not start: {self.last_words()}")


def agent_environment(settings: Mapping[str, Any]) -> dict[str, str]:
    """The user's own HEATPILOT_ variables are left out: they may point at a real pump."""
    inherited = {k: v for k, v in os.environ.items() if not k.upper().startswith("HEATPILOT_")}
    return inherited | {
        f"HEATPILOT_{name.upper()}": json.dumps(value) if isinstance(value, dict) else str(value)
        for name, value in settings.items()
    }


def agent_process(settings: Mapping[str, Any], log: Path) -> Process:
    command = [sys.executable, "-m", "heatpilot.edge_agent", "run"]
    return Process(command, log, agent_environment(settings))
