"""What is in view and is no part. Debris rides with the belt, and blocks gates; a hand does not, and may
drag the measured travel along."""

import math
import statistics
from collections import deque
from collections.abc import Sequence

import cv2
import numpy as np

from edge.vision.belt_model import BeltModel
from edge.vision.geometry import Box
from edge.vision.track import Spot, Track
from edge.vision.tracker import Tracker
from edge.vision.travel import Travel
from models.base.pictures import Picture

SAME_PLACE_CELLS = 2.5
ROD_CELLS = 20
"""What is one cell wide, and shorter than this, is the belt's grain."""
LEAST_WEIGHT, FAINT = 100.0, 20
"""A thing's weight is the sum, over its cells, of the grey levels by which it differs beyond FAINT."""
OWN_MARKS, OVER_OWN_MARKS = 2, 2.5
"""Marks of which there are more than so many in the usual view are the belt's. Debris must outweigh them."""
SHADOW, GLOW, RIM_CELLS = 0.4, 40, 2
"""Beside a part, the belt may have as little as this share of its light, or so many levels more."""
DARK = 20
OTHER_LEVEL = 0.2
"""A part whose level in any colour changes by this share, from one search to the next, has been swapped."""
HAND_WIDTH, HAND_WEIGHT = 0.15, 0.5
"""The least for a hand: as a share of the belt's width, and for each cell of a square of that side."""
SPEED_NOISE = 0.15


