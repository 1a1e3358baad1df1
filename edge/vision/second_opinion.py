"""Checks a guessed direction against the first parts.

An empty belt can mislead: its links seem to run backwards like a wheel in a film, and a diagonal weave
seems to run sideways.
"""

import math

from edge.vision.blobs import Blob
from edge.vision.grid import Grid
from edge.vision.heading import Heading
from edge.vision.settings import Direction

CONVINCING_SHARE = 1 / 10
"""Of the view: how far blobs must have gone another way."""


class SecondOpinion:
    def __init__(self, grid: Grid, heading: Heading) -> None:
        self._grid, self._heading = grid, heading
        self._last_shifts: dict[Blob, complex] = {}
        self._moved_px: dict[Direction, float] = {"left": 0.0, "right": 0.0, "up": 0.0, "down": 0.0}

    @property
    def agrees(self) -> bool:
        """Enough has ridden on the belt the guessed way; it is then never guessed again."""
        return (
            2 * self._moved_px[self._heading.direction] - sum(self._moved_px.values())
            > max(self._grid.roi[2:]) / 2
        )

    def hear(self, blobs: list[Blob], travelled_px: float) -> Direction | None:
        """Another direction than the heading's, if the blobs of successive looks show one."""
        clear = sorted(filter(self._is_clear, blobs), key=lambda blob: -blob.area_px)[:10]
        before, self._last_shifts = (
            self._last_shifts,
            dict.fromkeys(clear, 0j),
        )
        rode = complex(*self._heading.to_frame(travelled_px, 0)) - complex(*self._heading.to_frame(0, 0))
        for new in self._last_shifts:
            alike = [old for old in before if abs(math.log(new.area_px / old.area_px)) < 0.2]
            shifts = {old: complex(new.x - old.x, new.y - old.y) for old in alike}
            if any(abs(shift - rode) < 0.3 * abs(rode) for shift in shifts.values()):
                self._moved_px[_direction_of(rode)] += abs(rode)
            elif shifts:
                old = min(shifts, key=lambda old: abs(shifts[old]))
                self._last_shifts[new] = shift = shifts[old]
                if abs(shift - before[old]) < 0.6 * abs(shift):  # twice the same way is no chance
                    self._moved_px[_direction_of(shift)] += abs(shift)
        likeliest = max(self._moved_px, key=self._moved_px.__getitem__)
        rest_px = sum(self._moved_px.values()) - self._moved_px[likeliest]
        convincing = self._moved_px[likeliest] > 2 * rest_px + CONVINCING_SHARE * max(self._grid.roi[2:])
        return likeliest if convincing and likeliest != self._heading.direction else None

    def _is_clear(self, blob: Blob) -> bool:
        (x, y, w, h), (rows, columns) = blob.cells, self._grid.shape
        return blob.area_px > 3 * self._grid.min_area_px and 0 < x < columns - w and 0 < y < rows - h


def _direction_of(shift: complex) -> Direction:
    if abs(shift.real) > abs(shift.imag):
        return "right" if shift.real > 0 else "left"
    return "down" if shift.imag > 0 else "up"
