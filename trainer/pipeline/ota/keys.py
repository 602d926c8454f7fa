"""The operator's signing key."""

import base64
import os
from pathlib import Path

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from heatpilot.shared.validation import UserError, read_text


def make_key(path: Path) -> Ed25519PrivateKey:
    """Makes a key in a new file that only its owner can read. No file is ever replaced."""
    key = Ed25519PrivateKey.generate()
    pem = key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    try:
        descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
    except OSError as error:
        raise UserError(f"{path}: {error.strerror}; choose another `key=`") from None
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.write(pem)
            file.flush()
            os.fsync(descriptor)
    except OSError as error:
        # Half a key would stand in the way of the next try.
        path.unlink()
        raise UserError(f"{path}: cannot be written: {error.strerror}") from None
    return key


def read_key(path: Path) -> Ed25519PrivateKey:
    if not path.exists():
        cure = "give `key=`, or make one with: heatpilot rollout key"
        raise UserError(f"{path}: no such key; {cure}")
    try:
        key = serialization.load_pem_private_key(read_text(path).encode(), None)
    except (ValueError, TypeError, UnsupportedAlgorithm):
        key = None
    if not isinstance(key, Ed25519PrivateKey):
        raise UserError(f"{path}: not a private Ed25519 key, as PEM without a passphrase")
    return key


def public_text(key: Ed25519PrivateKey) -> str:
    """The public key, as an agent takes it for its operator_key."""
    return base64.b64encode(key.public_key().public_bytes_raw()).decode()
