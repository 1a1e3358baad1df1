"""A belt with parts on it, and a vision that knows them, with no pictures in between."""

import math
import random
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import replace

from edge.parts import BeltState, Footprint, Part

VIEW_MM = 100.0
"""The camera sees this far on either side of the datum."""


class Belt:
    def __init__(self, speed_mm_s: float, ramp_mm_s2: float = 1000) -> None:
        self.speed_mm_s, self._ramp_mm_s2 = speed_mm_s, ramp_mm_s2
        self.times, self.travels = [0.0], [0.0]

    def run(self, until: float, wanted_mm_s: float) -> None:
        steps = 1 if wanted_mm_s == self.speed_mm_s else 4
        step_s = (until - self.times[-1]) / steps
        for _ in range(steps):
            most = self._ramp_mm_s2 * step_s
            before, change = self.speed_mm_s, wanted_mm_s - self.speed_mm_s
            self.speed_mm_s = wanted_mm_s if abs(change) <= most else before + math.copysign(most, change)
            self.times.append(self.times[-1] + step_s)
            self.travels.append(self.travels[-1] + (before + self.speed_mm_s) / 2 * step_s)

    def travel_mm(self, t: float) -> float:
        after = min(max(bisect_right(self.times, t), 1), len(self.times) - 1)
        (t0, t1), (mm0, mm1) = self.times[after - 1 : after + 1], self.travels[after - 1 : after + 1]
        return mm0 + (mm1 - mm0) * (t - t0) / (t1 - t0)


def scatter(count: int, labels: Sequence[str], gap_mm: float, seed: int, first_mm: float) -> list[Part]:
    """Parts of 6 to 24 mm. One in ten is unknown, and one in ten follows closely on the one before."""
    chance, place_mm, parts = random.Random(seed), first_mm, []
    for number in range(count):
        length_mm, side_mm = chance.uniform(6, 24), chance.uniform(0, 90)
        place_mm += chance.uniform(0, gap_mm) if chance.random() < 0.1 else chance.uniform(gap_mm, 2 * gap_mm)
        label = chance.choice(labels) if chance.random() > 0.1 else None
        footprint = Footprint(place_mm, length_mm / 2, length_mm / 2, (side_mm, side_mm + 10))
        parts.append(Part(number, footprint, label, None if label else "unknown", length_mm, 10))
    return parts


class Vision:
    """Decides a part when it has reached the datum, or leaves the picture undecided."""

    def __init__(self, parts: Sequence[Part], period_s: float, error_mm: float = 0.0) -> None:
        self._parts = sorted(parts, key=lambda part: part.footprint.travel_mm)
        self._places = [part.footprint.travel_mm for part in self._parts]
        self._period_s, self._error_mm = period_s, error_mm
        self._random = random.Random(0)
        self._decided = self._seen = 0
        self.debris: list[Footprint] = []
        self.coasting = False
        self.doubt_mm = self.slip_mm = 0.0
        """`slip_mm` is an error in the travel, of which it knows nothing."""

    def forget(self, travel_mm: float) -> None:
        """A new process knows only what is in the picture."""
        self._decided = self._seen = max(self._decided, bisect_left(self._places, travel_mm - VIEW_MM))

    def see(self, t: float, travel_mm: float, speed_mm_s: float) -> tuple[list[Part], BeltState]:
        first = bisect_left(self._places, travel_mm - VIEW_MM)
        due, last = bisect_right(self._places, travel_mm), bisect_right(self._places, travel_mm + VIEW_MM)
        decided = [
            self._measure(self._parts[index])
            for index in range(self._decided, due)
            if index >= first or index < self._seen
        ]
        self._decided, self._seen = max(self._decided, due), max(self._seen, last)
        undecided = [self._slipped(part.footprint) for part in self._parts[self._decided : last]]
        debris = [each for each in self.debris if abs(each.travel_mm - travel_mm) < VIEW_MM]
        travel_mm += self.slip_mm
        in_view_mm = travel_mm - VIEW_MM + 15, travel_mm + VIEW_MM - 15
        return decided, BeltState(
            t,
            travel_mm,
            speed_mm_s,
            self._period_s,
            self.coasting,
            in_view_mm,
            undecided,
            debris,
            self.doubt_mm,
        )

    def _slipped(self, footprint: Footprint) -> Footprint:
        return replace(footprint, travel_mm=footprint.travel_mm + self.slip_mm) if self.slip_mm else footprint

    def _measure(self, part: Part) -> Part:
        place_mm = (
            part.footprint.travel_mm + self.slip_mm + self._random.uniform(-self._error_mm, self._error_mm)
        )
        return replace(part, footprint=replace(part.footprint, travel_mm=place_mm))
