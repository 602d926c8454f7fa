"""Named tensors and texts in a safetensors file that states its format."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from heatpilot.shared.files import write_atomically
from heatpilot.shared.validation import UserError


def write_tensors(path: Path, version: int, tensors: Mapping[str, Tensor], **texts: str) -> None:
    # The library refuses tensors that share their memory.
    copies = {name: tensor.detach().contiguous().clone() for name, tensor in tensors.items()}
    write_atomically(path, save(copies, {"format": str(version), **texts}))


@contextmanager
def reading_tensors(
    path: Path, version: int, kind: str
) -> Iterator[tuple[dict[str, Tensor], dict[str, str]]]:
    """Its tensors and texts. Whatever in the block finds them unfit calls the file damaged."""
    try:
        with safe_open(path, "pt") as file:
            texts = file.metadata() or {}
            if texts["format"] != str(version):
                raise UserError(
                    f"{path}: {kind} format {texts['format']!r}, but this release reads "
                    f"format {version}; upgrade heatpilot"
                )
            tensors = {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118
        yield tensors, texts
    except (SafetensorError, OSError, KeyError, RuntimeError, TypeError, ValueError):
        raise UserError(f"{path}: damaged, or not a heatpilot {kind}") from None


def flattened(parts: Mapping[str, Mapping[str, Tensor]]) -> dict[str, Tensor]:
    return {f"{part}.{name}": t for part, named in parts.items() for name, t in named.items()}


def under(prefix: str, tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """Those whose names start with `prefix`, without it."""
    return {n.removeprefix(prefix): t for n, t in tensors.items() if n.startswith(prefix)}
