"""Which known part each outline of a look belongs to."""

import math
from collections.abc import Sequence

from edge.vision.track import SLIP_PX, Spot, Track

LENIENCE = 1.8
"""A part that was there a moment ago has sooner rolled than given way to a new one."""


def pair_up(
    spots: Sequence[Spot], tracks: Sequence[Track], travel_px: float
) -> tuple[dict[int, Track], list[list[Track]]]:
    """Nearest first. Gives the track of each spot that has one, by its number; and the tracks near each."""
    pairs = []
    neighbours: list[list[Track]] = [[] for _ in spots]
    for known, track in enumerate(tracks):
        there, travelled_px = track.expected, abs(travel_px - track.seen_at_px)
        limit = LENIENCE if track.proven_px and not track.misses else 1
        slack = min(travelled_px, there.tail - there.head) + SLIP_PX
        first, last = there.head - slack, there.tail + slack
        low, high = there.sides[0] - slack, there.sides[1] + slack
        for seen, spot in enumerate(spots):
            if spot.head < last and spot.tail > first and spot.sides[0] < high and spot.sides[1] > low:
                neighbours[seen].append(track)
                if (cost := _mismatch(there, spot, travelled_px)) < limit:
                    pairs.append((cost, seen, known))
    owners: dict[int, Track] = {}
    taken = set()
    for _, seen, known in sorted(pairs):
        if seen not in owners and known not in taken:
            owners[seen] = tracks[known]
            taken.add(known)
    return owners, neighbours


def _mismatch(expected: Spot, spot: Spot, travelled_px: float) -> float:
    """Below 1 if the spot can be the expected part."""
    along, across = abs(spot.place - expected.place), abs(spot.across - expected.across)
    size = math.sqrt(min(spot.area_px, expected.area_px))
    reach = 0.6 * size + min(0.35 * travelled_px, size)
    cost = math.hypot(along, across) / reach + 0.3 * abs(math.log(spot.area_px / expected.area_px))
    if cost < 0.9:
        return cost
    overlap = max(expected.covers(spot), spot.covers(expected))
    if spot.entering or spot.leaving or expected.entering or expected.leaving:
        return 1.25 - overlap * 0.7 if overlap > 0.2 else math.inf
    return 0.9 + 0.5 * (1 - overlap) if overlap > 0.8 else cost
