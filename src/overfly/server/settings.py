"""What the operator chooses, and the limits that follow."""

import ipaddress
from dataclasses import dataclass
from pathlib import Path

from overfly.core.errors import InputError

MB = 10**6
# JSON is held in memory, while uploaded files go to disk.
MAX_JSON_BYTES = 100 * MB
MAX_IMAGES = 32


@dataclass(frozen=True, kw_only=True)
class Settings:
    """The options of `overfly serve`."""

    host: str = "127.0.0.1"
    port: int = 8000
    api_key: str | None = None
    # Images on the server that every visitor may open.
    folder: Path | None = None
    max_upload_mb: int = 4000
    # Requests that may be uploading, waiting or running at once.
    queue: int = 32

    def __post_init__(self) -> None:
        if not (self.api_key or is_loopback(self.host)):
            raise InputError(
                f"Other machines could reach {self.host or 'every address'}, so it needs an API "
                "key. Set OVERFLY_API_KEY, or give --api-key."
            )
        if self.api_key and not (self.api_key.isascii() and self.api_key.split() == [self.api_key]):
            raise InputError("An API key travels in a header. Use ASCII characters and no spaces.")
        if self.folder is not None and not self.folder.is_dir():
            raise InputError(f"{self.folder} is not a folder. Give --folder one that holds images.")


def is_loopback(host: str) -> bool:
    """Whether a name or address can only mean this machine."""
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"
