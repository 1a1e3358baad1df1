"""Follows a plain belt, which is learnt from its first frames, and on which parts lie still."""

import math
import statistics
from collections.abc import Iterator
from dataclasses import replace

import cv2
import numpy as np

from edge.cameras.camera import Frame
from edge.vision.belt import Belt, InView
from edge.vision.blobs import Blob, find_blobs
from edge.vision.doubt import NO_BELT, TRAVEL_MISREAD, Doubt, unexplained_change
from edge.vision.evidence import ANY, STRONG, TINTED, VIVID
from edge.vision.geometry import Box, Geometry
from edge.vision.grid import Grid
from edge.vision.heading import Heading
from edge.vision.health import Health
from edge.vision.intruders import Intruders
from edge.vision.mog2 import Mog2Segmenter
from edge.vision.scenery import Scenery
from edge.vision.second_opinion import SecondOpinion
from edge.vision.segmenter import Segmenter
from edge.vision.settings import Direction, SegmentationSettings
from edge.vision.sighting import contour_around
from edge.vision.start import Motion
from edge.vision.track import DecidedTrack
from edge.vision.tracker import Tracker
from edge.vision.travel import Travel
from models.base.pictures import Picture

LOOK_EVERY_S = 0.25
LIGHT_EVERY_S = 0.4
LEAST_BARE_SHARE = 0.35
STRAYING_SHARE = 0.2
"""Of all change in the picture: what tall and rolling parts, and their gleams, leave unexplained."""


