"""Where the networks train. Whatever is stored, scored or exported is on the CPU."""

import shutil
from functools import cache
from importlib.util import find_spec
from typing import TypeVar

import torch
from torch import Tensor
from torch.utils._pytree import tree_map_only

from heatpilot.shared.validation import UserError

Tree = TypeVar("Tree")


def require_device(name: str) -> torch.device:
    device = torch.device(name)
    if device.type == "cuda" and (device.index or 0) >= (cards := torch.cuda.device_count()):
        if not torch.backends.cuda.is_built():  # type: ignore[no-untyped-call]
            cause = f"torch {torch.__version__} was built without CUDA; install a build with it"
        elif cards:
            cause = f"the cards here are numbered 0 to {cards - 1}; name one of them"
        else:
            cause = "torch finds no CUDA card; check the driver with nvidia-smi"
        raise UserError(f"device {name}: {cause}, or use --device cpu")
    return device


def should_compile(wish: bool | None, device: torch.device) -> bool:
    tools = ("gcc", "clang") if device.type == "cuda" else ("g++", "clang++")
    can = any(map(shutil.which, tools)) and (device.type != "cuda" or bool(find_spec("triton")))
    if wish and not can:
        raise UserError(f"compile = true needs {tools[0]}, and on a card triton; or leave it out")
    return can and device.type == "cuda" if wish is None else wish


def moved(tree: Tree, device: torch.device | str) -> Tree:
    """With every tensor in its tuples and dictionaries on `device`."""
    there: Tree = tree_map_only(Tensor, lambda tensor: tensor.to(device), tree)
    return there


@cache
def constant_on(device: torch.device, constant: Tensor) -> Tensor:
    """Copied once, as each copy to a card waits for all the work before it."""
    return constant.to(device)


def random_state(device: torch.device) -> dict[str, Tensor]:
    on_card = {"cuda": torch.cuda.get_rng_state(device)} if device.type == "cuda" else {}
    return {"state": torch.get_rng_state(), **on_card}


def restore_random_state(state: dict[str, Tensor], device: torch.device) -> None:
    torch.set_rng_state(state["state"])
    if device.type == "cuda" and "cuda" in state:
        torch.cuda.set_rng_state(state["cuda"], device)
