"""Follows a belt whose view has been studied: one that is crowded, tilted, or amid machinery."""

import math
import statistics
from collections.abc import Iterator
from dataclasses import dataclass, field

import cv2
import numpy as np

from edge.cameras.camera import Frame
from edge.parts import VIEWS
from edge.vision.belt import Belt, InView
from edge.vision.doubt import CLUMPED, CROWDED, UNEXPLAINED, UNSTEADY, Doubt
from edge.vision.finder import Finding
from edge.vision.fine_outline import fine_outline
from edge.vision.geometry import Geometry
from edge.vision.health import Health
from edge.vision.morphology import grow
from edge.vision.scene import Scene
from edge.vision.sighting import Sighting
from edge.vision.track import DecidedTrack, Spot
from edge.vision.trails import Trail, Trails
from edge.vision.travel import Travel
from models.base.pictures import Picture

LOOKS_IN_A_ZONE = 5
MOST_FRAMES_TO_A_LOOK = 4
FOLLOWING = 0.02
"""How fast the backdrop follows the view, for each look in which the belt has moved."""
SURE_SUPPORT = 0.7
"""A part with less is counted, but never passes as good."""


@dataclass(eq=False)
class Passage:
    """What is kept of a trail near the datum line."""

    last: tuple[float, float]
    """The travel at the last look, and how far past the datum line it was then."""
    sightings: list[tuple[Sighting, Spot]] = field(default_factory=list)
    crossing: tuple[float, float] | None = None
    outlined_at: float = -math.inf
    interrupted: bool = False
    crowded: bool = False
    """It was cut from a clump, and no person has shown what one part is."""
    strange: bool = True
    """In no outline was it like the known parts."""
    again: bool = False
    """The belt ran backwards, and brought it back from beyond the datum line."""


