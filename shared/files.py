"""Writes that survive a kill, a power cut or a full disk."""

import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path


def write_atomically(path: Path, content: bytes) -> None:
    """Afterwards `path` holds either all of `content` or all that it held before."""
    write_together({path: content})


def write_together(contents: Mapping[Path, bytes]) -> None:
    """Replaces no file until all of them are on disk. An OSError names the file that failed."""
    drafts = {path: path.with_name(f".{path.name}.part") for path in contents}
    try:
        for path, draft in drafts.items():
            with draft.open("wb") as file:
                file.write(contents[path])
                file.flush()
                os.fsync(file.fileno())
        for path, draft in drafts.items():
            draft.replace(path)
    except OSError as error:
        for draft in drafts.values():
            with suppress(OSError):
                draft.unlink()
        raise OSError(error.errno, error.strerror, str(path)) from None
