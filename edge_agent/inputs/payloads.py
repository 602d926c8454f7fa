"""Numbers, times and nested fields out of what devices publish."""

import json
import math
from collections.abc import Sequence
from datetime import datetime, tzinfo
from typing import Any, NamedTuple

from heatpilot.shared.feeds import BadPayload as BadPayload

MAX_PAYLOAD_BYTES = 1_000_000
_YEAR_1971_S, _YEAR_2200_S = 31_536_000, 7_258_118_400


class Message(NamedTuple):
    topic: str
    payload: bytes
    retained: bool = False


def quoted(value: object) -> str:
    return f"a {type(value).__name__}" if isinstance(value, dict | list) else f"{value!r:.40}"


def text_of(payload: bytes) -> str:
    if len(payload) > MAX_PAYLOAD_BYTES:
        raise BadPayload(f"larger than the limit of {MAX_PAYLOAD_BYTES:,} bytes")
    return payload.decode("utf-8-sig", errors="replace").strip()


def json_of(payload: bytes) -> Any:
    text = text_of(payload)
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        raise BadPayload(f"{quoted(text)} is not JSON") from None


def dig(node: Any, path: Sequence[str | int]) -> Any:
    """What lies at `path`, or None. The key "*" stands for the only one that leads anywhere."""
    if not path:
        return node
    key, rest = path[0], path[1:]
    if isinstance(node, dict) and key == "*":
        found = [hit for child in node.values() if (hit := dig(child, rest)) is not None]
        if len(found) > 1:
            raise BadPayload(f"more than one of the keys {quoted(', '.join(node))} fits; name one")
        return found[0] if found else None
    if isinstance(node, dict):
        return dig(node.get(str(key)), rest)
    if isinstance(node, list) and isinstance(key, int) and 0 <= key < len(node):
        return dig(node[key], rest)
    return None


def number_of(value: Any) -> float:
    try:
        number = float(value)
    except (TypeError, ValueError, OverflowError):
        number = math.nan
    # Python reads 2_1 as 21, which no device means.
    if (
        isinstance(value, bool)
        or (isinstance(value, str) and "_" in value)
        or not math.isfinite(number)
    ):
        raise BadPayload(f"{quoted(value)} is not a number")
    return number


def epoch_s_of(value: Any, zone: tzinfo) -> float:
    """From ISO text, which is in `zone` if it has no offset, or epoch seconds or milliseconds."""
    try:
        if isinstance(value, str):
            moment = datetime.fromisoformat(value)
            epoch_s = (moment if moment.tzinfo else moment.replace(tzinfo=zone)).timestamp()
        else:
            epoch_s = value / 1000 if value > _YEAR_2200_S else float(value)
    except (TypeError, ValueError, OverflowError):
        epoch_s = math.nan
    if not _YEAR_1971_S < epoch_s < _YEAR_2200_S:
        raise BadPayload(f"{quoted(value)} is not a time, such as 2026-01-12T08:00:00+01:00")
    return epoch_s
