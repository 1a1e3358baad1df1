"""Keeps the parts in view, in belt coordinates, where they lie still, and says when each is due."""

import itertools
import math
import statistics
from collections import deque
from collections.abc import Callable, Sequence

from edge.parts import VIEWS
from edge.vision.blobs import Blob
from edge.vision.doubt import CUT_OFF, UNSTEADY, Doubt
from edge.vision.grid import Grid
from edge.vision.heading import MOST_SLOPE, Heading
from edge.vision.matching import pair_up
from edge.vision.patches import Patch
from edge.vision.sighting import Sighting
from edge.vision.track import DecidedTrack, Spot, Track

LOOKS_IN_VIEW = 10
PROOF_STEPS = 1.4
"""A part must ride on the belt over this many steps between looks before it is believed."""
REMEMBERED_PARTS = 500
LATEST_DECISION = 0.6
"""Of the view: a part is decided at the datum line, or here if the datum lies further on."""


Found = tuple[Sighting, Spot, Patch]


class Tracker:
    def __init__(self, grid: Grid, heading: Heading, doubt: Doubt) -> None:
        self.grid, self.heading, self._doubt = grid, heading, doubt
        self.tracks: list[Track] = []
        self.step_px = grid.roi[2 + heading.vertical] / LOOKS_IN_VIEW
        """The travel from one look to the next."""
        self.view = heading.extent(grid.roi)[:2]
        """Where parts enter and leave, in pixels past the datum line."""
        self.decision_px = min(0.0, self.view[0] + LATEST_DECISION * (self.view[1] - self.view[0]))
        self.undecided: list[Spot] = []
        self.restless = False
        """Some part needs a look more often: it rolls, or is so long that few frames show it whole."""
        self.outline_all = False
        """Also the parts that are still far from the datum line."""
        self.every_view = True
        """Else two outlines of a part are enough if they agree."""
        self.first_outline_px = 0.0
        self._patches: list[Patch] = []
        self._departed: deque[Track] = deque(maxlen=REMEMBERED_PARTS)
        self._numbers = itertools.count(1)
        self._slopes: deque[float] = deque(maxlen=31)
        self._leaving_from_px = 0.0
        """Parts beyond this may be in a blob that is leaving the view, which is not outlined."""
        self._first_look = True

    def look(
        self,
        blobs: Sequence[Blob],
        outline: Callable[[Blob], list[Sighting]],
        travel_px: float,
        stride_px: float,
    ) -> list[DecidedTrack]:
        """The parts that are decided with this look. `stride_px` is the travel until the next.

        Nothing is decided while the belt runs backwards.
        """
        view = entry, end = self.view
        self.first_outline_px = first_outline_px = self.decision_px - VIEWS * max(stride_px, self.step_px)
        if self.outline_all:
            first_outline_px = entry
        while self._departed and travel_px - self._departed[-1].spot.tail < end:
            self.tracks.append(self._departed.pop())  # the belt ran backwards, and brought it back
        known, self._patches = self._patches, []
        self._leaving_from_px = end - self.step_px / 2
        followed: set[Track] = set()
        found: list[Found] = []
        for blob in blobs:
            past, across = self.heading.to_belt(blob.x, blob.y)
            tail, head, _, _ = self.heading.extent(self.grid.to_frame(blob.cells))
            if head > end - 1:
                self._leaving_from_px = min(self._leaving_from_px, tail - self.grid.cell_px)
            if self._too_near_an_end(tail, head, view) or (head + past) / 2 < first_outline_px:
                continue
            patch = Patch(travel_px - past, across, blob.area_px, travel_px, 1)
            before = (
                patch.take_from(known, self.grid.cell_px) if entry + 1 < tail and head < end - 1 else None
            )
            if before and not before.wants_outline(travel_px, self.step_px, self.every_view):
                patch.carry_on(before, travel_px)
                followed.update(patch.tracks)
            else:
                patch.outlines += before.outlines if before else 0
                for sighting in outline(blob):
                    spot = Spot.of(sighting, self.heading, travel_px, view)
                    ends = travel_px - spot.tail, travel_px - spot.head
                    if not (self._too_near_an_end(*ends, view) or self._is_sliver(sighting, spot)):
                        found.append((sighting, spot, patch))
            self._patches.append(patch)
        unseen = [track for track in self.tracks if track not in followed]
        self._match(self._without_known_clumps(found, unseen, travel_px), unseen, travel_px)
        parts = self._decide(travel_px, stride_px)
        self._first_look = False
        open_tracks = [track for track in self.tracks if not track.decided and not track.misses]
        self.undecided = [track.spot for track in open_tracks]
        self.restless = any(track.slipping or track.spot.entering for track in open_tracks)
        return parts

    def interrupt(self) -> None:
        for track in self.tracks:
            track.interrupted = True

    def finish(self, travel_px: float) -> list[DecidedTrack]:
        """The parts still in view. Those that have only just come in had no time to prove themselves."""
        tracks, self.tracks, self.undecided = self.tracks, [], []
        return [
            track.conclude()
            for track in tracks
            if not track.decided and not track.vanished and (track.proven_px or track.spot.place > travel_px)
        ]

    def _too_near_an_end(self, tail: float, head: float, view: tuple[float, float]) -> bool:
        entry, end = view
        near = (end - entry) / 3
        return (tail < entry + 1 and head < entry + near) or (
            head > end - 1 and tail > end - near and not self._first_look
        )

    def _is_sliver(self, sighting: Sighting, spot: Spot) -> bool:
        """The edge of a rail that wanders into view."""
        length = spot.tail - spot.head
        thin = spot.area_px / length < min(0.7 * math.sqrt(self.grid.min_area_px), length / 8)
        return (
            sighting.flaw == "partial"
            and thin
            and (length > self.step_px or spot.area_px < 2 * self.grid.min_area_px)
        )

    def _without_known_clumps(self, found: list[Found], unseen: list[Track], travel_px: float) -> list[Found]:
        """Parts twice taken out of a clump stay apart, also in a look that fails to split it."""
        clumped = [track for track in unseen if track.splits > 1]
        rest = []
        for sighting, spot, patch in found:
            inside = [t for t in clumped if spot.area_px > 1.5 * t.spot.area_px and spot.covers(t.spot) > 0.8]
            if len(inside) < 2:
                rest.append((sighting, spot, patch))
                continue
            for track in inside:
                track.follow(0, 0, travel_px)
                patch.tracks.append(track)
                clumped.remove(track)
                unseen.remove(track)
        return rest

    def _match(self, found: list[Found], tracks: list[Track], travel_px: float) -> None:
        """What matches no known part is a new one, or a piece of one that has been decided."""
        spots = [spot for _, spot, _ in found]
        owners, neighbours = pair_up(spots, tracks, travel_px)
        matched = set(owners.values())
        for seen, (sighting, spot, patch) in enumerate(found):
            if track := owners.get(seen):
                track.see(sighting, spot, travel_px)
            elif any(known.decided and known.holds(spot) for known in neighbours[seen]):
                continue
            else:
                track = Track(next(self._numbers), sighting, spot, travel_px, self.heading)
                track.born_late = travel_px - spot.place > max(self.decision_px, sum(self.view) / 2)
                track.from_the_start = self._first_look
                self.tracks.append(track)
            patch.tracks.append(track)
        for track in tracks:
            if track not in matched:
                track.miss(spots, watched=travel_px - track.expected.tail <= self._leaving_from_px)

    def _decide(self, travel_px: float, stride_px: float) -> list[DecidedTrack]:
        entry, end = self.view
        parts, kept = [], []
        for track in self.tracks:
            spot = track.spot
            gone = travel_px - spot.tail > end or (
                travel_px - spot.head < 2 * entry - end and not track.decided
            )
            undecided = not track.decided and stride_px >= 0 and (gone or not spot.entering)
            if undecided and self._is_ready(track, travel_px, stride_px):
                twin = any(other.decided and other.shares_its_place_with(track) for other in self.tracks)
                self._learn_slope(track)
                part = track.conclude()
                if not twin:
                    parts.append(part)
                    self._doubt.count()
                    self._doubt.lean(CUT_OFF, 0.6 if part.flaw else -0.6)
                    self._doubt.lean(UNSTEADY, -0.1)
            if not gone and (track.decided or track.proven_px or track.misses < 2):
                kept.append(track)
            elif track.decided and travel_px - spot.tail > end:
                self._departed.append(track)
            else:
                lost = not (track.decided or track.swallowed or track.interrupted or track.sightings[0].faint)
                self._doubt.lean(UNSTEADY, 0.3 * (lost and not track.sightings[0].flaw))
        self.tracks = kept
        return parts

    def _is_ready(self, track: Track, travel_px: float, stride_px: float) -> bool:
        entry, end = self.view
        if travel_px + stride_px - track.spot.head <= end:
            due = travel_px + stride_px - track.spot.place > self.decision_px
            return (
                due and track.proven_px > PROOF_STEPS * self.step_px and not (track.slipping or track.misses)
            )
        # Its last chance. Where a part can show only once or twice, that must do.
        if (track.born_late and track.from_the_start) or stride_px > (end - entry) / 4:
            return not track.vanished and (track.hits == 1 or track.proven_px > 0)
        if track.vanished and not track.interrupted:
            return track.seen_at_px > track.spot.place and track.proven_px > 2 * PROOF_STEPS * self.step_px
        return track.proven_px > self.step_px / 2

    def _learn_slope(self, track: Track) -> None:
        heading, first, last = self.heading, track.sightings[0], track.sightings[-1]
        moved = last.x - first.x, last.y - first.y
        along, across = moved[::-1] if heading.vertical else moved
        if abs(along) > self.step_px and not (first.flaw or last.flaw):
            self._slopes.append(across / along)
            if len(self._slopes) >= 3:
                heading.slope = min(max(statistics.median(self._slopes), -MOST_SLOPE), MOST_SLOPE)
                self.view = heading.extent(self.grid.roi)[:2]
