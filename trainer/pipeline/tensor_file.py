"""Named tensors and texts in a safetensors file that states its format."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from heatpilot.shared.validation import UserError


def tensor_file(version: int, tensors: Mapping[str, Tensor], **texts: str) -> bytes:
    # The library refuses tensors that share their memory.
    copies = {name: tensor.detach().contiguous().clone() for name, tensor in tensors.items()}
    return save(copies, {"format": str(version), **texts})


@contextmanager
def reading_tensors(
    path: Path, version: int, kind: str
) -> Iterator[tuple[dict[str, Tensor], dict[str, str]]]:
    """Reads a file of any format up to `version`. If the block finds it unfit, it is damaged."""
    try:
        with safe_open(path, "pt") as file:
            texts = file.metadata() or {}
            if texts["format"] not in map(str, range(1, version + 1)):
                raise UserError(
                    f"{path}: {kind} format {texts['format']!r}, but this release reads "
                    f"format {version}; upgrade heatpilot"
                )
            tensors = {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118
        yield tensors, texts
    except (SafetensorError, OSError, KeyError, RuntimeError, TypeError, ValueError):
        raise UserError(f"{path}: damaged, or not a heatpilot {kind}") from None
