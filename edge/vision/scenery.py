"""Finds what stands still while the belt moves: rails, glare, dirt on the lens."""

import cv2
import numpy as np

from edge.vision.morphology import grow
from models.base.pictures import Picture

WATCH_SHARE = 1 / 5
"""Of the view: the travel over which a blob must stand still."""
LEAST_CELLS = 8
LONGEST_PART_VIEWS = 6
"""What fills the view from end to end for longer than this is a rail."""


class Scenery:
    def __init__(self, cells: Picture, mask: Picture, travel_cells: float, vertical: bool) -> None:
        self._vertical = vertical
        self._length = mask.shape[not vertical]
        self._rail_since = travel_cells
        self._restart(cells, mask, travel_cells)

    def is_due(self, travel_cells: float) -> bool:
        return abs(travel_cells - self._start_cells) >= WATCH_SHARE * self._length

    def add(self, mask: Picture) -> None:
        self._always &= mask

    def judge(
        self, cells: Picture, last: Picture, travel_cells: float, *, first_time: bool = False
    ) -> Picture | None:
        """The cells of the mask that turned out to be scenery."""
        rails = first_time or abs(travel_cells - self._rail_since) > LONGEST_PART_VIEWS * self._length
        moved = round(travel_cells - self._start_cells)
        first, always = self._first, self._always
        before = self._cells
        self._restart(cells, last, travel_cells)
        if not cv2.countNonZero(always):
            self._rail_since = travel_cells
            return None
        # Near its ends, a long part came from somewhere and went somewhere; scenery did not.
        ends = always & ~(self._shifted(always, moved) & self._shifted(always, -moved))
        stayed = ends & ~(self._shifted(first, moved) & self._shifted(last, -moved))
        scenery, spanned = np.zeros_like(always), False
        for contour in cv2.findContours(always, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]:
            x, y, w, h = cv2.boundingRect(contour)
            spans = (h if self._vertical else w) == self._length
            spanned |= spans
            own = np.zeros((h, w), np.uint8)
            cv2.drawContours(own, [contour], -1, 255, cv2.FILLED, offset=(-x, -y))
            box = np.s_[y : y + h, x : x + w]
            end_cells = cv2.countNonZero(ends[box] & own)
            stands = cv2.countNonZero(stayed[box] & own) > 0.6 * end_cells > 0 or (spans and rails)
            if stands and (w * h > LEAST_CELLS and _unchanged(before[box], cells[box], own)):
                scenery[box] |= own & always[box]
        if rails or not spanned:
            self._rail_since = travel_cells
        return grow(scenery, 3) if cv2.countNonZero(scenery) else None

    def _restart(self, cells: Picture, mask: Picture, travel_cells: float) -> None:
        self._cells = cells
        self._first, self._always, self._start_cells = mask, mask.copy(), travel_cells

    def _shifted(self, mask: Picture, cells: int) -> Picture:
        """Beyond the view, anything may lie."""
        shifted = np.full_like(mask, 255)
        target, source = (shifted, mask) if self._vertical else (shifted.T, mask.T)
        if 0 <= cells < self._length:
            target[cells:] = source[: self._length - cells]
        elif -self._length < cells < 0:
            target[:cells] = source[-cells:]
        return shifted


def _unchanged(before: Picture, now: Picture, where: Picture) -> bool:
    """Apart from the light. Parts that merely follow each other over the same cells do change."""
    first, last = before[where > 0].astype(np.float32) + 12, now[where > 0].astype(np.float32) + 12
    ratio = np.log(last / first)
    return bool(np.median(np.abs(ratio - np.median(ratio, axis=0))) < 0.06)
