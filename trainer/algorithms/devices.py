"""Where the networks train. Whatever is stored, scored or exported is on the CPU."""

import shutil
import sys
from functools import cache
from importlib.util import find_spec
from typing import Any, TypeVar, cast

import torch
from torch import Tensor

from heatpilot.shared.validation import UserError

Tree = TypeVar("Tree")


def require_device(name: str) -> torch.device:
    device = torch.device(name)
    if device.type == "cuda" and (device.index or 0) >= (gpus := torch.cuda.device_count()):
        if not torch.backends.cuda.is_built():  # type: ignore[no-untyped-call]
            cause = f"torch {torch.__version__} was built without CUDA; install a build with it"
        elif gpus:
            cause = f"the GPUs here are numbered 0 to {gpus - 1}; name one of them"
        else:
            cause = "torch finds no CUDA GPU; check the driver with nvidia-smi"
        raise UserError(f"device {name}: {cause}, or use `device=cpu`")
    return device


def should_compile(wish: bool | None, device: torch.device) -> bool:
    tools = ("gcc", "clang") if device.type == "cuda" else ("g++", "clang++")
    can = any(map(shutil.which, tools)) and (device.type != "cuda" or bool(find_spec("triton")))
    if wish and not can:
        raise UserError(f"compile = true needs {tools[0]}, and on a GPU triton; or leave it out")
    return can and device.type == "cuda" if wish is None else wish


def moved(tree: Tree, device: torch.device | str) -> Tree:
    """With every tensor in its named tuples and dictionaries on `device`."""
    node: Any = tree
    if isinstance(node, Tensor):
        node = node.to(device)
    elif isinstance(node, dict):
        node = type(node)({name: moved(part, device) for name, part in node.items()})
    elif hasattr(node, "_fields"):
        node = node._make(moved(part, device) for part in node)
    return cast(Tree, node)


@cache
def constant_on(device: torch.device, constant: Tensor) -> Tensor:
    """The constant on that device. It is copied once, as each copy waits for the GPU."""
    return constant.to(device)


class TorchScope:
    """A block in which torch has its own seeded random numbers, one thread and no denormals.

    The process gets its own back as the block ends, and entering again goes on with the numbers.
    The networks are too small for a second thread to help, and one gives the same bits.
    """

    def __init__(self, seed: int, device: torch.device | str = "cpu") -> None:
        self._device = torch.device(device)
        self.random = {"state": torch.Generator().manual_seed(seed).get_state()}
        if self._device.type == "cuda":
            self.random["cuda"] = torch.Generator(self._device).manual_seed(seed).get_state()

    def __enter__(self) -> None:
        # torch cannot be asked whether it flushes denormals, but Python's floats show it.
        self._outer = torch.get_num_threads(), sys.float_info.min / 2 == 0
        self._swap(1, True)

    def __exit__(self, *_: object) -> None:
        self._swap(*self._outer)

    def _swap(self, threads: int, flushes_denormals: bool) -> None:
        torch.set_num_threads(threads)
        torch.set_flush_denormal(flushes_denormals)
        entering, self.random = self.random, {"state": torch.get_rng_state()}
        torch.set_rng_state(entering["state"])
        if self._device.type == "cuda":
            self.random["cuda"] = torch.cuda.get_rng_state(self._device)
            torch.cuda.set_rng_state(entering["cuda"], self._device)
