"""The short name by which an actor or an order is reported."""

import hashlib

ID_DIGITS = 12


def short_id(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:ID_DIGITS]
