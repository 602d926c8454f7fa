"""Price and weather services: the rows in their JSON, and the names of price zones."""

import re
from collections.abc import Iterable
from itertools import islice
from typing import Any


class BadPayload(ValueError):
    """Its text tells the user what was wrong."""


def records_in(
    node: Any, start: str, value: str, others: Iterable[str], most_rows: int
) -> list[dict[str, Any]] | None:
    """From a list of records or from parallel columns. None if they lack `start` or `value`."""
    if isinstance(node, dict) and isinstance(node.get(start), list):
        keys = (start, value, *others)
        columns = {key: node[key] for key in keys if isinstance(node.get(key), list)}
        if len({len(column) for column in columns.values()}) > 1:
            raise BadPayload("its columns differ in length")
        cells = islice(zip(*columns.values(), strict=True), most_rows + 1)
        node = [dict(zip(columns, row, strict=True)) for row in cells]
    if not isinstance(node, list):
        return None
    if len(node) > most_rows:
        raise BadPayload(f"more than the limit of {most_rows:,} rows")
    has_starts = all(isinstance(row, dict) and start in row for row in node)
    return node if has_starts and (not node or any(value in row for row in node)) else None


def bidding_zone(name: str) -> str:
    """The zone as Energy-Charts spells it. Raises ValueError."""
    zone = re.sub("[_/]", "-", name.strip().upper())
    if not re.fullmatch("[A-Z]{2}[-A-Z0-9()]{0,20}", zone):
        raise ValueError(f"{name!r:.40} is not a bidding zone, such as DE-LU, AT or SE3")
    # Germany and Luxembourg are one zone. Italy's zones alone have names, with small letters.
    if zone.startswith("IT-") and not zone.startswith("IT-SACO"):
        return f"IT-{zone[3:].title()}"
    return "DE-LU" if zone in ("DE", "LU") else zone
