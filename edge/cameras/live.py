"""What real cameras share: ownership, settings that are read back, and each frame's deadline and time."""

import contextlib
import math
import statistics
import time
from abc import ABC, abstractmethod
from collections import deque
from dataclasses import dataclass
from typing import Any

from edge.cameras.camera import Frame
from edge.cameras.settings import CameraSettings, Exposure
from edge.ownership import claim
from models.base.errors import BeltsortError

FIRST_FRAME_S = 5.0
SLACK = {"exposure_us": 50.0, "gain": 0.15, "focus": 0.1}
"""A camera rounds to its own steps: by 5%, or by this much."""
DRIFT = 2e-4
"""Two crystals disagree by less than this."""
OLD_S = 0.25
OLD_FRAMES = 64
"""More old frames in a row than any driver buffers: the camera's clock runs slow."""


@dataclass(frozen=True)
class Attached:
    source: str
    """What to write as `camera.source`."""
    description: str


class LiveCamera(ABC):
    """Open once constructed. If that fails, everything is let go again, so that the next attempt can work."""

    fetch_wait_s = 1.0
    """The longest that `_fetch` waits. Any more is a pause of this process, and not the camera's fault."""
    has_one_owner = True
    focus_range: tuple[float, float] | None = None
    """The ends of its travel, if the lens has a motor."""

    def __init__(self, name: str, settings: CameraSettings) -> None:
        self.name = name
        self._settings = settings
        self._cleanup = contextlib.ExitStack()
        self._patience_s = max(FIRST_FRAME_S, settings.timeout_s)
        self._fps: float | None = None
        try:
            if self.has_one_owner:
                self._cleanup.enter_context(claim(name))
            self._start()
            if settings.fps:
                self._confirm("fps", settings.fps, self._fps)
            locks = settings.model_dump(include={*Exposure.model_fields, "focus"}, exclude_none=True)
            for key, asked in locks.items():
                self._confirm(key, asked, self.adjust(key, asked))
        except BaseException:
            with contextlib.suppress(Exception):  # the first failure is the one to tell
                self.close()
            raise

    def read(self) -> Frame:
        waited_s, asked = 0.0, time.monotonic()
        while (frame := self._fetch()) is None:
            now = time.monotonic()
            waited_s, asked = waited_s + min(now - asked, self.fetch_wait_s), now
            if waited_s >= self._patience_s:
                raise self._silence()
        self._patience_s = max(self._settings.timeout_s, 3 / self._fps if self._fps else 0)
        if self._settings.size:
            self._confirm("size", self._settings.size, frame.image.shape[1::-1])
        return frame

    def close(self) -> None:
        self._cleanup.close()

    @staticmethod
    def attached(settings: CameraSettings) -> list[Attached]:
        """The cameras of this kind that are there now, if they can be listed."""
        return []

    @abstractmethod
    def adjust(self, key: str, value: Any = None) -> Any:
        """Take `focus` or a key of `Exposure` off automatic, and set it as near as can be to any `value`.

        Returns what the camera reads back, or None if it has no such control.
        """

    @abstractmethod
    def _start(self) -> None:
        """Open, set up and start the device, note `_fps`, and leave what undoes it on `_cleanup`."""

    @abstractmethod
    def _fetch(self) -> Frame | None:
        """The next whole frame, or None after a short wait."""

    def _confirm(self, key: str, asked: Any, got: Any, advice: str = "") -> None:
        if not agrees(key, asked, got):
            more = " Over USB, pixel_format: MJPG allows more." if key in ("fps", "size") else ""
            if key in Exposure.model_fields:
                more = " If it is not in the config, run: beltsort calibrate lighting"
            elif key == "focus":
                more = " If it is not in the config, run: beltsort calibrate focus"
            raise BeltsortError(
                f"{self.name} was asked for {key} {_shown(asked)}, and reads back {_shown(got)}.",
                advice or f"Set camera.{key} to a value that this camera offers, or remove it.{more}",
            )

    def _silence(self) -> BeltsortError:
        """Why no frame has come in time, as far as is known."""
        return self._lost(f"has sent no whole frame for {self._patience_s:g} s")

    def _lost(self, what: str) -> BeltsortError:
        return BeltsortError(
            f"The camera {self.name} {what}.", "Check its cable and power. To list cameras: beltsort cameras"
        )


def agrees(key: str, asked: Any, got: Any) -> bool:
    if asked == got or got is None or key in ("size", "sensor_offset", "pixel_format"):
        return bool(asked == got)
    if isinstance(asked, tuple):
        return all(agrees(key, *pair) for pair in zip(asked, got, strict=True))
    numbers = not isinstance(asked, str | bool)
    return numbers and math.isclose(asked, got, rel_tol=0.05, abs_tol=SLACK.get(key, 0))


def _shown(value: Any) -> str:
    if isinstance(value, tuple):
        return f"[{', '.join(map(_shown, value))}]"
    return "nothing" if value is None else f"{value:g}" if isinstance(value, float) else str(value)


class DeviceClock:
    """Maps a camera's own clock onto `time.monotonic()`, by the frames that arrived soonest."""

    def __init__(self) -> None:
        self._device_s = 0.0
        self._offset_s: float | None = None
        self._old_frames = 0

    @property
    def is_behind(self) -> bool:
        return self._old_frames > OLD_FRAMES

    def to_host(self, device_s: float, arrived: float) -> float | None:
        """None if the clock cannot be believed."""
        step_s, self._device_s = device_s - self._device_s, device_s
        if step_s == 0 or self.is_behind:
            return None
        if self._offset_s is None or step_s < 0:
            self._offset_s = arrived - device_s
        self._offset_s = min(self._offset_s + DRIFT * abs(step_s), arrived - device_s)
        t = device_s + self._offset_s
        self._old_frames = self._old_frames + 1 if arrived - t > OLD_S else 0
        return t


class GapCounter:
    """Counts dropped frames from capture times, for drivers that give no frame numbers."""

    def __init__(self) -> None:
        self._last_t: float | None = None
        self._steps_s: deque[float] = deque(maxlen=9)

    def dropped_before(self, t: float) -> int:
        last_t, self._last_t = self._last_t, t
        if last_t is None or t <= last_t:
            return 0
        self._steps_s.append(t - last_t)
        return max(0, round((t - last_t) / statistics.median_low(self._steps_s)) - 1)


def kernel_time(stamp_s: float, arrived: float) -> float:
    """The kernel's capture time, unless the driver keeps another clock than `time.monotonic()`."""
    return stamp_s if arrived - 3600 < stamp_s <= arrived and stamp_s > 0 else arrived