class StudiedBelt(Belt):
    def __init__(self, frames: list[Frame], scene: Scene, geometry: Geometry) -> None:
        lookout, shape, axis = scene.lookout, scene.finder.shape, int(scene.heading.vertical)
        self.roi, self._mm_per_px, self._pointed_out = lookout.roi, geometry.mm_per_px, scene.pointed_out
        self.heading = heading = scene.heading.about(geometry.datum_in(frames[0].image, vertical=bool(axis)))
        self.travel = Travel(frames, lookout.roi, heading, 0.0, geometry.mm_per_px)
        self.undecided, self.doubt = [], Doubt()
        # Where the datum line lies at the edge of the view or beyond, parts are judged within it.
        length = lookout.size[axis]
        line = (heading.datum_px - lookout.roi[axis]) / lookout.cell_px[axis] - 0.5
        line = float(np.clip(line, 0.15 * length, 0.85 * length))
        area = float(np.median(np.take(shape.area, int(line), axis=1 - axis)))
        zone = min(math.sqrt(area), length / 4)
        # Only the stretch around that line is searched: the zone, a run-up, and room for a long part.
        reach = 2 * zone + max(area / shape.thickness / 2, zone) * math.exp(shape.variety)
        stretch = slice(max(int(line - reach), 0), min(int(line + reach), length))
        whole = slice(0, lookout.size[1 - axis])
        cells = (stretch, whole) if axis else (whole, stretch)
        self._lookout, self._finder = lookout.within(cells), scene.finder.within(cells)
        self._line = int(line) - stretch.start
        self._trails = Trails(axis, heading.sign, line - stretch.start, zone)
        self.view = heading.extent(self._lookout.roi)[:2]
        self.decision_px = self._to_belt(np.full(2, line - stretch.start + heading.sign * zone))[0]
        small = self._lookout.shrink(frames[-1].image)
        self._usable, self._level = np.full(small.shape[:2], 255, np.uint8), _bright_level(small)
        self.health = Health(np.atleast_3d(small), self._usable)
        self._passages: dict[Trail, Passage] = {}
        self._frames_unsearched, self._pace, self._searched_px = 0, zone, 0.0
        self._unexplained = 0.0

    def see(self, frame: Frame, *, every_view: bool) -> list[DecidedTrack]:
        trails, travel = self._trails, self.travel
        self._frames_unsearched += 1 + frame.dropped
        far = (self._frames_unsearched + 1) * self._pace > trails.zone / LOOKS_IN_A_ZONE
        if not (far or self._frames_unsearched >= MOST_FRAMES_TO_A_LOOK):
            travel.see(frame, grainy=self.health.grainy, empty=not trails.open)
            return []
        small = self._lookout.shrink(frame.image)
        finding = self._finder.find(small)
        mask = cv2.compare(finding.numbers, 0, cv2.CMP_GT)
        self._check_health(small, finding, frame.t)
        ended = trails.look(
            finding.without_pieces() if self.health.blind else finding, self._frames_unsearched
        )
        travel.see(frame, grainy=self.health.grainy, empty=not trails.open, carried_px=self._carried_px())
        moves = [math.hypot(*trail.move) / self._frames_unsearched for trail in trails.open if trail.found]
        self._pace, self._frames_unsearched = max([0.9 * self._pace, *moves]), 0
        for trail in trails.open:
            self._note(trail, frame, finding)
        if abs(travel.px - self._searched_px) > self._lookout.cell_px[0] and not self.health.blind:
            self._finder.backdrop.follow(finding.tones, ~grow(mask, 5), FOLLOWING)
            self.doubt.fade(abs(travel.px - self._searched_px) / (self.view[1] - self.view[0]))
            self._searched_px = travel.px
        parts = [part for trail in ended if (part := self._conclude(trail))]
        self._audit(finding)
        self._passages = {trail: self._passages[trail] for trail in trails.open}
        self.undecided = [
            self._spot(trail) for trail in trails.open if trail.support is None and trail.standing > 0
        ]
        if self.on_stages:
            odds = cv2.convertScaleAbs(finding.odds.clip(-5, 5), alpha=25, beta=128)
            pieces = (
                cv2.applyColorMap((finding.numbers * 47).astype(np.uint8), cv2.COLORMAP_HSV) & mask[..., None]
            )
            self.on_stages(
                frame, {"1 searched": small, "2 like a part": odds, "3 opened, closed and split": pieces}
            )
        return parts

    def finish(self) -> list[DecidedTrack]:
        self.undecided = []
        return [part for trail in self._trails.finish() if (part := self._conclude(trail))]

    def numbers(self) -> set[int]:
        return {trail.number for trail in self._trails.open}

    def in_view(self) -> Iterator[InView]:
        for trail in tuple(self._trails.open):
            hull = self._lookout.to_frame(cv2.convexHull(trail.piece.pixels)[:, 0])
            x, y = self._lookout.to_frame(trail.centre).tolist()
            yield InView(trail.number, (x, y), hull if trail.found else None)

    def _check_health(self, small: Picture, finding: Finding, t: float) -> None:
        """Parts may fill the view, but things that are neither parts nor backdrop hide it."""
        gain = max(_bright_level(small) / self._level, math.exp(finding.light[0]) - 0.5)
        hidden = np.zeros_like(self._usable)
        for piece in finding.novel:
            hidden[piece.where] = 255 * (piece.size > 4)
        self.health.check(np.atleast_3d(small), self._usable, hidden, gain, t, coasting=False)

    def _to_belt(self, cell: np.ndarray) -> tuple[float, float]:
        return self.heading.to_belt(*self._lookout.to_frame(cell).tolist())

    def _carried_px(self) -> float:
        """How far the parts nearest to the datum line went since the last look; NaN if there are none."""
        riding = [trail for trail in self._trails.open if trail.found and trail.standing > 1]
        riding = sorted(riding, key=lambda trail: abs(self._trails.past(trail)))[:5]
        ways = [
            self._to_belt(trail.centre)[0] - self._to_belt(trail.centre - trail.move)[0] for trail in riding
        ]
        return statistics.median_high(ways) if ways else math.nan

    def _note(self, trail: Trail, frame: Frame, finding: Finding) -> None:
        """Keeps where it crosses the datum line, and a few fine outlines from near there."""
        travel, (past, across) = self.travel, self._to_belt(trail.centre)
        place, zone = self._trails.past(trail), self._trails.zone
        passage = self._passages.setdefault(trail, Passage((travel.px, past)))
        passage.interrupted |= travel.lost or self.health.fault is not None
        passage.again |= (
            past < 0 < travel.furthest_px - (travel.px - past) - zone * self._lookout.cell_px[0] / 2
        )
        if passage.last[1] < 0 <= past:
            share = passage.last[1] / (passage.last[1] - past)
            passage.crossing = passage.last[0] + share * (travel.px - passage.last[0]), across
        passage.last = travel.px, past
        due = place > max(passage.outlined_at + zone / 3, -0.6 * zone if passage.sightings else -zone)
        if trail.found and trail.support is None and due and len(passage.sightings) < VIEWS:
            sighting = fine_outline(frame.image, trail.piece, finding, self._lookout, self._mm_per_px)
            passage.strange &= trail.piece.stranger
            passage.sightings.append((sighting, Spot.of(sighting, self.heading, travel.px, self.view)))
            passage.outlined_at, passage.crowded = (
                place,
                not self._pointed_out and finding.is_crowded(trail.piece),
            )

    def _spot(self, trail: Trail) -> Spot:
        x, y, w, h = cv2.boundingRect(trail.piece.pixels)
        left, top = self._lookout.to_frame(np.add(trail.shift, (x - 0.5, y - 0.5))).tolist()
        width, height = (self._lookout.cell_px * (w, h)).tolist()
        tail, head, low, high = self.heading.extent((left, top, width, height))
        (past, across), travel_px = self._to_belt(trail.centre), self.travel.px
        area_px = len(trail.piece.pixels) * float(self._lookout.cell_px.prod())
        return Spot(travel_px - past, across, travel_px - head, travel_px - tail, (low, high), area_px)

    def _conclude(self, trail: Trail) -> DecidedTrack | None:
        passage, support = self._passages.get(trail), trail.support or 0.0
        left_aside = not trail.found and self._trails.past(trail) < 0
        vanished = left_aside and not trail.piece.touches_edge(self._usable.shape)
        if vanished and trail.standing > 0 and self._trails.past(trail) > -self._trails.zone / 2:
            self.doubt.add(UNSTEADY, 0.4)
        if not passage or not passage.sightings or passage.again or left_aside:
            return None
        spot, past = self._spot(trail), self._to_belt(trail.centre)[0]
        crossing = passage.crossing if passage.crossing and past >= 0 else (spot.place, spot.across)
        crossed = past >= 0 and crossing[0] >= 0
        size = trail.bulk / max(trail.found_for, 1e-6)
        self.doubt.add(UNSTEADY, crossed * (0.5 - 2.5 * abs(support - 0.5)))
        if support <= 0.5:
            return None
        oddness = abs(self._finder.shape.oddness(max(size, 0.01))) / 2
        if crossed:
            self.doubt.count()
            self.doubt.add(CLUMPED, min(oddness - 1, 0.5 if size > 1 else 0.2))
            self.doubt.add(CROWDED, 0.1 * passage.crowded)
            self.doubt.add(UNSTEADY, (0.1 if self._pointed_out else 0.5) * (passage.strange and size < 0.7))
            self._unexplained -= size
        typical = statistics.median(sighting.area_px for sighting, _ in passage.sightings)
        ranked = sorted(
            passage.sightings, key=lambda kept: (bool(kept[0].flaw), abs(kept[0].area_px - typical))
        )
        best, exact = ranked[0]
        # The fine outline gives the place, unless the part has moved on the belt since.
        if abs(exact.place - crossing[0]) < 2 * self._lookout.cell_px[0] and crossed == (
            0 <= exact.place <= self.travel.px
        ):
            crossing = exact.place, exact.across
        spot = exact.moved(crossing[0] - exact.place, crossing[1] - exact.across)
        views = [sighting.view for sighting, _ in ranked if sighting.flaw == best.flaw]
        flaw = best.flaw or ("touching" if support < SURE_SUPPORT else None)
        return DecidedTrack(trail.number, views, flaw, spot, crossing, passage.interrupted)

    def _audit(self, finding: Finding) -> None:
        """Sums, in parts, the area that flows across the datum line. The records must account for it."""
        field, axis = self._trails.field, int(self.heading.vertical)
        if field is None:
            return
        flow, numbers, area = (
            np.take(picture, self._line, axis=1 - axis)
            for picture in (field[..., axis], finding.numbers, self._finder.shape.area)
        )
        self._unexplained += self.heading.sign * float((flow / area)[numbers > 0].sum())
        # Parts that lie on the line, or are past it, have flowed across before their vote is over.
        on_line = [finding.pieces[number - 1] for number in np.unique(numbers[numbers > 0])]
        waiting = sum(
            trail.piece.size
            for trail in self._trails.open
            if trail.support is None
            and (self._trails.past(trail) > 0 or any(trail.piece is p for p in on_line))
        )
        excess = self._unexplained - 1.3 * waiting - 0.3
        if excess > 0:
            self.doubt.add(UNEXPLAINED, excess / 2)
            self._unexplained -= excess
        self._unexplained = max(self._unexplained, -1)


def _bright_level(small: Picture) -> float:
    return float(np.quantile(small[::6, ::6], 0.9)) + 1
