"""What can go wrong with a running line."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Fault:
    name: str
    """Short and stable, such as `camera_lost`: alerts and scripts match on it."""
    cause: str
    remedy: str
    warning: bool = False
    """Sorting goes on."""
    latches: bool = False
    """It stays until a person resets it, through a restart too."""
