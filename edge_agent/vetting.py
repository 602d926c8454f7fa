"""Checks an order's signature and tries its actor, in a process of its own.

That keeps the signature library out of the agent's memory, and an actor that crashes, hangs or
swells as it loads takes only that process with it.
"""

import hashlib
import os
import resource
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from heatpilot.shared.actor_file import ActorFile
from heatpilot.shared.orders import MAX_SENT_ACTOR_BYTES, Order, Refusal, require_signature
from heatpilot.shared.validation import UserError

_TIMEOUT_S = 120
_TRIAL_CPU_S = 3
_TRIAL_BYTES = 100_000_000
_REFUSED = 3


def require_fit(order: Order, site: str, last_sequence: int) -> None:
    if order.site != site:
        raise Refusal(f"the order is for the site {order.site}")
    if order.sequence <= last_sequence:
        raise Refusal("the order is no newer than the last: a replay, or its clock was behind")
    if order.size > MAX_SENT_ACTOR_BYTES:
        raise Refusal(f"the actor is larger than the limit of {MAX_SENT_ACTOR_BYTES:,} bytes")


def require_ordered(order: Order, actor: bytes) -> None:
    if len(actor) != order.size:
        raise Refusal(f"the actor does not have the {order.size:,} bytes that were signed")
    if hashlib.sha256(actor).hexdigest() != order.sha256:
        raise Refusal("the actor is not the one that was signed")


def vet(message: bytes, actor: bytes, public_key: str) -> None:
    """Raises Refusal unless the signature is good, and the actor, if any, passes its trial."""
    command = [sys.executable, "-P", "-m", __name__, public_key, str(len(message))]
    try:
        done = subprocess.run(
            command, input=message + actor, capture_output=True, timeout=_TIMEOUT_S
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise Refusal(f"the check could not be made ({type(error).__name__})") from None
    if done.returncode == -signal.SIGPROF:
        raise Refusal(f"the actor's trial took more than {_TRIAL_CPU_S} s")
    if done.returncode == _REFUSED:
        raise Refusal(done.stdout.decode(errors="replace").strip())
    if done.returncode:
        last_words = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise Refusal(f"the check crashed with {done.returncode}: {last_words}")


def _try(actor: bytes) -> None:
    # Loaded first, so that the limits below are the actor's alone.
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime  # noqa: F401

    with suppress(OSError, ValueError):  # only Linux has it
        data_pages = int(Path("/proc/self/statm").read_text().split()[5])
        most = data_pages * resource.getpagesize() + _TRIAL_BYTES
        resource.setrlimit(resource.RLIMIT_DATA, (most, most))
    signal.setitimer(signal.ITIMER_PROF, _TRIAL_CPU_S)
    ActorFile(actor, "the actor")


def main() -> None:
    public_key, message_bytes = sys.argv[1:]
    try:
        require_signature(sys.stdin.buffer.read(int(message_bytes)), public_key)
        if actor := sys.stdin.buffer.read():
            _try(actor)
    except (Refusal, UserError) as error:
        print(error)
        sys.exit(_REFUSED)


if __name__ == "__main__":
    main()
