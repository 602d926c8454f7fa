"""How to reach and log in to an MQTT broker: the same for an agent and for its operator."""

import ssl
from pathlib import Path
from typing import Self

from pydantic import Field, SecretStr, model_validator

from heatpilot.shared.validation import Frozen, UserError, read_text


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
