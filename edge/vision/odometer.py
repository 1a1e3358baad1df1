"""Measures the belt's travel from its texture and its parts."""

from collections.abc import Sequence

import cv2
import numpy as np

from edge.cameras.camera import Frame
from edge.vision.geometry import Box
from edge.vision.heading import Heading
from edge.vision.lanes import (
    Edges,
    LaneMatch,
    Lanes,
    find_shift,
    follow_still_edges,
    grain_likeness,
    moving_edges,
)
from edge.vision.speedometer import Speedometer
from models.base.pictures import Picture

NEAR_SAMPLES = 8
DOUBT_S = 0.4
MOVING_GRAIN = 0.15
"""A belt's grain is at least so alike from one frame to the next. A sensor's noise is not."""
KEY_SHARE = 1 / 8
"""Frames are compared with one key frame until the belt has moved this share of the view, so that the error
of each comparison is paid once for a long stretch."""


class Odometer:
    """Travel along a heading, from 0 at the first frame."""

    def __init__(self, frames: Sequence[Frame], roi: Box, heading: Heading, speed_px_s: float = 0.0) -> None:
        """The frames only show which edges stand still; each must still be given to `measure`."""
        self.travel_px = 0.0
        self.coasting = False
        self._matched: tuple[Edges, Edges, LaneMatch] | None = None
        self.speedometer = Speedometer(speed_px_s)
        self._roi, self._heading = roi, heading
        self._lanes = Lanes(roi, heading)
        self._still = np.min([np.abs(self._lanes.edges(frame.image)) for frame in frames], axis=0)
        self._barred = np.zeros_like(self._still)
        self._t: float | None = None
        self._key = self._last = Edges(self._still, np.zeros_like(self._still))
        self._key_travel_px = 0.0
        self._key_agreement = 0.0
        self._top_speed_px_s = self._doubted_s = self._owed_px = 0.0
        self._grain_likeness = MOVING_GRAIN

    @property
    def certainty(self) -> float:
        """Of the last measurement. A diagonal weave also fits the wrong axis, but its grain does not."""
        if self._matched is None:
            return 0.0
        edges, key, match = self._matched
        return match.agreement * (0.1 + max(grain_likeness(edges.raw, key.raw, match.shift), 0.0))

    def keep_to(self, usable: Picture) -> None:
        """Leaves out what is 0 in this mask of the ROI."""
        whole = (
            cv2.resize(self._lanes.along(usable), self._still.shape[::-1], interpolation=cv2.INTER_AREA)
            == 255
        )
        self._barred = np.where(whole, 0, 255).astype(np.float32)

    def measure(self, frame: Frame, *, grainy: bool = True, empty: bool = False) -> None:
        """The belt may look `grainy` or smooth, and the view may be `empty` of parts."""
        edges, elapsed_s = self._edges_of(frame), 0 if self._t is None else frame.t - self._t
        step_px = self._lanes.step_px
        before_px, due_px = self.travel_px, self.speedometer.speed_px_s * elapsed_s
        expected_px = before_px + due_px + self._owed_px
        match, bare = self._find(edges, expected_px, step_px), self._grain_likeness < MOVING_GRAIN
        renew_key = match is None or abs(match.shift) > KEY_SHARE * edges.raw.shape[1]
        if match and (renew_key or not self._matched):
            likeness = min(grain_likeness(edges.raw, self._key.raw, match.shift), 2 * MOVING_GRAIN)
            self._grain_likeness += 0.3 * (likeness - self._grain_likeness)
        if bare and empty:
            match = None  # noise, or the very tip of a part
        if match and (bare or not grainy) and self._t is not None:
            moved_px = self._key_travel_px + match.shift * step_px - self.travel_px
            # All that rode with the belt a frame ago has jerked as one: that is the belt.
            as_one = self._matched is not None and min(self._matched[2].agreement, match.agreement) > 0.6
            match = match if self._is_belt(moved_px, elapsed_s, empty, as_one) else None
        if match is None and self._matched and bare:
            expected_px = self.speedometer.likeliest_travel_px(frame.t)
        self.coasting = match is None and self._t is not None
        self._key_agreement = max(self._key_agreement, match.agreement if match else 0.0)
        self._matched = (edges, self._key, match) if match else None
        self.travel_px = self._key_travel_px + match.shift * step_px if match else expected_px
        # A video may show a frame twice. The belt then makes up for it in the next.
        stalled = abs(self.travel_px - before_px) < 0.2 and abs(due_px / step_px) > NEAR_SAMPLES / 2
        self._owed_px = due_px if stalled and not self._owed_px else 0.0
        if match is None:
            self.speedometer.coast(bare=bare)
        self.speedometer.read(frame.t, self.travel_px)
        self._t, self._last = frame.t, edges
        if match is None or renew_key:
            follow_still_edges(self._still, edges.raw)
            if not self._heading.tilted and abs(self._heading.slope - self._lanes.slope) > 0.004:
                self._lanes = Lanes(self._roi, self._heading)
                self._last = self._edges_of(frame)
            self._rekey(self._last)

    def _find(self, edges: Edges, expected_px: float, step_px: float) -> LaneMatch | None:
        """Near the expected shift from the key frame; failing that, anywhere from the last frame."""
        match, anywhere = None, edges.raw.shape[1] // 2
        if self._last is not self._key:
            match = find_shift(edges, self._key, (expected_px - self._key_travel_px) / step_px, NEAR_SAMPLES)
        if match is None or match.agreement < 0.8 * self._key_agreement:
            self._rekey(self._last)
            match = find_shift(edges, self._key, (expected_px - self.travel_px) / step_px, anywhere)
        if match is None and abs((expected_px - self.travel_px) / step_px) > anywhere:
            match = find_shift(edges, self._key, 0, anywhere)  # it may have stood during a gap
        return match

    def _is_belt(self, moved_px: float, elapsed_s: float, empty: bool, as_one: bool) -> bool:
        """A smooth belt cannot outvote a flaw that stands still in the picture, or a thrown part."""
        expected_px = self.speedometer.speed_px_s * elapsed_s
        if empty and abs(moved_px) < abs(expected_px) / 2:
            return False
        self._top_speed_px_s = max(self._top_speed_px_s, abs(self.speedometer.speed_px_s))
        jerk = not as_one and abs(moved_px - expected_px) > 1.3 * self._top_speed_px_s * elapsed_s + 3
        self._doubted_s = self._doubted_s + elapsed_s if jerk else 0.0
        return not jerk or self._doubted_s > DOUBT_S

    def _edges_of(self, frame: Frame) -> Edges:
        raw = self._lanes.edges(frame.image)
        return Edges(raw, moving_edges(raw, self._still, self._barred))

    def _rekey(self, edges: Edges) -> None:
        self._key, self._key_travel_px, self._key_agreement = edges, self.travel_px, 0.0
