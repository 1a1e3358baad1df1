"""The belt's exact travel."""

import math
from bisect import bisect_right
from itertools import pairwise

from edge.sim.scene import Scene


class Motion:
    """Times are seconds after the first frame."""

    def __init__(self, scene: Scene) -> None:
        self._times = [t for t, _ in scene.speeds]
        self._speeds = [multiple * scene.speed_mm_s for _, multiple in scene.speeds]
        self._repeats = scene.repeat_speeds
        self._travels = [0.0]
        self._ramps = []
        self._farthest_mm = 0.0
        for (t0, v0), (t1, v1) in pairwise(zip(self._times, self._speeds, strict=True)):
            if v0 > 0 > v1:  # it turns back on this leg
                turn_mm = self._travels[-1] + v0**2 / (v0 - v1) * (t1 - t0) / 2
                self._farthest_mm = max(self._farthest_mm, turn_mm)
            self._travels.append(self._travels[-1] + (v0 + v1) / 2 * (t1 - t0))
            self._ramps.append((v1 - v0) / (t1 - t0) if t1 > t0 else 0.0)
        self._ramps.append(0.0)
        self._farthest_mm = max(self._farthest_mm, *self._travels)

    def travel_mm(self, t: float) -> float:
        if t <= 0:
            return self._speeds[0] * t
        rounds, t = divmod(t, self._times[-1]) if self._repeats else (0, t)
        leg = bisect_right(self._times, t) - 1
        t -= self._times[leg]
        on_leg_mm = (self._speeds[leg] + self._ramps[leg] * t / 2) * t
        return rounds * self._travels[-1] + self._travels[leg] + on_leg_mm

    def time_at(self, travel_mm: float) -> float:
        """When the belt first reaches this travel; infinite if it never does."""
        if travel_mm <= 0:
            return travel_mm / self._speeds[0] if self._speeds[0] > 0 else -math.inf
        rounds = 0
        if self._repeats and self._travels[-1] > 0:
            rounds = max(0, math.ceil((travel_mm - self._farthest_mm) / self._travels[-1]))
            travel_mm -= rounds * self._travels[-1]
        legs = zip(self._times, self._speeds, self._ramps, self._travels, strict=True)
        for (t, speed, ramp, start_mm), end in zip(legs, [*self._times[1:], math.inf], strict=True):
            left_mm = travel_mm - start_mm
            square = speed**2 + 2 * ramp * left_mm
            mean_speed = (speed + math.sqrt(square)) / 2 if square >= 0 else 0
            if mean_speed > 0 and t + left_mm / mean_speed <= end + 1e-9:
                return rounds * self._times[-1] + t + left_mm / mean_speed
        return math.inf
