"""What every source of frames looks like."""

from dataclasses import dataclass
from typing import Protocol

from models.base.pictures import Picture


@dataclass(frozen=True, slots=True, eq=False)
class Frame:
    image: Picture
    """C-contiguous, and never written to again, so that anyone may keep it."""
    t: float
    """Capture time in seconds: `time.monotonic()` for a live source, its own clock for a recording."""
    dropped: int = 0
    """Frames lost between the one before and this one."""
    encoder_mm: float | None = None
    """The belt's travel at `t` by an encoder, rising downstream."""


class Camera(Protocol):
    def read(self) -> Frame | None:
        """The next frame, or None at the end of a recording."""

    def close(self) -> None: ...
