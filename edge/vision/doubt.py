"""Whether the records explain what crosses the datum line."""

from collections import defaultdict

import cv2
import numpy as np

from edge.faults import Fault
from models.base.pictures import Picture

_POINT_OUT = "Box a few parts: beltsort calibrate parts CLIP --frame N --part X,Y,W,H"
UNSTEADY = Fault(
    "parts_unsteady",
    "Outlines come and go as they cross the datum line, so parts may be missed or counted twice.",
    f"{_POINT_OUT}. If that is done, put the datum line where parts lie apart and are well lit.",
)
CLUMPED = Fault(
    "parts_clumped",
    "Outlines at the datum line are far larger or smaller than a part: parts merge, or fall into pieces.",
    f"{_POINT_OUT}. If that is done, spread the parts out, or look at them more from above.",
)
CROWDED = Fault(
    "parts_crowded",
    "Many parts touch, and no one has shown what a single one looks like.",
    _POINT_OUT,
)
UNEXPLAINED = Fault(
    "motion_unexplained",
    "Things cross the datum line that no record explains.",
    f"{_POINT_OUT}. If that is done, set camera.roi to the belt alone.",
)
TRAVEL_MISREAD = Fault(
    "travel_misread",
    "Things do not move as the belt was measured to, so they cannot be followed: its pattern misleads the "
    "measure, the camera is tilted, or the parts roll.",
    f"{_POINT_OUT}. Or raise the frame rate, and square the camera to the belt.",
)
CUT_OFF = Fault(
    "parts_cut_off",
    "Most outlines reach the edge of the view or join the machine, so they may not be single parts.",
    f"Set camera.roi to the whole width of the belt. {_POINT_OUT}",
)
NO_BELT = Fault(
    "belt_unclear",
    "Much of the view differs from what was learnt as its belt: it is packed with parts, or is not all belt.",
    _POINT_OUT,
)

CLEAR_CHANGE = 24
"""In grey levels."""
BEARABLE = 0.04
"""The share of the count that may be in question."""
MEMORY_PARTS = 40
RECOVERY_PARTS = 8
"""The shorter memory of a stopped line."""
RUNNING_SLACK = 3.0
"""A running line is not stopped for fewer parts than this: each doubtful one is rejected by itself."""


class Doubt:
    """Sums, for each cause, by how many parts the count may be off."""

    def __init__(self) -> None:
        self.counted = 0
        self.ever: dict[Fault, float] = defaultdict(float)
        self.fault: Fault | None = None
        """For a running line, by its latest parts."""
        self._lately: dict[Fault, float] = defaultdict(float)

    @property
    def verdict(self) -> Fault | None:
        """On the whole count."""
        return _worst(self.ever, 0.3 + BEARABLE * self.counted)

    @property
    def _running_limit(self) -> float:
        return RUNNING_SLACK + 2 * BEARABLE * min(self.counted, MEMORY_PARTS)

    def add(self, cause: Fault, parts: float) -> None:
        if parts > 0:
            self.lean(cause, parts)

    def lean(self, cause: Fault, parts: float) -> None:
        """Evidence for a cause, or against it if negative."""
        self.ever[cause] += parts
        # Bounded, so that neither a good hour hides new trouble nor old trouble outlasts its cause.
        self._lately[cause] = min(max(self._lately[cause] + parts, -1), 1.3 * self._running_limit)
        self.fade(0)

    def count(self) -> None:
        self.counted += 1
        self.fade(1)

    def fade(self, parts: float) -> None:
        """So many parts have passed, or as much belt as they would need."""
        for cause in self._lately:
            self._lately[cause] *= (1 - 1 / (RECOVERY_PARTS if self.fault else MEMORY_PARTS)) ** parts
        limit = self._running_limit
        worst = _worst(self._lately, limit / 2 if self.fault else limit)
        self.fault = worst and (self.fault or worst)


def unexplained_change(before: Picture, after: Picture, shift: np.ndarray) -> tuple[int, int]:
    """How many pixels clearly changed, and how many of those do not show what the shift brought there."""
    (height, width), (right, down) = after.shape, np.rint(shift).astype(int).tolist()
    if abs(right) >= width or abs(down) >= height:
        return 0, 0
    there = np.s_[max(down, 0) : height + min(down, 0), max(right, 0) : width + min(right, 0)]
    source = np.s_[max(-down, 0) : height + min(-down, 0), max(-right, 0) : width + min(-right, 0)]
    least, most = cv2.erode(before, None), cv2.dilate(before, None)
    still, carried = (
        cv2.max(cv2.subtract(after[there], most[place]), cv2.subtract(least[place], after[there]))
        for place in (there, source)
    )
    changed = cv2.compare(still, CLEAR_CHANGE, cv2.CMP_GT)
    return cv2.countNonZero(changed), cv2.countNonZero(changed & cv2.compare(carried, still // 2, cv2.CMP_GT))


def _worst(parts: dict[Fault, float], limit: float) -> Fault | None:
    return max(parts, key=parts.__getitem__) if sum(max(each, 0) for each in parts.values()) > limit else None
