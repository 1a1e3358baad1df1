"""The vision's one door: frames in; the belt's state, the decided parts and the faults out."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache

import cv2
import numpy as np

from edge.cameras.camera import Frame
from edge.faults import Fault
from edge.parts import BeltState, Footprint, Reason, SeenPart
from edge.vision.bands import Bands
from edge.vision.belt import Belt
from edge.vision.geometry import Geometry
from edge.vision.grid import Grid
from edge.vision.health import FROZEN, NO_LIGHT, FreezeDetector, is_dark
from edge.vision.plain_belt import PlainBelt
from edge.vision.second_opinion import SecondOpinion
from edge.vision.settings import SegmentationSettings
from edge.vision.snapshot import Captions, Overlay, Snapshot, overlay_of, snapshot_of
from edge.vision.start import Motion, Start
from edge.vision.stills import as_on_the_line
from edge.vision.studied_belt import StudiedBelt
from edge.vision.tilt import TILT_FRAMES, Untilt, without_tilt
from edge.vision.track import DecidedTrack, Spot
from models.base.errors import BeltsortError
from models.base.pictures import Picture
from models.geometry import centroid
from models.parts import View

HELD_FOR_A_SCENE = 6
"""Frames, which show the odometer what stands still."""


@dataclass(frozen=True, slots=True, eq=False)
class Seen:
    frame: Frame | None
    """Straightened, if there is a lens correction."""
    belt: BeltState | None
    """None while the belt is being learnt. With no scale, its millimetres are pixels."""
    parts: list[SeenPart]
    """Those that were decided with this frame."""
    faults: tuple[Fault, ...]


class Vision:
    """Learns the belt from the first frames in which it moves, then follows it."""

    def __init__(self, geometry: Geometry, settings: SegmentationSettings, *, live: bool = False) -> None:
        """A `live` camera's picture always has some noise; a recording's may repeat."""
        _warm_up()
        if geometry.scene:
            geometry.scene.finder.find(np.zeros((*geometry.scene.lookout.size[::-1], 3), np.uint8))
        self.on_stages: Callable[[Frame, dict[str, Picture]], None] | None = None
        """Told of each frame that is searched for parts, with a picture of each stage by its name."""
        self._geometry, self._settings, self._live = geometry, settings, live
        self._assumed = geometry
        self._scale = geometry.mm_per_px or 1.0
        self._freeze = FreezeDetector() if live else None
        self._frame: Frame | None = None
        self._bands: Bands | None = None
        self._misread = False
        self._recent: list[Frame] = []
        self._slips_allowed = 3
        self._grid: Grid | None = None
        self._start: Start | None = None
        self._belt: Belt | None = None
        self._latest_belt: Belt | None = None
        """It outlasts a relearning, to time the parts that were on it."""
        self._state: BeltState | None = None
        self._origin_mm = 0.0
        self._faults: tuple[Fault, ...] = ()
        self._stops: dict[Fault, None] = {}
        self._undecided: tuple[list[Spot], list[Footprint]] = [], []
        self._captions: Captions = {}

    def see(self, frame: Frame, *, every_view: bool = True) -> Seen:
        """Without `every_view`, two views of a part are enough if they agree."""
        if self._frame and frame.image.shape != self._frame.image.shape:
            raise BeltsortError(
                f"The frames changed from {_describe(self._frame.image)} to {_describe(frame.image)}.",
                "Keep one size and colour format from start to end.",
            )
        frozen = self._freeze is not None and self._freeze.is_frozen(frame.image, frame.t)
        picture = self._geometry.prepare(frame.image)
        picture = self._bands.remove(picture) if self._bands else picture
        self._frame = frame = frame if picture is frame.image else replace(frame, image=picture)
        decided = self._belt.see(frame, every_view=every_view) if self._belt else self._learn(frame)
        if isinstance(self._belt, PlainBelt) and self._reconsider(self._belt, frame):
            self._origin_mm, self._belt, self._state, self._captions = self._seen_to_mm, None, None, {}
            self._misread, self._stops = True, {}
        if belt := self._belt:
            fault = belt.health.fault or (FROZEN if frozen else None)
            faults = fault or belt.fault, belt.health.warning
        else:
            faults = NO_LIGHT if is_dark(picture) else FROZEN if frozen else None, None
        self._faults = tuple(filter(None, faults))
        if faults[0]:
            self._stops[faults[0]] = None
        return self._seen(decided)

    def finish(self) -> Seen:
        """With the parts that are still in view when the frames end."""
        decided = []
        if not self._belt and self._start:
            decided = self._begin(self._start, None if self._geometry.scene else self._start.motion())
        return self._seen(decided + self._belt.finish() if self._belt else [])

    def renewed(self, geometry: Geometry, settings: SegmentationSettings) -> Vision:
        """One that learns the belt anew, and whose travel goes on from beyond all that this one saw."""
        vision = Vision(geometry, settings, live=self._live)
        vision._origin_mm = self._seen_to_mm
        return vision

    def sees_first_motion(self) -> bool:
        """The belt has begun to move, but too lately to be learnt."""
        return self._start is not None and self._start.motion() is not None

    def piece_of(self, clump: SeenPart, piece: View) -> SeenPart:
        """The part that a detector found within the first view of a clump which was just decided."""
        assert self._belt
        heading = self._belt.heading
        clump_past, clump_across = heading.to_belt(*_centroid(clump.views[0]))
        past, across = heading.to_belt(*_centroid(piece))
        x, y, w, h = cv2.boundingRect(piece.mask)
        tail, head, low, high = heading.extent((x + piece.origin[0], y + piece.origin[1], w, h))
        in_frame = Spot(-past, across, -head, -tail, (low, high), cv2.countNonZero(piece.mask))
        spot = in_frame.moved(clump.place_px[0] + clump_past, clump.place_px[1] - clump_across)
        lens, crossed_at = self._geometry.lens, clump.datum_xy
        crossed_across = heading.to_belt(*(lens.from_frame(*crossed_at) if lens else crossed_at))[1]
        crossing = clump.crossing_px + clump_past - past, crossed_across + across - clump_across
        return self._placed(DecidedTrack(clump.number, [piece], None, spot, crossing, clump.interrupted))

    def datum_time(self, part: SeenPart, *, ending: bool = False) -> float | None:
        """When its centroid was on the datum line. None until then, unless the belt is `ending`."""
        belt = self._latest_belt
        assert belt
        if not (ending or belt.travel.crossings.reached(part.crossing_px)):
            return None
        return belt.travel.crossings.time_of(part.crossing_px, belt.travel.speed_px_s)

    def caption(self, part: SeenPart, label: str | None, reason: Reason | None) -> None:
        """What the overlay says of a part for as long as it is in view."""
        self._captions.setdefault(part.number, []).append((part, label, reason))

    def snapshot(self) -> Snapshot:
        snapshot = snapshot_of(
            self._frame,
            self._geometry,
            self._grid.roi if self._grid else None,
            self._belt,
            tuple(self._stops),
        )
        return replace(snapshot, misread=True) if self._misread else snapshot

    def overlay(self) -> Overlay:
        """Only reads, so another thread may call it."""
        return overlay_of(self._geometry, self._belt, self._captions)

    def _learn(self, frame: Frame) -> list[DecidedTrack]:
        if self._start is None:
            self._grid = Grid.over(frame.image, self._geometry.roi, self._settings)
            self._start = Start(self._grid.roi, self._assumed, frame.image)
        self._start.frames.append(frame)
        if self._geometry.scene:
            return self._begin(self._start, None) if len(self._start.frames) == HELD_FOR_A_SCENE else []
        if not self._start.due:
            return []
        start = self._corrected(self._start)
        return self._begin(start, start.judge())

    def _reconsider(self, belt: PlainBelt, frame: Frame) -> bool:
        """Whether the parts show another direction or tilt than the empty belt did."""
        if belt.true_direction:
            self._assumed = replace(self._geometry, direction=belt.true_direction)
            return True
        if belt.slips < self._slips_allowed or isinstance(self._geometry.lens, Untilt):
            return False
        self._recent.append(frame)
        if len(self._recent) < TILT_FRAMES:
            return False
        recent, self._recent, self._slips_allowed = self._recent, [], 2 * self._slips_allowed
        if flat := without_tilt(recent, belt.roi, self._geometry):
            self._geometry, self._assumed = flat, replace(flat, direction=self._assumed.direction)
        return flat is not None

    def _corrected(self, start: Start) -> Start:
        """Takes bands and tilt out of the held frames, if they show any, and out of all that follow."""
        assert self._grid
        if not self._bands and (bands := Bands.find([frame.image for frame in start.frames])):
            self._bands, start.frames = bands, [replace(f, image=bands.remove(f.image)) for f in start.frames]
        tilted = not isinstance(self._geometry.lens, Untilt)
        flat = without_tilt(start.frames, self._grid.roi, self._geometry) if tilted else None
        if flat and isinstance(lens := flat.lens, Untilt):
            frames = [replace(frame, image=lens.flattened(frame.image)) for frame in start.frames]
            self._geometry, self._assumed = flat, replace(flat, direction=self._assumed.direction)
            self._grid = Grid.over(frames[0].image, flat.roi, self._settings)
            self._start = start = Start(self._grid.roi, self._assumed, frames[0].image)
            start.frames = frames
        self._frame = start.frames[-1]
        return start

    def _begin(self, start: Start, motion: Motion | None) -> list[DecidedTrack]:
        """A studied view is known before its belt moves."""
        assert self._grid
        belt: Belt
        if self._geometry.scene:
            belt = StudiedBelt(start.frames, self._geometry.scene, self._geometry)
        elif motion:
            belt = PlainBelt(start.frames, motion, self._grid, self._assumed, self._settings)
            if self._geometry.direction is None:
                belt.second_opinion = SecondOpinion(self._grid, belt.heading)
        else:
            return []
        self._start, self._belt, self._latest_belt, belt.on_stages = None, belt, belt, self.on_stages
        return [part for frame in start.frames for part in belt.see(frame, every_view=True)]

    def _seen(self, decided: list[DecidedTrack]) -> Seen:
        belt, frame = self._belt, self._frame
        if not (belt and frame):
            return Seen(frame, None, [], self._faults)
        if decided:
            in_view = belt.numbers()
            self._captions = {number: kept for number, kept in self._captions.items() if number in in_view}
        entry, end = belt.view
        if (spots := belt.undecided) is not self._undecided[0]:
            self._undecided = spots, [self._footprint(spot) for spot in spots]
        oldest_px = belt.travel.px if self._state else 0.0  # the held frames were seen too
        self._state = BeltState(
            frame.t,
            self._travel_mm(belt.travel.px),
            belt.travel.speed_px_s * self._scale,
            belt.travel.period_s,
            belt.travel.coasting,
            (self._travel_mm(oldest_px - end), self._travel_mm(belt.travel.px - entry)),
            self._undecided[1],
            [self._footprint(spot) for spot in belt.debris] if belt.debris else (),
            belt.dragged_px * self._scale,
        )
        return Seen(frame, self._state, [self._placed(each) for each in decided], self._faults)

    def _placed(self, part: DecidedTrack) -> SeenPart:
        assert self._belt
        point = self._belt.heading.to_frame(0, part.crossing[1])
        return SeenPart(
            part.number,
            part.views,
            part.flaw,
            part.interrupted,
            self._footprint(part.spot),
            (part.spot.place, part.spot.across),
            part.crossing[0],
            self._geometry.lens.to_frame(*point) if self._geometry.lens else point,
        )

    def _footprint(self, spot: Spot) -> Footprint:
        scale = self._scale
        ahead, behind = (spot.place - spot.head) * scale, (spot.tail - spot.place) * scale
        sides = spot.sides[0] * scale, spot.sides[1] * scale
        return Footprint(self._travel_mm(spot.place), ahead, behind, sides)

    def _travel_mm(self, travel_px: float) -> float:
        encoder_mm = self._belt.travel.encoder_start_mm if self._belt else None
        return (self._origin_mm if encoder_mm is None else encoder_mm) + travel_px * self._scale

    @property
    def _seen_to_mm(self) -> float:
        return self._state.in_view_mm[1] if self._state else self._origin_mm


@cache
def _warm_up() -> None:
    """Compiles or loads every kernel, so that the first frames do not wait for that."""
    picture = np.full((96, 96, 3), 40, np.uint8)
    picture[30:60, 30:60] = 200
    as_on_the_line(picture, Geometry(), SegmentationSettings())
    start = Start((0, 0, 96, 96), Geometry(), picture)
    start.frames = [Frame(np.roll(picture, 5 * step, axis=1), step / 30) for step in range(4)]
    start.motion()


def _centroid(view: View) -> tuple[float, float]:
    x, y = centroid(view.mask)
    return view.origin[0] + x, view.origin[1] + y


def _describe(picture: Picture) -> str:
    return f"{picture.shape[1]}×{picture.shape[0]} {'grey' if picture.ndim == 2 else 'colour'}"