class Intruders:
    def __init__(self, tracker: Tracker) -> None:
        self.debris: list[Spot] = []
        """In view at the last search. It is replaced, never changed."""
        self.doubt_px = 0.0
        """A running total of how far a hand may have dragged the travel."""
        self._tracker, self._grid, self._heading = tracker, tracker.grid, tracker.heading
        self._heavy: deque[tuple[float, Spot]] = deque(maxlen=100)
        """What may be debris, with the travel at which it was seen."""
        self._own_weights: deque[float] = deque(maxlen=31)
        self._levels: dict[int, list[float]] = {}
        self._clear: tuple[float, float, float] | None = None
        """The time, travel and speed at the last search with no hand in view."""
        self._dragged_px = 0.0
        self._hand_was_in = False

    def search(self, boxes: Sequence[Box], cells: Picture, belt: BeltModel, travel: Travel, t: float) -> None:
        """`boxes` are all the pieces of the mask, however small, in cells."""
        grid, heading, tracker = self._grid, self._heading, self._tracker
        parts = [track for track in tracker.tracks if not track.misses]
        gains = [max(gain, 0.1) for gain in belt.gain.tolist()]
        debris, hand = self._swapped(parts, cells, gains, travel.px), False
        strays: list[tuple[float, Spot]] = []
        for box in boxes:
            if min(box[2:]) < 2 and max(box[2:]) < ROD_CELLS:
                continue
            in_frame = _, _, w, h = grid.to_frame(box)
            tail, head, low, high = heading.extent(in_frame)
            if self._is_at_a_side(box, cells):
                hand = hand or self._may_be_a_hand(box, cells, belt)
                if head - tail > 2 * (high - low):
                    continue  # the belt's own edge
            # What is large enough to be a part has no track until it nears the datum line.
            if head > tracker.view[1] - 1 or (tail < tracker.decision_px and w * h > 2 * grid.min_area_px):
                continue
            along = travel.px - (tail + head) / 2
            spot = Spot(along, (low + high) / 2, travel.px - head, travel.px - tail, (low, high), w * h)
            if not any(_explains(track, spot) for track in parts):
                strays.append((_excess(box, cells, belt).sum() / max(gains), spot))
            elif strip := self._beside_its_part(box, spot, parts):
                excess = _excess(strip, cells, belt, SHADOW, GLOW)
                if np.count_nonzero(excess) * grid.cell_px**2 < grid.min_area_px:  # more is the part's own
                    strays.append((excess.sum() / max(gains), spot))
        debris += self._riding(strays, travel.px)
        self.debris = debris
        self._follow_hand(hand, travel, t)

    def _swapped(
        self, parts: Sequence[Track], cells: Picture, gains: list[float], travel_px: float
    ) -> list[Spot]:
        """The places of the decided parts that no longer look as they did."""
        before, self._levels, swapped = self._levels, {}, []
        (left, top, width, height), cell = self._grid.roi, self._grid.cell_px
        for track in parts:
            spot = track.spot
            x, y = self._heading.to_frame(travel_px - spot.place, spot.across)
            reach = math.sqrt(spot.area_px) / 3
            if left + 2 * reach < x < left + width - 2 * reach and top + reach < y < top + height - reach:
                rows, columns = (
                    slice(int((at - reach) / cell), int((at + reach) / cell) + 1)
                    for at in (y - top, x - left)
                )
                means = cv2.mean(cells[rows, columns])
                self._levels[track.number] = levels = [
                    mean / gain + DARK for mean, gain in zip(means, gains, strict=False)
                ]
                pairs = zip(levels, before.get(track.number, levels), strict=True)
                if track.decided and any(abs(math.log(now / then)) > OTHER_LEVEL for now, then in pairs):
                    swapped.append(spot)
        return swapped

    def _beside_its_part(self, box: Box, spot: Spot, parts: list[Track]) -> Box | None:
        """The widest strip by which a piece reaches beyond its one part, as with a speck joined on."""
        inside = [track for track in parts if spot.covers(track.spot)]
        if len(inside) != 1 or inside[0].slipping or inside[0].sightings[-1].flaw:
            return None
        part, cell, (x, y, w, h) = inside[0].spot, self._grid.cell_px, box
        low, high = part.sides[0] - spot.sides[0], spot.sides[1] - part.sides[1]
        tail, head = spot.tail - part.tail, part.head - spot.head
        first, last = (tail, head) if self._heading.sign > 0 else (head, tail)
        beyond = (low, first, high, last) if self._heading.vertical else (first, low, last, high)
        if (wide := round(max(beyond) / cell) - RIM_CELLS) < 2:
            return None
        strips = (x, y, wide, h), (x, y, w, wide), (x + w - wide, y, wide, h), (x, y + h - wide, w, wide)
        return strips[beyond.index(max(beyond))] if wide < min(w, h) else None

    def _riding(self, strays: list[tuple[float, Spot]], travel_px: float) -> list[Spot]:
        """Those that outweigh the belt's own marks, and lay at the same place on it some way back."""
        weights = sorted((weight for weight, _ in strays), reverse=True)
        self._own_weights.append(weights[OWN_MARKS] if len(weights) > OWN_MARKS else 0.0)
        least = max(LEAST_WEIGHT, OVER_OWN_MARKS * statistics.median(self._own_weights))
        heavy = [spot for weight, spot in strays if weight > least]
        if not heavy:
            return []
        earlier = [spot for at_px, spot in self._heavy if travel_px - at_px > self._tracker.step_px / 2]
        self._heavy.extend((travel_px, spot) for spot in heavy)
        return [spot for spot in heavy if any(self._same(before, spot) for before in earlier)]

    def _same(self, one: Spot, other: Spot) -> bool:
        """At either time, a mark of the belt may have clung to one end of it."""
        reach_px = SAME_PLACE_CELLS * self._grid.cell_px
        along = min(abs(one.head - other.head), abs(one.tail - other.tail))
        across = min(abs(one.sides[0] - other.sides[0]), abs(one.sides[1] - other.sides[1]))
        return along < reach_px and across < reach_px

    def _may_be_a_hand(self, box: Box, cells: Picture, belt: BeltModel) -> bool:
        """It reaches well in, and is no mere patch of light or shade."""
        width = cells.shape[self._heading.vertical]
        return (
            min(box[2:]) > HAND_WIDTH * width
            and _excess(box, cells, belt, SHADOW).sum() > HAND_WEIGHT * width**2
        )

    def _is_at_a_side(self, box: Box, cells: Picture) -> bool:
        across = not self._heading.vertical
        return not 1 < box[across] < cells.shape[not across] - box[2 + across] - 1

    def _follow_hand(self, hand: bool, travel: Travel, t: float) -> None:
        """While one may be in view, the belt either kept its speed, or went as it was measured to."""
        if self._clear and (hand or self._hand_was_in) and travel.encoder_start_mm is None:
            clear_t, clear_px, speed_px_s = self._clear
            steady_px = speed_px_s * (t - clear_t)
            dragged_px = abs(travel.px - clear_px - steady_px)
            dragged_px *= dragged_px > SPEED_NOISE * abs(steady_px)
            self.doubt_px += max(dragged_px - self._dragged_px, 0.0)
            self._dragged_px = max(dragged_px, self._dragged_px)
        # No hand goes the whole length of the view: that is a large part.
        gone_by = (
            self._clear is None
            or abs(travel.px - self._clear[1]) > self._grid.roi[2 + self._heading.vertical]
        )
        if gone_by or not hand:
            self._clear, self._dragged_px = (t, travel.px, travel.speed_px_s), 0.0
        self._hand_was_in = hand


def _excess(
    box: Box, cells: Picture, belt: BeltModel, least_light: float = 1.0, faint: int = FAINT
) -> np.ndarray:
    """For each cell, the grey levels by which it differs from the belt beyond `faint`."""
    there = np.s_[box[1] : box[1] + box[3], box[0] : box[0] + box[2]]
    seen, bare = cells[there], belt.picture[there] * belt.gain
    if least_light < 1:
        bare *= (seen.sum(axis=2) / (bare.sum(axis=2) + 1)).clip(least_light, 1)[..., None]
    return np.maximum(np.abs(seen - bare).max(axis=2) - faint, 0)


def _explains(track: Track, spot: Spot) -> bool:
    """The piece is this part, with its shadow and its neighbours; or else it lies on the part."""
    return spot.covers(track.spot) > 0.5 or (track.spot.covers(spot) > 0.5 and track.holds(spot))
