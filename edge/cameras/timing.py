"""When a live frame was taken, and how many went missing before it."""

import statistics
from collections import deque

DRIFT = 2e-4
"""Two crystals disagree by less than this."""
OLD_S = 0.25
OLD_FRAMES = 64
"""More old frames in a row than any driver buffers: the camera's clock runs slow."""


class DeviceClock:
    """Maps a camera's own clock onto `time.monotonic()`, by the frames that arrived soonest."""

    def __init__(self) -> None:
        self._device_s = 0.0
        self._offset_s: float | None = None
        self._old_frames = 0

    def to_host(self, device_s: float, arrived: float) -> float | None:
        """None if the clock cannot be believed."""
        step_s, self._device_s = device_s - self._device_s, device_s
        if step_s == 0 or self._old_frames > OLD_FRAMES:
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
