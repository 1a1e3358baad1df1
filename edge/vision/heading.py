"""The one map from the picture to the belt: along it from the datum line, and across it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from edge.vision.geometry import Box
from edge.vision.settings import Direction

MOST_SLOPE = 0.25
"""Of a view that is learnt from its first frames. A studied one may have any."""
NEAREST_HORIZON = 0.25
"""The map is not followed to where things are smaller than this share of their size on the datum line."""


class Moves(NamedTuple):
    """How some points moved between two frames: both n × (x, y), in pixels."""

    points: np.ndarray
    shifts: np.ndarray


@dataclass(slots=True)
class Heading:
    """A pixel of the belt is as long as one of the picture where the datum line meets `middle_px`."""

    vertical: bool
    sign: int
    """1 if the belt moves towards higher x or y, else -1."""
    datum_px: float
    slope: float = 0.0
    """Pixels across for each pixel of x or y, where the camera is askew."""
    tilt: tuple[float, float] = (0.0, 0.0)
    """The share by which things grow for each pixel along the picture, and across it."""
    middle_px: float = 0.0

    @classmethod
    def towards(cls, direction: Direction, datum_px: float, roi: Box) -> Self:
        vertical, sign = direction in ("up", "down"), 1 if direction in ("right", "down") else -1
        return cls(vertical, sign, datum_px, middle_px=roi[not vertical] + roi[3 - vertical] / 2)

    @property
    def direction(self) -> Direction:
        if self.vertical:
            return "down" if self.sign > 0 else "up"
        return "right" if self.sign > 0 else "left"

    @property
    def tilted(self) -> bool:
        return self.tilt != (0.0, 0.0)

    def nearness(self, x: float, y: float) -> float:
        """How large things look here."""
        along, across = self._from_middle(x, y)
        return max(1 + self.tilt[0] * along + self.tilt[1] * across, NEAREST_HORIZON)

    def to_belt(self, x: float, y: float) -> tuple[float, float]:
        """How far a point has come since the datum line, and where it crosses that line."""
        along, across = self._from_middle(x, y)
        near = max(1 + self.tilt[0] * along + self.tilt[1] * across, NEAREST_HORIZON)
        past = self.sign * along * math.hypot(1, self.slope) / near
        return past, self.middle_px + (across - self.slope * along) / near

    def to_frame(self, past_datum: float, across: float) -> tuple[float, float]:
        along = self.sign * past_datum / math.hypot(1, self.slope)
        across += self.slope * along - self.middle_px
        far = max(1 - self.tilt[0] * along - self.tilt[1] * across, NEAREST_HORIZON)
        point = along / far + self.datum_px, across / far + self.middle_px
        return point[::-1] if self.vertical else point

    def extent(self, box: Box) -> tuple[float, float, float, float]:
        """A box's tail and head along the belt, and its two sides."""
        x, y, w, h = box
        level, upright = ((x, y + h / 2), (x + w, y + h / 2)), ((x + w / 2, y), (x + w / 2, y + h))
        (first, last), (low, high) = (upright, level) if self.vertical else (level, upright)
        ends = self.to_belt(*first)[0], self.to_belt(*last)[0]
        return min(ends), max(ends), self.to_belt(*low)[1], self.to_belt(*high)[1]

    def about(self, datum_px: float) -> Self:
        """The same belt, with the datum line elsewhere."""
        (along, across), moved = self.tilt, datum_px - self.datum_px
        near = max(1 + along * moved, NEAREST_HORIZON)
        slope = self.slope / max(1 + moved * (along + across * self.slope), NEAREST_HORIZON)
        return replace(self, datum_px=datum_px, slope=slope, tilt=(along / near, across / near))

    def fitted(self, moves: Sequence[Moves], side_px: float, gain: float = 0.75) -> Self:
        """With the slope and tilt under which the points of each pair of frames went one and the same way.

        The tilt is kept only if it cuts the misses to the share `gain`. `side_px` is the size of the view.
        """
        pair = np.concatenate([np.full(len(each.points), number) for number, each in enumerate(moves)])
        points, shifts = (np.vstack(side) for side in zip(*moves, strict=True))
        places = np.array(self._from_middle(*(points + shifts / 2).T)) / side_px
        shifts = shifts.T[::-1] if self.vertical else shifts.T
        slope = np.median(shifts[1] / np.where(np.abs(shifts[0]) > 1e-3, shifts[0], 1e-3))
        flat, flat_miss = _fit(np.array([slope, 0, 0]), 1, places, shifts, pair)
        tilted, tilted_miss = _fit(flat, 3, places, shifts, pair)
        slope, along, across = (tilted if tilted_miss < gain * flat_miss else flat).tolist()
        return replace(self, slope=slope, tilt=(along / side_px, across / side_px))

    def _from_middle(self, x: Any, y: Any) -> tuple[Any, Any]:
        return (
            (y - self.datum_px, x - self.middle_px)
            if self.vertical
            else (x - self.datum_px, y - self.middle_px)
        )


def _fit(
    guess: np.ndarray, free: int, places: np.ndarray, shifts: np.ndarray, pair: np.ndarray
) -> tuple[np.ndarray, float]:
    """The first `free` of slope and the two tilts, by robust least squares; and the typical miss."""
    lengths = np.hypot(*shifts)
    units, trust = 0.01 * np.median(lengths) + 0.02 * lengths + 0.05, np.ones(len(pair))

    def misses(values: np.ndarray) -> np.ndarray:
        way, tilt = np.array([1, values[0]]), values[1:]
        field = (1 + tilt @ places) * (way[:, None] + places * (tilt @ way))
        speeds = np.bincount(pair, trust * (field * shifts).sum(axis=0))
        speeds /= np.bincount(pair, trust * (field * field).sum(axis=0)) + 1e-9
        return (field * speeds[pair] - shifts) / units

    for _ in range(12):
        miss = misses(guess)
        sizes = np.hypot(*miss)
        slopes = np.array([(misses(guess + 1e-4 * step) - miss) / 1e-4 for step in np.eye(3)[:free]])
        trust = 1 / (1 + (sizes / (np.median(sizes) + 0.1)) ** 2) ** 2
        stiffness = np.diag([1e-6, 1, 1][:free]) * 0.3 * trust.sum()  # one lane cannot show a tilt across it
        normal = np.einsum("iap,jap,p->ij", slopes, slopes, trust) + stiffness
        pull = np.einsum("iap,ap,p->i", slopes, miss, trust) + stiffness @ guess[:free]
        guess = guess - np.pad(np.linalg.solve(normal, pull).clip(-0.3, 0.3), (0, 3 - free))
    return guess, float(np.mean(np.minimum(np.hypot(*misses(guess)), 4)) + 0.3)