class PlainBelt(Belt):
    def __init__(
        self,
        frames: list[Frame],
        motion: Motion,
        grid: Grid,
        geometry: Geometry,
        settings: SegmentationSettings,
    ) -> None:
        self.grid, self.roi = grid, grid.roi
        forwards = geometry.direction in ("right", "down") if geometry.direction else motion.travel_px > 0
        datum_px = geometry.datum_in(frames[0].image, vertical=motion.vertical)
        self.heading = heading = Heading(motion.vertical, 1 if forwards else -1, datum_px, motion.slope)
        make = Mog2Segmenter if settings.method == "mog2" else Segmenter
        pictures = [frame.image for frame in frames]
        self.segmenter = make(pictures[::-3][::-1], grid, geometry)
        self.doubt = Doubt()
        self.tracker = Tracker(grid, heading, self.doubt)
        self.view, self.decision_px, self.undecided = self.tracker.view, self.tracker.decision_px, []
        self.travel = Travel(frames, grid.roi, heading, heading.sign * motion.speed_px_s, geometry.mm_per_px)
        self.last_look: tuple[float, list[Blob]] = 0.0, []
        """The travel then, and all that lay on the belt."""
        self.second_opinion: SecondOpinion | None = None
        self.true_direction: Direction | None = None
        """Set if the parts go another way than was guessed. The belt must then be learnt anew."""
        self._intruders = Intruders(self.tracker)
        self.slips = 0
        """The looks in which some part had moved on the belt, as all seem to under a tilted camera."""
        self._frame = frames[0]
        self._looked_t = self._lit_t = -float("inf")
        self._looked_px = self._lit_px = 0.0
        self._looked_at: Picture | None = None
        self._watched_cells = cv2.countNonZero(self.segmenter.belt.usable)
        self._scenery = self._learn_scenery(pictures, motion)
        self.health = Health(grid.shrink(pictures[-1]), self.segmenter.belt.usable)

    def see(self, frame: Frame, *, every_view: bool) -> list[DecidedTrack]:
        travel, self._frame, self.tracker.every_view = self.travel, frame, every_view
        travel.see(frame, grainy=self.health.grainy, empty=self._is_empty())
        if travel.lost:
            self.tracker.interrupt()
        step_px = self.tracker.step_px / (3 if self.tracker.restless else 1)
        frame_px = abs(travel.speed_px_s) * travel.period_s
        far = abs(travel.px - self._looked_px) + frame_px / 2 > step_px
        if far or frame.t - self._looked_t > LOOK_EVERY_S or self.health.blind:
            stride_px = min(max(step_px, frame_px), frame_px + abs(travel.speed_px_s) * LOOK_EVERY_S)
            return self._look(frame, math.copysign(stride_px, travel.speed_px_s))
        return []

    def finish(self) -> list[DecidedTrack]:
        if self.tracker.outline_all:
            return []
        self.tracker.outline_all = True
        parts = self._look(self._frame, 0.0)
        self.undecided = []
        return parts + self.tracker.finish(self.travel.px)

    def numbers(self) -> set[int]:
        return {track.number for track in self.tracker.tracks}

    def in_view(self) -> Iterator[InView]:
        heading, centres = self.heading, []
        for track in tuple(self.tracker.tracks):
            centres.append(heading.to_frame(self.travel.px - track.spot.place, track.spot.across))
            contour = None if track.misses else contour_around(track.sightings[-1].view, centres[-1])
            yield InView(track.number, centres[-1], contour)
        looked_px, blobs = self.last_look
        moved = np.subtract(heading.to_frame(self.travel.px - looked_px, 0), heading.to_frame(0, 0))
        for blob in blobs:  # those that are still too far upstream to have been outlined
            x, y, w, h = self.grid.to_frame(blob.cells)
            outlined = any(0 <= cx - moved[0] - x <= w and 0 <= cy - moved[1] - y <= h for cx, cy in centres)
            if not outlined and heading.to_belt(blob.x, blob.y)[0] < self.tracker.first_outline_px:
                contour = (blob.contour[:, 0] + 0.5) * self.grid.cell_px + self.roi[:2] + moved
                yield InView(None, (blob.x, blob.y), contour)

    def _is_empty(self) -> bool:
        looked_px, blobs = self.last_look
        end_px = self.tracker.view[1] - (self.travel.px - looked_px)
        return not any(self.heading.to_belt(blob.x, blob.y)[0] < end_px for blob in blobs)

    def _look(self, frame: Frame, stride_px: float) -> list[DecidedTrack]:
        segmenter, belt = self.segmenter, self.segmenter.belt
        moved_px = self.travel.px - self._looked_px
        self._looked_t, self._looked_px = frame.t, self.travel.px
        cells = self.grid.shrink(frame.image)
        mask = segmenter.find_mask(cells)
        self.health.check(
            cells,
            belt.usable,
            mask,
            statistics.fmean(belt.gain.tolist()),
            frame.t,
            self.travel.odometer.coasting,
        )
        if self.health.blind:
            if self.health.fault:
                self.tracker.interrupt()
            return self.tracker.look([], lambda blob: [], self.travel.px, stride_px)
        self._scenery.add(mask)
        travel_cells = self.heading.sign * self.travel.px / self.grid.cell_px
        if self._scenery.is_due(travel_cells):
            still = self._scenery.judge(cells, mask, travel_cells)
            self._set_aside(cells, still)
            mask = mask if still is None else segmenter.find_mask(cells)
        boxes: list[Box] = []
        blobs = find_blobs(mask, self.grid, boxes)
        if self.second_opinion and not self.second_opinion.agrees:
            self.true_direction = self.second_opinion.hear(blobs, self.travel.px - self.last_look[0])
        if (
            self.second_opinion
            and self.travel.px < -self.travel.furthest_px / 2 - (self.view[1] - self.view[0]) / 4
        ):
            self.true_direction = replace(
                self.heading, sign=-self.heading.sign
            ).direction  # it began with a jog
        self.last_look = self.travel.px, blobs
        parts = self.tracker.look(
            blobs, lambda blob: segmenter.outliner.outline(frame.image, blob), self.travel.px, stride_px
        )
        if frame.t - self._lit_t > LIGHT_EVERY_S:
            segmenter.follow_light(cells, mask, abs(self.travel.px - self._lit_px) > self.grid.cell_px)
            self._lit_t, self._lit_px = frame.t, self.travel.px
        if parts and not parts[0].flaw:
            self.health.check_part(parts[0].views[0], frame.t)
        self.view, self.undecided = self.tracker.view, self.tracker.undecided
        self._intruders.search(boxes, cells, belt, self.travel, frame.t)
        self.debris, self.dragged_px = self._intruders.debris, self._intruders.doubt_px
        self.slips += any(track.slipping and not track.misses for track in self.tracker.tracks)
        self._weigh(cells, mask, moved_px)
        if self.on_stages:
            self.on_stages(frame, self._stages(cells, mask))
        return parts

    def _weigh(self, cells: Picture, mask: Picture, moved_px: float) -> None:
        """Doubts a learnt belt that fits little of the view, and a travel that explains little change."""
        views, gain = abs(moved_px) / (self.view[1] - self.view[0]), self.segmenter.belt.gain
        green = cv2.convertScaleAbs(cells[::2, ::2, len(gain) // 2], alpha=1 / max(gain[len(gain) // 2], 0.1))
        before, self._looked_at = self._looked_at, green
        if before is not None and not self.travel.lost:
            shift = np.subtract(self.heading.to_frame(moved_px, 0), self.heading.to_frame(0, 0))
            changed, unexplained = unexplained_change(before, green, shift / (2 * self.grid.cell_px))
            least = self.grid.min_area_px / self.grid.cell_px**2
            self.doubt.lean(TRAVEL_MISREAD, (unexplained - STRAYING_SHARE * changed) / (changed + least))
        bare = (cv2.countNonZero(self.segmenter.belt.usable) - cv2.countNonZero(mask)) / self._watched_cells
        self.doubt.add(NO_BELT, views * (LEAST_BARE_SHARE - bare) * 10)
        self.doubt.fade(views)

    def _stages(self, cells: Picture, mask: Picture) -> dict[str, Picture]:
        model, bits = self.segmenter.belt, self.segmenter.compare(cells)
        difference = np.zeros((*bits.shape, 3), np.uint8)
        for bit, colour in ((ANY, 90), (TINTED, (20, 110, 150)), (STRONG, 255), (VIVID, (40, 190, 255))):
            difference[bits & bit > 0] = colour
        return {
            "1 learnt belt": np.clip(model.picture * model.gain, 0, 255).astype(np.uint8),
            "2 difference (amber: in colour)": difference,
            "3 opened and closed": mask,
        }

    def _set_aside(self, cells: Picture, still: Picture | None) -> None:
        before, vertical = self.segmenter.belt.usable, self.heading.vertical
        self.segmenter.set_aside(cells, still)
        usable = self.segmenter.belt.usable
        if usable is not before or not self.travel.px:
            self.travel.odometer.keep_to(usable)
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
