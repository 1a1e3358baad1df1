"""Follows a belt that has been learnt."""

import math
import statistics
from collections.abc import Callable

import numpy as np

from edge.cameras.camera import Frame
from edge.vision.audit import TravelAudit
from edge.vision.blobs import Blob, find_blobs
from edge.vision.crossings import Crossings
from edge.vision.geometry import Geometry
from edge.vision.grid import Grid
from edge.vision.heading import Heading
from edge.vision.health import EncoderCheck, Health
from edge.vision.mog2 import Mog2Segmenter
from edge.vision.odometer import Odometer
from edge.vision.scenery import Scenery
from edge.vision.second_opinion import SecondOpinion
from edge.vision.segmenter import Segmenter
from edge.vision.settings import Direction, SegmentationSettings
from edge.vision.speedometer import Speedometer
from edge.vision.start import Motion
from edge.vision.track import DecidedTrack
from edge.vision.tracker import Tracker
from models.base.errors import BeltsortError
from models.base.pictures import Picture

LOOK_EVERY_S = 0.25
LIGHT_EVERY_S = 0.4
GAP_PERIODS = 4


class MovingBelt:
    """Measures the travel in every frame, and looks for parts each time enough new belt has come."""

    def __init__(
        self,
        frames: list[Frame],
        motion: Motion,
        grid: Grid,
        geometry: Geometry,
        settings: SegmentationSettings,
    ) -> None:
        self.grid, self.geometry, self._mm_per_px = grid, geometry, geometry.mm_per_px
        self.heading = _heading(motion, geometry, frames[0].image)
        make = Mog2Segmenter if settings.method == "mog2" else Segmenter
        pictures = [frame.image for frame in frames]
        self.segmenter = make(pictures[::-3][::-1], grid, geometry)
        self.tracker = Tracker(grid, self.heading)
        self.travel_px = 0.0
        self.speed_px_s = self.heading.sign * motion.speed_px_s
        self.coasting = False
        self.period_s = (frames[-1].t - frames[-2].t) or 1 / 30
        self.crossings = Crossings(frames[0].t, self.speed_px_s, 4 * max(grid.roi[2:]))
        self.on_look: Callable[[Frame, Picture, Picture], None] | None = None
        self.last_look: tuple[float, list[Blob]] = 0.0, []
        """The travel then, and all that lay on the belt."""
        self.second_opinion: SecondOpinion | None = None
        self.true_direction: Direction | None = None
        """Set if the parts go another way than was guessed. The belt must then be learnt anew."""
        self._odometer = Odometer(frames, grid.roi, motion.vertical, motion.speed_px_s, motion.slope)
        self._encoder = Speedometer(self.speed_px_s)
        self.encoder_start_mm = frames[0].encoder_mm
        self.encoder_check = EncoderCheck(grid.roi[2 + motion.vertical] / 3)
        self.audit = TravelAudit(grid.roi, self.heading)
        self._frame = frames[0]
        self._looked_t = self._lit_t = -float("inf")
        self._looked_px = self._lit_px = 0.0
        self._scenery = self._learn_scenery(pictures, motion)
        self.health = Health(grid.shrink(pictures[-1]), self.segmenter.belt.usable)

    def see(self, frame: Frame) -> list[DecidedTrack]:
        self._measure(frame)
        self.audit.see(frame, self.speed_px_s, self.tracker.strays)
        step_px = self.tracker.step_px / (3 if self.tracker.restless else 1)
        frame_px = abs(self.speed_px_s) * self.period_s
        far = abs(self.travel_px - self._looked_px) + frame_px / 2 > step_px
        if far or frame.t - self._looked_t > LOOK_EVERY_S or self.health.blind:
            stride_px = min(max(step_px, frame_px), frame_px + abs(self.speed_px_s) * LOOK_EVERY_S)
            return self._look(frame, math.copysign(stride_px, self.speed_px_s))
        return []

    def finish(self) -> list[DecidedTrack]:
        if self.tracker.outline_all:
            return []
        self.tracker.outline_all = True
        parts = self._look(self._frame, 0.0)
        return parts + self.tracker.finish(self.travel_px)

    def _measure(self, frame: Frame) -> None:
        elapsed_s, self._frame = frame.t - self._frame.t, frame
        odometer, sign = self._odometer, self.heading.sign
        before_px = odometer.travel_px
        odometer.slope = self.heading.slope
        odometer.measure(frame, grainy=self.health.grainy, empty=self._is_empty())
        moved_px = sign * (odometer.travel_px - before_px)
        if frame.encoder_mm is not None and self._mm_per_px:
            if self.encoder_start_mm is None:
                self.encoder_start_mm = frame.encoder_mm - (self.travel_px + moved_px) * self._mm_per_px
            travel_px = (frame.encoder_mm - self.encoder_start_mm) / self._mm_per_px
            if not odometer.coasting and elapsed_s < GAP_PERIODS * self.period_s:
                self.encoder_check.compare(moved_px, travel_px - self.travel_px)
            self._encoder.read(frame.t, travel_px)
            self.travel_px, self.speed_px_s, self.coasting = travel_px, self._encoder.speed_px_s, False
        else:
            self.travel_px += moved_px
            self.speed_px_s, self.coasting = sign * odometer.speedometer.speed_px_s, odometer.coasting
        if elapsed_s > GAP_PERIODS * self.period_s and self.coasting:
            self.tracker.interrupt()
        if elapsed_s > 0:
            self.period_s += 0.1 * (min(elapsed_s, 2 * self.period_s) - self.period_s)
        self.crossings.add(frame.t, self.travel_px)

    def _is_empty(self) -> bool:
        looked_px, blobs = self.last_look
        end_px = self.tracker.view[1] - (self.travel_px - looked_px)
        return not any(self.heading.to_belt(blob.x, blob.y)[0] < end_px for blob in blobs)

    def _look(self, frame: Frame, stride_px: float) -> list[DecidedTrack]:
        segmenter, belt = self.segmenter, self.segmenter.belt
        self._looked_t, self._looked_px = frame.t, self.travel_px
        cells = self.grid.shrink(frame.image)
        mask = segmenter.find_mask(cells)
        self.health.check(
            cells, belt.usable, mask, statistics.fmean(belt.gain.tolist()), frame.t, self._odometer.coasting
        )
        if self.health.blind:
            if self.health.fault:
                self.tracker.interrupt()
            return self.tracker.look([], lambda blob: [], self.travel_px, stride_px)
        self._scenery.add(mask)
        travel_cells = self.heading.sign * self.travel_px / self.grid.cell_px
        if self._scenery.is_due(travel_cells):
            still = self._scenery.judge(cells, mask, travel_cells)
            self._set_aside(cells, still)
            mask = mask if still is None else segmenter.find_mask(cells)
        blobs = find_blobs(mask, self.grid)
        if self.second_opinion and not self.second_opinion.agrees:
            self.true_direction = self.second_opinion.hear(blobs, self.travel_px - self.last_look[0])
        self.last_look = self.travel_px, blobs
        parts = self.tracker.look(
            blobs, lambda blob: segmenter.outliner.outline(frame.image, blob), self.travel_px, stride_px
        )
        if frame.t - self._lit_t > LIGHT_EVERY_S:
            segmenter.follow_light(cells, mask, abs(self.travel_px - self._lit_px) > self.grid.cell_px)
            self._lit_t, self._lit_px = frame.t, self.travel_px
        if parts and not parts[0].flaw:
            self.health.check_part(parts[0].views[0], frame.t)
        if self.on_look:
            self.on_look(frame, cells, mask)
        return parts

    def _set_aside(self, cells: Picture, still: Picture | None) -> None:
        before, vertical = self.segmenter.belt.usable, self.heading.vertical
        self.segmenter.set_aside(cells, still)
        usable = self.segmenter.belt.usable
        if usable is not before or not self.travel_px:
            self._odometer.keep_to(usable)
            across = 0.95 * float(np.median(np.count_nonzero(usable, axis=int(vertical))))
            self.segmenter.outliner.seam_cells = (across, math.inf) if vertical else (math.inf, across)

    def _learn_scenery(self, pictures: list[Picture], motion: Motion) -> Scenery:
        shrunk = [self.grid.shrink(picture) for picture in pictures[:-1:2] + pictures[-1:]]
        masks = [self.segmenter.find_mask(cells) for cells in shrunk]
        scenery = Scenery(shrunk[0], masks[0], 0.0, motion.vertical)
        for mask in masks:
            scenery.add(mask)
        self._set_aside(
            shrunk[-1],
            scenery.judge(shrunk[-1], masks[-1], motion.travel_px / self.grid.cell_px, first_time=True),
        )
        return Scenery(shrunk[0], self.segmenter.find_mask(shrunk[0]), 0.0, motion.vertical)


def _heading(motion: Motion, geometry: Geometry, picture: Picture) -> Heading:
    forwards = geometry.direction in ("right", "down") if geometry.direction else motion.travel_px > 0
    length = picture.shape[not motion.vertical]
    datum_px = geometry.datum_within(length)
    if datum_px > length:
        raise BeltsortError(
            f"The datum line at {datum_px:g} px lies outside the frame, which is {length} px along the belt.",
            "Mend belt.datum_px.",
        )
    return Heading(motion.vertical, 1 if forwards else -1, datum_px, motion.slope)
