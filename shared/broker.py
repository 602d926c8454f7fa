"""How to reach and log in to an MQTT broker: the same for an agent and for its operator."""

import socket
import ssl
from pathlib import Path
from typing import Self
from urllib.parse import urlsplit

from paho.mqtt.client import Client
from pydantic import Field, SecretStr, model_validator

from heatpilot.shared.validation import Frozen, UserError, read_text, validate


class Broker(Frozen):
    host: str = Field("localhost", pattern=r"^[A-Za-z0-9_.:%-]+$")
    port: int | None = Field(None, ge=1, le=65535)
    username: str | None = None
    password: SecretStr | None = None
    password_file: Path | None = None
    tls: bool = False
    ca_file: Path | None = None
    cert_file: Path | None = None
    key_file: Path | None = None

    @model_validator(mode="after")
    def _require_whole_credentials(self) -> Self:
        if (self.password or self.password_file) and not self.username:
            raise ValueError("a password needs a username")
        if self.key_file and not self.cert_file:
            raise ValueError("key_file needs cert_file")
        return self

    @property
    def uses_tls(self) -> bool:
        return bool(self.tls or self.ca_file or self.cert_file or self.port == 8883)

    @property
    def address(self) -> tuple[str, int]:
        return self.host, self.port or (8883 if self.uses_tls else 1883)

    def at(self, host_and_port: str) -> Self:
        """With the address that was given as `--broker`."""
        try:
            address = urlsplit(f"//{host_and_port}")
            if not address.hostname or "@" in host_and_port or address.netloc != host_and_port:
                raise ValueError
            port = self.port if address.port is None else address.port
        except ValueError:
            # What was typed is left out, as it may hold a password.
            raise UserError("--broker takes HOST:PORT, such as localhost:1883") from None
        given = self.model_dump() | {"host": address.hostname, "port": port}
        return validate(type(self), given, "--broker")

    def read_password(self) -> str | None:
        if self.password_file:
            return read_text(self.password_file).rstrip("\r\n")
        return self.password.get_secret_value() if self.password else None

    def tls_context(self) -> ssl.SSLContext | None:
        if not self.uses_tls:
            return None
        try:
            context = ssl.create_default_context(cafile=self.ca_file)
            if self.cert_file:
                context.load_cert_chain(self.cert_file, self.key_file, password="")
        except OSError as error:
            files = ", ".join(map(str, filter(None, (self.ca_file, self.cert_file, self.key_file))))
            raise UserError(
                f"{files}: not readable as PEM without a passphrase ({error})"
            ) from None
        return context


class Dialer:
    """It reads the password and certificates once, so that a bad file shows at the start."""

    def __init__(self, broker: Broker) -> None:
        self._broker = broker
        self._password, self._tls = broker.read_password(), broker.tls_context()

    def connect(self, client: Client, keepalive_s: int = 60) -> None:
        """For a new client. Raises OSError."""
        if self._broker.username:
            client.username_pw_set(self._broker.username, self._password)
        if self._tls:
            client.tls_set_context(self._tls)
        try:
            client.connect(*self._broker.address, keepalive=keepalive_s)
        except UnicodeError as error:  # a host name with an empty or overlong part
            raise OSError(str(error)) from None
        if isinstance(sock := client.socket(), socket.socket):
            sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
