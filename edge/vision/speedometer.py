"""The belt's speed, from readings of its travel."""

import math
import statistics
from collections import deque

STEADY_S = 0.5
QUICK_S = 0.025
SAME_MOMENT_S = 1e-4
JITTER_PX = 0.8


class Speedometer:
    """Steady enough to coast on, and quick to follow a change."""

    def __init__(self, speed_px_s: float = 0.0) -> None:
        self.speed_px_s = speed_px_s
        self._surprise = self._calm = 0
        self._jump_px = 0.0
        self._coasted_on = speed_px_s, 0
        """The last speed that it coasted on, and from how many readings."""
        self._readings: deque[tuple[float, float]] = deque(maxlen=128)

    def read(self, t: float, travel_px: float) -> None:
        readings = self._readings
        if readings and t - readings[-1][0] < SAME_MOMENT_S:
            return
        readings.append((t, travel_px))
        first_t, first_px = self._reading_before(t - STEADY_S)
        if t <= first_t:
            return
        steady = (travel_px - first_px) / (t - first_t)
        recent_t, recent_px = self._reading_before(t - QUICK_S)
        surprise_px = travel_px - recent_px - (self.speed_px_s if self._jump_px else steady) * (t - recent_t)
        surprise = (surprise_px > JITTER_PX) - (surprise_px < -JITTER_PX)
        # Once may be a doubled or lost frame; twice the same way is the belt.
        changed, self._surprise = surprise and surprise == self._surprise, surprise
        # Lost frames that the times do not show leave a lone jump, which is no part of the speed.
        if self._jump_px and not surprise:
            earlier = [(then, px + self._jump_px) for then, px in list(readings)[:-2]]
            self._readings = deque([*earlier, *list(readings)[-2:]], readings.maxlen)
        jumped = self._calm > 2 and surprise_px * math.copysign(1, steady) > max(
            abs(steady) * (t - recent_t) / 2, 2
        )
        held, self._jump_px = jumped or (self._jump_px and not surprise), 0.0
        self._calm = 0 if surprise else self._calm + 1
        if jumped:
            self._jump_px = travel_px - recent_px - self.speed_px_s * (t - recent_t)
        if not held:
            self.speed_px_s = (travel_px - recent_px) / (t - recent_t) if changed else steady

    def likeliest_travel_px(self, t: float) -> float:
        """By the last few readings and not the very last, which came from the tip of a leaving part."""
        readings = list(self._readings)[-9:]
        speed_px_s = _median_speed(readings) if len(readings) >= 4 else self.speed_px_s
        return statistics.median(px + speed_px_s * (t - then) for then, px in readings)

    def coast(self, *, bare: bool = True) -> None:
        """The last readings came from the tip of a leaving part, so all of them vote on the speed.

        A `bare` belt shows no grain of its own.
        """
        readings = list(self._readings)
        self._readings.clear()
        if len(readings) >= 4:
            typical, lately = _median_speed(readings), _median_speed(readings[-12:])
            self.speed_px_s = typical if abs(lately - typical) <= 0.03 * abs(typical) else lately
        # A glimpse of a part is less exact than the speed before it, unless it shows a change for a while.
        before_px_s, before_readings = self._coasted_on
        glimpse = bare and len(readings) <= 4
        changed = not glimpse and abs(self.speed_px_s - before_px_s) > 0.1 * abs(before_px_s)
        if 2 * len(readings) < before_readings and not changed:
            self.speed_px_s = before_px_s
        elif len(readings) > 1:
            self._coasted_on = self.speed_px_s, min(len(readings), 16)

    def _reading_before(self, t: float) -> tuple[float, float]:
        for reading in reversed(self._readings):
            if reading[0] <= t:
                return reading
        return self._readings[0]


def _median_speed(readings: list[tuple[float, float]]) -> float:
    pairs = zip(readings, readings[len(readings) // 2 :], strict=False)
    return statistics.median((px - px0) / (t - t0) for (t0, px0), (t, px) in pairs)
