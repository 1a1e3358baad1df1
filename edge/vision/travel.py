"""The belt's travel: from its encoder, else its texture, else its parts, else its speed."""

import math
from collections.abc import Sequence

from edge.cameras.camera import Frame
from edge.vision.crossings import Crossings
from edge.vision.geometry import Box
from edge.vision.heading import Heading
from edge.vision.health import EncoderCheck
from edge.vision.odometer import Odometer
from edge.vision.speedometer import Speedometer

GAP_PERIODS = 4
AGREEMENT = 0.12
"""The share of the parts' way by which the odometer may differ from it, and still be believed."""


class Travel:
    """In pixels of the belt, from 0 at the first frame, rising downstream."""

    def __init__(
        self, frames: Sequence[Frame], roi: Box, heading: Heading, speed_px_s: float, mm_per_px: float | None
    ) -> None:
        """The frames only show what stands still; each must still be given to `see`."""
        self.px, self.speed_px_s = 0.0, speed_px_s
        self.furthest_px = 0.0
        self.coasting = False
        self.lost = False
        """Frames were missing before the latest, and nothing shows how far the belt went meanwhile."""
        self.period_s = (frames[-1].t - frames[0].t) / max(len(frames) - 1, 1) or 1 / 30
        self.crossings = Crossings(frames[0].t, speed_px_s, 4 * max(roi[2:]))
        self.encoder_start_mm = frames[0].encoder_mm
        self.encoder_check = EncoderCheck(roi[2 + heading.vertical] / 3)
        self.odometer = Odometer(frames, roi, heading, speed_px_s)
        self._mm_per_px, self._t = mm_per_px, frames[0].t
        self._speedometer = Speedometer(speed_px_s)
        self._memory_px = roi[2 + heading.vertical] / 3
        self._looked_px = self._odometer_looked_px = self._misread_px = self._carried_px = 0.0
        self._carried = False

    @property
    def by_parts(self) -> bool:
        """The odometer disagrees with the parts, as where they slide, or tower over the belt."""
        return abs(self._misread_px) > AGREEMENT * self._carried_px + 2

    def see(self, frame: Frame, *, grainy: bool, empty: bool, carried_px: float | None = None) -> None:
        """`carried_px` is how far the parts went since it was last given; NaN if none showed that."""
        elapsed_s, self._t, odometer = frame.t - self._t, frame.t, self.odometer
        before_px = odometer.travel_px
        odometer.measure(frame, grainy=grainy, empty=empty)
        seen_px = self.px + odometer.travel_px - before_px
        speed_px_s: float | None = odometer.speedometer.speed_px_s
        self.coasting = odometer.coasting
        if carried_px is not None:
            self._compare(carried_px)
        if self.by_parts:
            seen_px, speed_px_s, self.coasting = (
                self.px + self.speed_px_s * elapsed_s,
                None,
                not self._carried,
            )
            if carried_px is not None and self._carried:
                seen_px = self._looked_px + carried_px
        if frame.encoder_mm is not None and self._mm_per_px:
            if self.encoder_start_mm is None:
                self.encoder_start_mm = frame.encoder_mm - seen_px * self._mm_per_px
            counted_px = (frame.encoder_mm - self.encoder_start_mm) / self._mm_per_px
            if not self.coasting and elapsed_s < GAP_PERIODS * self.period_s:
                self.encoder_check.compare(seen_px - self.px, counted_px - self.px)
            seen_px, speed_px_s, self.coasting = counted_px, None, False
        if speed_px_s is None:
            self._speedometer.read(frame.t, seen_px)
            speed_px_s = self._speedometer.speed_px_s
        self.px, self.speed_px_s, self.furthest_px = seen_px, speed_px_s, max(self.furthest_px, seen_px)
        if carried_px is not None:
            self._looked_px = self.px
        self.lost = elapsed_s > GAP_PERIODS * self.period_s and self.coasting
        if elapsed_s > 0:
            self.period_s += 0.1 * (min(elapsed_s, 2 * self.period_s) - self.period_s)
        self.crossings.add(frame.t, self.px)

    def _compare(self, carried_px: float) -> None:
        read_px, self._odometer_looked_px = (
            self.odometer.travel_px - self._odometer_looked_px,
            self.odometer.travel_px,
        )
        self._carried = not math.isnan(carried_px)
        if self._carried:
            kept = math.exp(-abs(carried_px) / self._memory_px)
            self._misread_px = kept * self._misread_px + read_px - carried_px
            self._carried_px = kept * self._carried_px + abs(carried_px)
