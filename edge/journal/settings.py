"""The `journal` and `mqtt` sections of the config."""

from pathlib import Path
from typing import Literal

from pydantic import Field, model_validator

from models.base.settings import ConfigPath, Settings


class JournalSettings(Settings):
    max_mb: float = Field(512, ge=1, le=100_000)
    """The journal's size on disk. Beyond it the oldest records and pictures go; their counts stay."""
    picture_mb_per_hour: float = Field(60, ge=0, le=100_000)
    """How much may be written for pictures of rejects, which spares an SD card. 0 keeps none."""


def line_name(data_dir: Path) -> str:
    folder = data_dir.resolve()
    return folder.parent.name if folder.name == "data" else folder.name


class MqttSettings(Settings):
    host: str | None = Field(None, pattern=r"^([\w.-]+|[0-9a-fA-F]*:[0-9a-fA-F]*:[0-9a-fA-F:]*)$")
    """The broker's name or address. With one, parts, faults and the line's state are published."""
    port: int | None = Field(None, ge=1, le=65535)
    """Default: 8883 with TLS, else 1883."""
    topic: str | None = Field(None, pattern=r"^[^#+$\x00][^#+\x00]*$", max_length=500)
    """What stands before /parts, /faults and /state. Default: beltsort/HOST/LINE, where LINE is the name
    of data_dir or, if that is `data`, of the folder above it."""
    username: str | None = Field(None, max_length=500)
    """The line's account on the broker."""
    password_file: ConfigPath | None = None
    """A file that holds the account's password."""
    tls: bool | None = None
    """Default: on with a password or a certificate, so that no password travels in the clear unasked."""
    ca_file: ConfigPath | None = None
    """The authority that signed the broker's certificate. Default: those that the system trusts."""
    cert_file: ConfigPath | None = None
    """The line's own certificate, if the broker asks for one."""
    key_file: ConfigPath | None = None
    """The key of `cert_file`, if that does not hold it."""
    version: Literal[3, 5] = 5
    """3 is MQTT 3.1.1, for an old broker, which cannot tell the line that it refused a record."""

    @model_validator(mode="after")
    def _is_whole(self) -> MqttSettings:
        if self.password_file and not self.username:
            raise ValueError("password_file needs a username")
        if self.key_file and not self.cert_file:
            raise ValueError("key_file needs a cert_file")
        return self

    @property
    def uses_tls(self) -> bool:
        return bool(self.password_file or self.ca_file or self.cert_file) if self.tls is None else self.tls
