"""Holds the first frames until they show the belt moving, and which way."""

from dataclasses import dataclass

import numpy as np

from edge.cameras.camera import Frame
from edge.vision.bearing import velocity_px_s
from edge.vision.geometry import Box, Geometry
from edge.vision.heading import MOST_SLOPE, Heading
from edge.vision.odometer import Odometer
from models.base.pictures import Picture

HELD_FRAMES = 16
ENOUGH_TRAVEL = 1 / 30
"""Of the view: enough to tell what rides on the belt from what stands beside it."""
LEAST_DRIFT_PX = 0.5
"""Across the lanes, in a frame. Less cannot be measured well, and does them no harm."""
FAR_ENOUGH = 1 / 3
"""A fast belt is learnt sooner, before its first parts are past their gates."""


@dataclass(frozen=True, slots=True)
class Motion:
    vertical: bool
    travel_px: float
    """Towards higher x or y, over the held frames."""
    speed_px_s: float
    """When it was first measured."""
    certainty: float
    measured_frames: int
    slope: float
    """Pixels across for each pixel along, under a camera that is askew."""

    def confirms(self, other: Motion) -> bool:
        """It is much the same motion, and at least as certain."""
        same = self.vertical == other.vertical and abs(self.travel_px / other.travel_px - 1) < 0.1
        return same and self.certainty >= other.certainty


class Start:
    def __init__(self, roi: Box, geometry: Geometry, picture: Picture) -> None:
        self.frames: list[Frame] = []
        self._roi, self._direction = roi, geometry.direction
        self._axes = [geometry.direction in ("up", "down")] if geometry.direction else [False, True]
        # A datum line that lies outside the frame one way says that the belt runs the other.
        possible = [
            vertical for vertical in self._axes if (geometry.datum_px or 0) <= picture.shape[not vertical]
        ]
        self._axes = possible or self._axes

    @property
    def due(self) -> bool:
        """The held frames are to be judged."""
        return len(self.frames) in (HELD_FRAMES // 2, HELD_FRAMES)

    def judge(self) -> Motion | None:
        """The belt's motion, once the held frames show enough of it."""
        motion = self.motion()
        share = abs(motion.travel_px) / self._roi[2 + motion.vertical] if motion else 0
        full = len(self.frames) == HELD_FRAMES
        least_frames = 2 if full and share > FAR_ENOUGH else 5  # a lone fast part shows in few
        enough = ENOUGH_TRAVEL if full else FAR_ENOUGH
        if motion and motion.measured_frames >= least_frames and share > enough:
            return motion
        if full:
            # A creeping belt needs the same number of frames over a longer time.
            creeping = motion is not None and motion.measured_frames >= 5
            self.frames = (
                self.frames[:-1:2] + self.frames[-1:] if creeping else self.frames[HELD_FRAMES // 2 :]
            )
        return None

    def motion(self) -> Motion | None:
        if len(self.frames) < 3:
            return None
        motions = (self._motion_along(vertical) for vertical in self._axes)
        motion = max(filter(None, motions), key=lambda motion: motion.certainty, default=None)
        if (borne := self._by_bearing()) and not (motion and motion.confirms(borne)):
            motion = borne
        sign = 1 if self._direction in ("right", "down") else -1
        if motion and self._direction and sign * motion.travel_px < 0:
            # Like parts at an even pitch also fit a step backwards, as a wheel does in a film.
            frame_px_s = abs(motion.speed_px_s / motion.travel_px) * motion.measured_frames
            for share in (1 / 32, 1 / 16, 1 / 8, 1 / 4):
                guess_px_s = sign * share * self._roi[2 + motion.vertical] * frame_px_s
                other = self._motion_along(motion.vertical, guess_px_s)
                if other and sign * other.travel_px > 0 and other.certainty > 0.8 * motion.certainty:
                    return other
        return motion

    def _by_bearing(self) -> Motion | None:
        velocity = velocity_px_s(self.frames, self._roi) or 0j
        period_s = (self.frames[-1].t - self.frames[0].t) / (len(self.frames) - 1)
        for vertical in self._axes:
            along, across = (velocity.imag, velocity.real) if vertical else (velocity.real, velocity.imag)
            if abs(across) < MOST_SLOPE * abs(along):
                slope = across / along if abs(across) * period_s > LEAST_DRIFT_PX else 0.0
                return self._motion_along(vertical, along, slope)
        return None

    def _motion_along(self, vertical: bool, speed_px_s: float = 0.0, slope: float = 0.0) -> Motion | None:
        odometer = Odometer(self.frames, self._roi, Heading(vertical, 1, 0, slope), speed_px_s)
        odometer.measure(self.frames[0])
        steps = []
        for before, frame in zip(self.frames, self.frames[1:], strict=False):
            travel_px = odometer.travel_px
            odometer.measure(frame)
            if not odometer.coasting and frame.t > before.t:
                steps.append((odometer.travel_px - travel_px, frame.t - before.t, odometer.certainty))
        if not steps:
            return None
        moved_px, took_s, certainties = np.array(steps).T
        # Vibration and chance matches go to and fro; a belt goes one way.
        one_way = abs(moved_px.sum()) / (np.abs(moved_px).sum() + 1e-6)
        if one_way < 0.8 or abs(moved_px.sum()) < 2:
            return None
        certainty = one_way * float(certainties @ np.minimum(np.abs(moved_px), 1))
        speed_px_s = float(np.median((moved_px / took_s)[:3]))
        return Motion(vertical, float(moved_px.sum()), speed_px_s, certainty, len(steps), slope)
