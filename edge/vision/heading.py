"""Belt coordinates: along the belt from the datum line, and across it."""

import math
from dataclasses import dataclass

from edge.vision.geometry import Box
from edge.vision.settings import Direction

MOST_SLOPE = 0.25


@dataclass(slots=True)
class Heading:
    vertical: bool
    sign: int
    """1 if the belt moves towards higher x or y, else -1."""
    datum_px: float
    slope: float = 0.0
    """Pixels across for each pixel of x or y, where the camera is a little askew."""

    @property
    def direction(self) -> Direction:
        if self.vertical:
            return "down" if self.sign > 0 else "up"
        return "right" if self.sign > 0 else "left"

    def to_belt(self, x: float, y: float) -> tuple[float, float]:
        """How far a point has come since the datum line, and where it crosses that line."""
        along, across = (y - self.datum_px, x) if self.vertical else (x - self.datum_px, y)
        return self.sign * along * math.hypot(1, self.slope), across - self.slope * along

    def to_frame(self, past_datum: float, across: float) -> tuple[float, float]:
        along = self.sign * past_datum / math.hypot(1, self.slope)
        point = along + self.datum_px, across + self.slope * along
        return point[::-1] if self.vertical else point

    def extent(self, box: Box) -> tuple[float, float, float, float]:
        """A box's tail and head along the belt, and its two sides."""
        x, y, w, h = box
        middle, across = self.to_belt(x + w / 2, y + h / 2)
        length, width = (h, w) if self.vertical else (w, h)
        half = length * math.hypot(1, self.slope) / 2
        return middle - half, middle + half, across - width / 2, across + width / 2
