"""The `web` section of the config."""

import re

from pydantic import Field, field_validator

from models.base.settings import Settings

ADDRESS = re.compile(r"(?:\[([0-9a-fA-F:.]+)\]|([\w.-]+)):(\d{1,5})", re.ASCII)


class WebSettings(Settings):
    listen: str | None = "127.0.0.1:8080"
    """The address and port of the page, the API and the metrics, or null for none. Anywhere but on
    loopback, such as 0.0.0.0:8080, they need the token that `run` writes to data_dir/web-token."""
    names: list[str] = Field(default_factory=list, max_length=100)
    """Names other than its own host name by which this box is reached, such as a proxy's. With any, the
    token is needed on loopback too."""

    @field_validator("listen")
    @classmethod
    def _is_an_address(cls, listen: str | None) -> str | None:
        if listen is not None:
            split_address(listen)
        return listen


def split_address(listen: str) -> tuple[str, int]:
    found = ADDRESS.fullmatch(listen)
    if not found or int(found[3]) > 65535:
        raise ValueError("write an address and a port, such as 127.0.0.1:8080 or 0.0.0.0:8080")
    return found[1] or found[2], int(found[3])
