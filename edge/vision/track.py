"""One part, followed from look to look."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass, replace

from edge.parts import VIEWS, Flaw
from edge.vision.heading import Heading
from edge.vision.sighting import Sighting
from models.parts import View

KEPT_SIGHTINGS = 5
SAME_AREA = 0.05
SAME_PLACE_PX = 1.5
SLIP_PX = 3.0
"""A part that moves further than this on the belt between two looks has not come to rest."""


@dataclass(frozen=True, slots=True)
class Spot:
    """A place on the belt, in pixels. Along it, places are the travel at which they reach the datum line."""

    place: float
    across: float
    head: float
    tail: float
    sides: tuple[float, float]
    area_px: float
    entering: bool = False
    """Its tail is still out of view."""
    leaving: bool = False

    @classmethod
    def of(cls, sighting: Sighting, heading: Heading, travel_px: float, view: tuple[float, float]) -> Spot:
        past, across = heading.to_belt(sighting.x, sighting.y)
        tail, head, *sides = heading.extent(sighting.box)
        cut = tail < view[0] + 1, head > view[1] - 1
        place = travel_px - past
        return cls(
            place, across, travel_px - head, travel_px - tail, (sides[0], sides[1]), sighting.area_px, *cut
        )

    def moved(self, along: float, across: float) -> Spot:
        sides = self.sides[0] + across, self.sides[1] + across
        places = self.place + along, self.across + across, self.head + along, self.tail + along
        return Spot(*places, sides, self.area_px, self.entering, self.leaving)

    def covers(self, other: Spot) -> float:
        """The share of the other's box that lies in this one's."""
        along = min(self.tail, other.tail) - max(self.head, other.head)
        across = min(self.sides[1], other.sides[1]) - max(self.sides[0], other.sides[0])
        whole = (other.tail - other.head) * (other.sides[1] - other.sides[0])
        return max(along, 0) * max(across, 0) / whole


@dataclass(frozen=True, slots=True, eq=False)
class DecidedTrack:
    number: int
    views: Sequence[View]
    """The most typical first."""
    flaw: Flaw | None
    spot: Spot
    """Where it lay last."""
    crossing: tuple[float, float]
    """The belt's travel, and the part's place across it, when its centroid is on the datum line."""
    interrupted: bool
    """The belt was lost from sight while it was in view, so its place is a guess."""


class Track:
    def __init__(
        self, number: int, sighting: Sighting, spot: Spot, travel_px: float, heading: Heading
    ) -> None:
        self.number = number
        self._heading = heading
        self.spot = spot
        self.sightings = [sighting]
        self.hits = 1
        self.splits = int(sighting.split)
        """The looks in which it was taken out of a clump."""
        self.misses = 0
        self.vanished = False
        """In the last look, the belt was bare where it should have been."""
        self.swallowed = 0
        """The looks in which it was only a piece of another track's part."""
        self.decided = False
        self.born_late = False
        """It was first seen past the place where parts are decided."""
        self.from_the_start = False
        self.interrupted = False
        self.seen_at_px = travel_px
        self.slip = (0.0, 0.0)
        """How far it moved on the belt between the last two looks."""
        self._crossing = (spot.place, spot.across) if spot.place <= travel_px else None
        self._rode_px = 0.0

    @property
    def expected(self) -> Spot:
        return self.spot.moved(*self.slip) if self.slipping else self.spot

    @property
    def slipping(self) -> bool:
        return math.hypot(*self.slip) > SLIP_PX

    @property
    def has_its_views(self) -> bool:
        return sum(sighting.flaw is None for sighting in self.sightings) >= VIEWS

    @property
    def settled(self) -> bool:
        """Its only two outlines are whole and agree in size and place, so a third would tell nothing new."""
        if (
            len(self.sightings) != 2
            or self.splits
            or self.swallowed
            or math.hypot(*self.slip) > SAME_PLACE_PX
        ):
            return False
        first, second = self.sightings
        return not (first.flaw or second.flaw) and abs(first.area_px / second.area_px - 1) < SAME_AREA

    @property
    def proven_px(self) -> float:
        """How far it has moved with the belt as a thing of its own. Glare, rails and hands do not."""
        if self.hits <= self.swallowed:
            return 0.0
        odd = self.born_late or self.sightings[-1].flaw == "partial"
        doubtful = odd and not self.from_the_start and all(sighting.faint for sighting in self.sightings)
        return self._rode_px / 4 if doubtful else self._rode_px

    def shares_its_place_with(self, other: Track) -> bool:
        """No two parts do: it was lost for a while, and taken up anew."""
        ours, theirs = self.spot, other.spot
        apart_px = math.hypot(ours.place - theirs.place, ours.across - theirs.across)
        alike = 0.6 < ours.area_px / theirs.area_px < 1.7
        return alike and apart_px < 0.35 * math.sqrt(ours.area_px) and self.misses != other.misses

    def holds(self, spot: Spot) -> bool:
        """Whether a spot's centre lies on this part, as it was last outlined."""
        sighting = self.sightings[-1]
        x, y = self._heading.to_frame(self.spot.place - spot.place, spot.across)
        centre_x, centre_y = self._heading.to_frame(0, self.spot.across)
        mask, (left, top) = sighting.view.mask, sighting.view.origin
        column, row = int(sighting.x + x - centre_x - left), int(sighting.y + y - centre_y - top)
        return 0 <= row < mask.shape[0] and 0 <= column < mask.shape[1] and bool(mask[row, column])

    def see(self, sighting: Sighting, spot: Spot, travel_px: float) -> None:
        before = self.spot
        self.hits += 1
        self.splits += sighting.split
        if not self.decided:
            self.sightings.append(sighting)
            if len(self.sightings) > KEPT_SIGHTINGS:
                self.sightings.remove(min(self.sightings, key=lambda kept: kept.flaw is None))
        shift = spot.place - before.place, spot.across - before.across
        if before.entering or spot.entering or spot.leaving:
            # The centroid of a part that is cut by the end of the view says nothing.
            shift = (0.0 if spot.leaving else spot.head - before.head), 0.0
            head, tail = before.head if spot.leaving else spot.head, max(before.tail, spot.tail)
            if spot.entering or spot.leaving:
                place = (head + tail) / 2 if before.entering else before.place
                spot = replace(spot, place=place, head=head, tail=tail)
        self._count_ride(shift, travel_px)
        alike = (
            not (before.entering or spot.entering or spot.leaving)
            and 0.8 < spot.area_px / before.area_px < 1.25
        )
        self._arrive(spot, shift if alike else (0.0, 0.0), travel_px)

    def miss(self, spots: Sequence[Spot], *, watched: bool) -> None:
        """None of a look's spots was this part. If its place was not `watched`, that says nothing."""
        self.misses += 1
        if not self.decided:
            expected = self.expected
            covered = max((spot.covers(expected) for spot in spots), default=0)
            self.swallowed += covered > 0.8
            self.vanished |= covered < 0.3 and watched

    def follow(self, along: float, across: float, travel_px: float) -> None:
        """Moves with its blob, whose centre is too rough to mend a part that lies still."""
        self._count_ride((along, across), travel_px)
        moved = math.hypot(along, across) > SLIP_PX
        self._arrive(self.spot.moved(along, across) if moved else self.spot, (along, across), travel_px)

    def _count_ride(self, shift: tuple[float, float], travel_px: float) -> None:
        step = travel_px - self.seen_at_px
        strayed = max(abs(shift[1]), shift[0] * math.copysign(1.4, step), abs(shift[0]) / 3)
        self._rode_px = max(self._rode_px + (abs(step) if strayed < abs(step) else -abs(step) / 2), 0)

    def _arrive(self, spot: Spot, slip: tuple[float, float], travel_px: float) -> None:
        before = self.spot
        past_before, past = self.seen_at_px - before.place, travel_px - spot.place
        if self._crossing is None and past >= 0:
            share = (
                min(max(past_before / (past_before - past), 0), 1) if any(slip) and past > past_before else 1
            )
            self._crossing = spot.place - (1 - share) * slip[0], spot.across - (1 - share) * slip[1]
        self.spot, self.slip, self.seen_at_px, self.misses = spot, slip, travel_px, 0
        self.vanished = False

    def conclude(self) -> DecidedTrack:
        self.decided = True
        last = self.sightings[-1]
        outline = View(last.view.mask, last.view.mask, origin=last.view.origin)  # holds no picture
        sightings, self.sightings = self.sightings, [replace(last, view=outline)]
        whole = [sighting for sighting in sightings if sighting.flaw is None]
        largest = max(sightings, key=lambda sighting: sighting.area_px)
        flaws = [sighting.flaw for sighting in sightings if sighting.flaw]
        flaw: Flaw | None = None
        if not whole or (largest.flaw and largest.area_px > 1.15 * max(s.area_px for s in whole)):
            flaw, chosen = "touching" if "touching" in flaws else "partial", [largest]
        else:
            typical = statistics.median_high(sighting.area_px for sighting in whole)
            whole.sort(key=lambda sighting: abs(sighting.area_px - typical))
            chosen = [sighting for sighting in whole[:VIEWS] if abs(sighting.area_px / typical - 1) < 0.2]
        crossing = self._crossing or (self.spot.place, self.spot.across)
        return DecidedTrack(
            self.number, [s.view for s in chosen], flaw, self.spot, crossing, self.interrupted
        )
