"""Where a fleet's stages run: in this process, or on Ray, which schedules them and retries."""

import logging
import os
import secrets
import signal
import socket
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from importlib.metadata import version
from importlib.util import find_spec
from typing import Any, Protocol, TypeVar
from unittest.mock import patch
from urllib.parse import urlsplit

from heatpilot.shared.validation import UserError

Result = TypeVar("Result")

NO_RAY = 'Ray is not installed; in a clone, run: pip install ".[fleet]"'
_RETRIES = 3
_CONNECT_S = 10
_OBJECT_STORE_BYTES = 1_000_000_000
# With them, a card has one batch in training, one in preparation and one being judged.
_BATCHES_A_CARD = 3


class Workers(Protocol):
    def cores(self) -> int: ...

    def room(self, on_card: bool) -> int:
        """How many batches keep them busy. Holding no more keeps the memory flat."""

    async def call(
        self, stage: Callable[..., Result], *given: Any, on_card: bool = False
    ) -> Result:
        """Raises what the stage raises."""


class ThisProcess:
    def cores(self) -> int:
        return 1

    def room(self, on_card: bool) -> int:
        return 1

    async def call(
        self, stage: Callable[..., Result], *given: Any, on_card: bool = False
    ) -> Result:
        return stage(*given)


class RayWorkers:
    def __init__(self) -> None:
        import ray

        self._ray: Any = ray
        self._remote = cache(self._make_remote)

    def cores(self) -> int:
        return max(self.count("CPU"), 1)

    def count(self, resource: str) -> int:
        return int(self._ray.cluster_resources().get(resource, 0))

    def room(self, on_card: bool) -> int:
        return _BATCHES_A_CARD * max(self.count("GPU"), 1) if on_card else self.cores() + 1

    async def call(
        self, stage: Callable[..., Result], *given: Any, on_card: bool = False
    ) -> Result:
        try:
            result: Result = await self._remote(stage, on_card).remote(*given)
        except self._ray.exceptions.RayTaskError as error:
            raise error.cause from None
        return result

    def require_our_release(self) -> None:
        try:
            theirs = self._ray.get(self._ray.remote(_release).remote())
        except self._ray.exceptions.RayError:
            theirs = "none"
        if theirs != _release():
            raise UserError(
                f"--ray-address: the cluster's heatpilot is {theirs}; install {_release()}, with "
                "the fleet extra, on each node"
            )

    def _make_remote(self, stage: Callable[..., Any], on_card: bool) -> Any:
        # By default Ray ends a card's worker after each batch, and with it what it compiled.
        options = {"num_gpus": int(on_card), "max_retries": _RETRIES, "max_calls": 0}
        return self._ray.remote(**options)(stage)


def has_ray() -> bool:
    return find_spec("ray") is not None


@contextmanager
def start_workers(count: int | None, address: str | None, on_card: bool) -> Iterator[Workers]:
    """A cluster's, or `count` on this machine: by default one for each core that may be used."""
    if address is None and (count == 1 or (count is None and not has_ray())):
        yield ThisProcess()
        return
    if not has_ray():
        raise UserError(NO_RAY)
    on_termination = signal.getsignal(signal.SIGTERM)
    ray = _join(address) if address is not None else _start_here(count)
    try:
        signal.signal(signal.SIGTERM, on_termination)
        workers = RayWorkers()
        if on_card and not workers.count("GPU"):
            raise UserError("device cuda: Ray has no GPU; add a node with one, or use --device cpu")
        if address:
            workers.require_our_release()
        yield workers
    finally:
        ray.shutdown()


@contextmanager
def private_ray() -> Iterator[None]:
    """Ray that is imported and started in here listens on loopback, and calls nobody."""
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    # This is Ray's switch for loopback on any system.
    os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"
    # Without a token, every user of this machine could run code in the workers.
    os.environ["RAY_AUTH_MODE"] = "token"
    os.environ.setdefault("RAY_AUTH_TOKEN", secrets.token_hex())
    # Even with dashboard and statistics off, this server asks the clouds' metadata addresses.
    with patch("ray._private.node.Node.start_api_server"):
        yield


def _start_here(count: int | None) -> Any:
    # Ray heeds a container's quota, but not the cores that a process is pinned to.
    pinned = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else None
    with private_ray():
        import ray

        ray.init(
            "local",
            num_cpus=count or (pinned if pinned != os.cpu_count() else None),
            object_store_memory=_OBJECT_STORE_BYTES,
            include_dashboard=False,
            log_to_driver=False,
            logging_level=logging.ERROR,
        )
    return ray


def _join(address: str) -> Any:
    import ray

    try:
        if address != "auto":
            # Ray itself would keep trying for minutes.
            place = urlsplit(address if "//" in address else f"//{address}")
            if not (place.hostname and place.port):
                raise ValueError("give HOST:PORT")
            socket.create_connection((place.hostname, place.port), _CONNECT_S).close()
        ray.init(address, log_to_driver=False, logging_level=logging.ERROR)
    except (OSError, ValueError, RuntimeError, ImportError) as error:
        raise UserError(
            f"--ray-address {address}: cannot join the cluster ({error}); run this on one of its "
            "nodes, with the address that `ray start --head` printed"
        ) from None
    return ray


def _release() -> str:
    return version("heatpilot")
