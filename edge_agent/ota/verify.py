"""Checks an order's signature and tries its actor, in a process of its own.

That keeps the signature library out of the agent's memory, and an actor that crashes, hangs or
swells as it loads takes only that process with it.
"""

import hashlib
import resource
import signal
from base64 import b64decode, b64encode
from contextlib import suppress
from pathlib import Path

from heatpilot.edge_agent.ota.subprocess_job import Failure, run_in_subprocess, serve
from heatpilot.shared.actor_file import ActorFile, load_onnxruntime
from heatpilot.shared.orders import MAX_SENT_ACTOR_BYTES, Manifest, Refusal, require_signature
from heatpilot.shared.validation import UserError

_TIMEOUT_S = 120
_TRIAL_CPU_S = 3
_TRIAL_BYTES = 100_000_000


def require_fit(order: Manifest, site: str, last_sequence: int) -> None:
    if order.site != site:
        raise Refusal(f"the order is for the site {order.site}")
    if order.sequence <= last_sequence:
        raise Refusal("the order is no newer than the last: a replay, or its clock was behind")
    if order.size > MAX_SENT_ACTOR_BYTES:
        raise Refusal(f"the actor is larger than the limit of {MAX_SENT_ACTOR_BYTES:,} bytes")


def require_ordered(order: Manifest, actor: bytes) -> None:
    if len(actor) != order.size:
        raise Refusal(f"the actor does not have the {order.size:,} bytes that were signed")
    if hashlib.sha256(actor).hexdigest() != order.sha256:
        raise Refusal("the actor is not the one that was signed")


def vet(message: bytes, actor: bytes, public_key: str) -> None:
    """Raises Refusal unless the signature is good, and the actor, if any, passes its trial."""
    request = b"\n".join([public_key.encode(), b64encode(message), actor])
    try:
        run_in_subprocess(__name__, request, _TIMEOUT_S)
    except Failure as failure:
        is_slow = failure.killed_by == signal.SIGPROF
        slow = f"the actor's trial took more than {_TRIAL_CPU_S} s"
        raise Refusal(slow if is_slow else str(failure)) from None


def _check(request: bytes) -> bytes:
    public_key, message, actor = request.split(b"\n", 2)
    require_signature(b64decode(message), public_key.decode())
    if actor:
        _try(actor)
    return b""


def _try(actor: bytes) -> None:
    load_onnxruntime()  # first, so that the limits below are the actor's alone
    with suppress(OSError, ValueError):  # only Linux has it
        data_pages = int(Path("/proc/self/statm").read_text().split()[5])
        most = data_pages * resource.getpagesize() + _TRIAL_BYTES
        resource.setrlimit(resource.RLIMIT_DATA, (most, most))
    signal.setitimer(signal.ITIMER_PROF, _TRIAL_CPU_S)
    ActorFile(actor, "the actor")


if __name__ == "__main__":
    serve(_check, Refusal, UserError)
