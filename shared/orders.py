"""An operator's signed orders, and the sites' answers. docs/rollout.md describes them."""

import base64
from typing import TYPE_CHECKING, Annotated, Literal

from pydantic import BaseModel, Field, ValidationError

from heatpilot.shared.ids import ID_DIGITS
from heatpilot.shared.topics import SITE_PATTERN
from heatpilot.shared.validation import Frozen

if TYPE_CHECKING:
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

MAX_SENT_ACTOR_BYTES = 1_000_000
MAX_ORDER_BYTES = 2_000
MOST_WITHDRAWN = 32
# So that nothing that the same key signs for another purpose can pass as an order.
_PURPOSE = b"heatpilot order\n"

ShortId = Annotated[str, Field(pattern=rf"^[0-9a-f]{{{ID_DIGITS}}}$")]
Outcome = Literal["none", "running", "rolled_back", "waiting", "refused", "reverted"]


class Refusal(Exception):
    """Its text says why an order is not followed."""


class Manifest(Frozen):
    """A signed order. It states the whole goal, so a site needs only the latest."""

    format: Literal[1] = 1
    site: str = Field(pattern=SITE_PATTERN)
    sequence: int = Field(ge=1, lt=2**53)
    sha256: str | None = Field(None, pattern=r"^[0-9a-f]{64}$")  # none in a rollback
    size: int = Field(0, ge=0)
    withdrawn: tuple[ShortId, ...] = Field((), max_length=MOST_WITHDRAWN)

    @property
    def actor_id(self) -> str | None:
        return self.sha256[:ID_DIGITS] if self.sha256 else None


class UpdateStatus(BaseModel):
    """A site's answer to an order. Only `accepted`, the order that it echoes, is signed."""

    format: Literal[1] = 1
    order: ShortId | None = None  # the id of the message that this answers
    outcome: Outcome = "none"
    reason: str = ""
    actor: ShortId | None = None  # the one in charge
    kept: tuple[ShortId, ...] = Field((), max_length=2)  # rolled-out actors, newest first
    accepted: str = ""  # the last order that was followed, as it was sent


def sign(order: Manifest, key: "Ed25519PrivateKey") -> bytes:
    body = order.model_dump_json().encode()
    return base64.b64encode(key.sign(_PURPOSE + body)) + b" " + body


def read_unverified(message: bytes) -> Manifest:
    if len(message) > MAX_ORDER_BYTES:
        raise Refusal(f"the order is larger than the limit of {MAX_ORDER_BYTES:,} bytes")
    try:
        return Manifest.model_validate_json(message.partition(b" ")[2])
    except ValidationError:
        raise Refusal("the order is damaged, or from a later release") from None


def require_signature(message: bytes, public_key: str) -> None:
    from cryptography.exceptions import InvalidSignature
    from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

    signature, _, body = message.partition(b" ")
    try:
        key = Ed25519PublicKey.from_public_bytes(base64.b64decode(public_key))
        key.verify(base64.b64decode(signature, validate=True), _PURPOSE + body)
    except (InvalidSignature, ValueError):
        raise Refusal("the signature does not fit this site's operator_key") from None
