"""Maps the host's clock onto a controller's, whose resonator may be half a percent out."""

from collections import deque

from edge.sorter.frames import unwrap

WINDOW_S = 0.2
WINDOWS = 20


class ControllerClock:
    """A poll can only be delayed on its way, so the quickest of each window shows the true relation."""

    def __init__(self) -> None:
        self._rate = 1.0
        self._latest_us: int | None = None
        self._quickest: deque[tuple[float, float]] = deque(maxlen=WINDOWS)
        self._window_ends_t = 0.0
        self._offset_s = 0.0

    @property
    def synchronised(self) -> bool:
        return len(self._quickest) > 3

    def observe(self, sent_t: float, clock_us: int) -> float:
        """A poll left at `sent_t`, and arrived at `clock_us`. Returns its arrival on the host's clock."""
        self._latest_us = clock_us if self._latest_us is None else unwrap(clock_us, self._latest_us)
        sample, points = (sent_t, self._latest_us / 1e6), self._quickest
        if not points or sent_t >= self._window_ends_t:
            if len(points) > 2:
                self._rate = (points[-1][1] - points[0][1]) / (points[-1][0] - points[0][0])
            points.append(sample)
            self._window_ends_t = sent_t + WINDOW_S
        elif self._lag_s(sample) < self._lag_s(points[-1]):
            points[-1] = sample
        self._offset_s = min(self._lag_s(points[-back]) for back in range(1, min(len(points), 3) + 1))
        return (sample[1] - self._offset_s) / self._rate

    def microseconds(self, t: float) -> int:
        return round((self._rate * t + self._offset_s) * 1e6)

    def seconds(self, host_s: float) -> float:
        """A duration, as the controller counts it."""
        return host_s * self._rate

    def _lag_s(self, sample: tuple[float, float]) -> float:
        return sample[1] - self._rate * sample[0]
