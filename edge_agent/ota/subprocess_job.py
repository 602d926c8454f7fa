"""Runs a rare job in a process of its own, which gives its memory back when it ends."""

import signal
import subprocess
import sys
from collections.abc import Callable

_FAILED = 3


class Failure(Exception):
    """Its text says why the job gave no result."""

    def __init__(self, cause: str, killed_by: int | None = None) -> None:
        super().__init__(cause)
        self.killed_by = killed_by


def run_in_subprocess(module: str, request: bytes, timeout_s: float) -> bytes:
    """`module` must call `serve` when it is run."""
    try:
        done = subprocess.run(
            [sys.executable, "-P", "-m", module],
            input=request,
            capture_output=True,
            timeout=timeout_s,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise Failure(f"its process did not run to the end ({type(error).__name__})") from None
    if done.returncode == _FAILED:
        raise Failure(done.stdout.decode(errors="replace"))
    if done.returncode < 0:
        raise Failure(f"its process died ({signal.strsignal(-done.returncode)})", -done.returncode)
    if done.returncode:
        # Only the kind of error: its text may quote the request.
        kind = done.stderr.decode(errors="replace").strip().rpartition("\n")[2].partition(":")[0]
        raise Failure(f"its process crashed ({kind})")
    return done.stdout


def serve(job: Callable[[bytes], bytes], *expected: type[Exception]) -> None:
    try:
        sys.stdout.buffer.write(job(sys.stdin.buffer.read()))
    except expected as error:
        sys.stdout.buffer.write(str(error).encode())
        sys.exit(_FAILED)
