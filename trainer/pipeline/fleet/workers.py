"""Where a fleet's stages run: in this process, in a pool of processes, or on a Ray cluster."""

import asyncio
import logging
import os
import signal
import socket
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures.process import BrokenProcessPool
from contextlib import closing, contextmanager, suppress
from functools import cache
from importlib.metadata import version
from importlib.util import find_spec
from typing import Any, Protocol, TypeVar
from urllib.parse import urlsplit

import loky
import torch

from heatpilot.shared.validation import UserError

Result = TypeVar("Result")

_NO_RAY = 'Ray is not installed; in a clone, run: pip install ".[fleet]"'
_RETRIES = 3
_CONNECT_S = 10
_IDLE_S = 20  # after which a process ends, also if its parent was killed
# With them, a GPU has one batch in training, one in preparation and one being judged.
_BATCHES_A_GPU = 3


class Workers(Protocol):
    def cores(self) -> int: ...

    def room(self, on_gpu: bool) -> int:
        """How many batches keep them busy. Holding no more keeps the memory flat."""

    async def call(self, stage: Callable[..., Result], *given: Any, on_gpu: bool = False) -> Result:
        """Raises what the stage raises."""


class ThisProcess:
    def cores(self) -> int:
        return 1

    def room(self, on_gpu: bool) -> int:
        return 1

    async def call(self, stage: Callable[..., Result], *given: Any, on_gpu: bool = False) -> Result:
        return stage(*given)


class ProcessPool:
    """Processes on this machine: `count` for the processor's stages, and one for each GPU.

    Each is an executor of its own, so one that dies takes only its own stage with it.
    """

    def __init__(self, count: int, gpus: Sequence[str] = ()) -> None:
        self._count, self._gpus = count, len(gpus)
        self._idle: dict[bool, asyncio.Queue[_Process]] = {
            False: asyncio.Queue(),
            True: asyncio.Queue(),
        }
        self._processes = [_Process(gpu) for gpu in (*[""] * count, *gpus)]
        for process in self._processes:
            self._idle[bool(process.gpu)].put_nowait(process)

    def cores(self) -> int:
        return self._count

    def room(self, on_gpu: bool) -> int:
        return _BATCHES_A_GPU * self._gpus if on_gpu else self._count + 1

    async def call(self, stage: Callable[..., Result], *given: Any, on_gpu: bool = False) -> Result:
        process = await self._idle[on_gpu].get()
        try:
            for _ in range(_RETRIES):
                with suppress(BrokenProcessPool):
                    return await process.call(stage, *given)
            return await process.call(stage, *given)
        finally:
            self._idle[on_gpu].put_nowait(process)

    def close(self) -> None:
        for process in self._processes:
            process.close()


class _Process:
    def __init__(self, gpu: str) -> None:
        self.gpu = gpu
        self._executor: Any = None

    async def call(self, stage: Callable[..., Result], *given: Any) -> Result:
        self._executor = self._executor or loky.ProcessPoolExecutor(
            max_workers=1,
            timeout=_IDLE_S,
            # Ctrl-C reaches the whole group, and is the parent's to handle.
            initializer=signal.signal,
            initargs=(signal.SIGINT, signal.SIG_IGN),
            env={"CUDA_VISIBLE_DEVICES": self.gpu, "OMP_NUM_THREADS": "1"},
        )
        try:
            result: Result = await asyncio.wrap_future(self._executor.submit(stage, *given))
        except BrokenProcessPool:
            self.close()
            raise
        return result

    def close(self) -> None:
        if self._executor:
            self._executor.shutdown(kill_workers=True)
        self._executor = None


class RayWorkers:
    def __init__(self) -> None:
        import ray

        self._ray: Any = ray
        self._remote = cache(self._make_remote)

    def cores(self) -> int:
        return max(self.count("CPU"), 1)

    def count(self, resource: str) -> int:
        return int(self._ray.cluster_resources().get(resource, 0))

    def room(self, on_gpu: bool) -> int:
        return _BATCHES_A_GPU * max(self.count("GPU"), 1) if on_gpu else self.cores() + 1

    async def call(self, stage: Callable[..., Result], *given: Any, on_gpu: bool = False) -> Result:
        try:
            result: Result = await self._remote(stage, on_gpu).remote(*given)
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
                f"`ray_address=`: the cluster's heatpilot is {theirs}; install {_release()}, with "
                "the fleet extra, on each node"
            )

    def _make_remote(self, stage: Callable[..., Any], on_gpu: bool) -> Any:
        # By default Ray ends a GPU's worker after each batch, and with it what it compiled.
        options = {"num_gpus": int(on_gpu), "max_retries": _RETRIES, "max_calls": 0}
        return self._ray.remote(**options)(stage)


@contextmanager
def start_workers(count: int | None, address: str | None, on_gpu: bool) -> Iterator[Workers]:
    """A cluster's, or `count` on this machine: by default one for each core that may be used."""
    if address is not None:
        with _on_cluster(address, on_gpu) as workers:
            yield workers
    elif (processes := count or loky.cpu_count()) == 1:
        yield ThisProcess()
    else:
        with closing(ProcessPool(processes, _visible_gpus() if on_gpu else ())) as pool:
            yield pool


def _visible_gpus() -> list[str]:
    numbers = [str(number) for number in range(torch.cuda.device_count())]
    return os.environ.get("CUDA_VISIBLE_DEVICES", ",".join(numbers)).split(",")[: len(numbers)]


@contextmanager
def _on_cluster(address: str, on_gpu: bool) -> Iterator[Workers]:
    if not find_spec("ray"):
        raise UserError(_NO_RAY)
    on_termination = signal.getsignal(signal.SIGTERM)
    ray = _join(address)
    try:
        # Joining has replaced the caller's handler.
        signal.signal(signal.SIGTERM, on_termination)
        workers = RayWorkers()
        if on_gpu and not workers.count("GPU"):
            raise UserError("device cuda: Ray has no GPU; add a node with one, or use `device=cpu`")
        workers.require_our_release()
        yield workers
    finally:
        ray.shutdown()


def _join(address: str) -> Any:
    import ray

    try:
        # Given "local", Ray would start a node here, whose dashboard calls the clouds' addresses.
        if address != "auto":
            # Ray itself would keep trying for minutes.
            place = urlsplit(address if "//" in address else f"//{address}")
            if not (place.hostname and place.port):
                raise ValueError("give HOST:PORT")
            socket.create_connection((place.hostname, place.port), _CONNECT_S).close()
        ray.init(address, log_to_driver=False, logging_level=logging.ERROR)
    except (OSError, ValueError, RuntimeError, ImportError, ray.exceptions.RayError) as error:
        raise UserError(
            f"`ray_address={address}`: cannot join the cluster ({error}); run this on one of its "
            "nodes, with the address that `ray start --head` printed"
        ) from None
    return ray


def _release() -> str:
    return version("heatpilot")
