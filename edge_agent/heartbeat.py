"""Tells systemd, or a container's health check, that the control loop is turning."""

import os
import re
import socket
import time
from contextlib import suppress
from pathlib import Path


class Heartbeat:
    def __init__(self, file: Path | None) -> None:
        self._file = file
        self._systemd = os.environ.get("NOTIFY_SOCKET")
        self._every_s = min(int(os.environ.get("WATCHDOG_USEC", 10**9)) / 4e6, 30.0)
        self._due_s = 0.0

    def beat(self) -> None:
        if time.monotonic() < self._due_s:
            return
        self._due_s = time.monotonic() + self._every_s
        # A beat that fails is noticed by its absence.
        with suppress(OSError):
            if self._systemd:
                address = re.sub("^@", "\0", self._systemd)  # an abstract socket
                with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
                    systemd.sendto(b"READY=1\nWATCHDOG=1", socket.MSG_DONTWAIT, address)
            if self._file:
                self._file.touch()
