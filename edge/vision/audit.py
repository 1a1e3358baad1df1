"""Checks the belt's measured travel by another method, when parts do not ride with it.

A repeating pattern under a tilted camera can fool the odometer. No part would then be believed, and all
would pass unseen.
"""

import statistics

from edge.cameras.camera import Frame
from edge.faults import Fault
from edge.vision.bearing import FRAMES, velocity_px_s
from edge.vision.geometry import Box
from edge.vision.heading import Heading

TRAVEL_MISREAD = Fault(
    "travel_misread",
    "The belt's pattern misleads the measure of its travel, so parts cannot be followed.",
    "Raise the frame rate, square the camera to the belt, or run: beltsort calibrate scale --board",
)
SUSPICIOUS_STRAYS = 4
EVERY_S = 0.5
DISAGREEMENT = 0.4
"""Of the belt's speed."""


class TravelAudit:
    def __init__(self, roi: Box, heading: Heading) -> None:
        self._roi, self._heading = roi, heading
        self._frames: list[Frame] = []
        self._speeds_px_s: list[float] = []
        self._audited_t = -float("inf")
        self._strays = self._failures = 0

    @property
    def fault(self) -> Fault | None:
        return TRAVEL_MISREAD if self._failures > 1 else None

    def see(self, frame: Frame, speed_px_s: float, strays: int) -> None:
        """`strays` counts the things since the last part that showed whole, but did not ride."""
        self._strays = min(self._strays, strays)
        suspicious = self._failures or strays >= self._strays + SUSPICIOUS_STRAYS
        if not (self._frames or (suspicious and frame.t > self._audited_t + EVERY_S)):
            return
        self._frames.append(frame)
        self._speeds_px_s.append(speed_px_s)
        if len(self._frames) == FRAMES:
            self._failures = self._failures + 1 if self._disagrees() else 0
            self._frames, self._speeds_px_s = [], []
            self._audited_t, self._strays = frame.t, strays

    def _disagrees(self) -> bool:
        true = velocity_px_s(self._frames, self._roi)
        ahead, origin = (self._heading.to_frame(px, 0) for px in (statistics.median(self._speeds_px_s), 0))
        return true is not None and abs(complex(*ahead) - complex(*origin) - true) > DISAGREEMENT * abs(true)
