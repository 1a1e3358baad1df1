"""Notices that the scale has changed: parts that look like taught kinds are all off in size alike."""

from collections import Counter, deque

import numpy as np

from edge.faults import Fault
from models.parts import Recognition

PARTS = 12
LEAST_OFF, MOST_OFF, ALIKE = 0.025, 0.3, 0.015
"""As logarithms of a part's size over its kind's."""


class ScaleWatch:
    def __init__(self) -> None:
        self.fault: Fault | None = None
        self._recent: deque[tuple[str | None, float]] = deque(maxlen=PARTS)

    def note(self, answer: Recognition) -> None:
        if answer.oversize is None or abs(answer.oversize) > MOST_OFF:
            return
        self._recent.append((answer.best_guess, answer.oversize))
        sizes = np.array([size for _, size in self._recent])
        alike = (np.abs(sizes - sizes[:, None]) < ALIKE) & (np.abs(sizes) > LEAST_OFF)
        off = alike[alike.sum(axis=1).argmax()]
        # Among parts of the right size, one kind that is off is only another size of it.
        kinds = Counter(label for (label, _), is_off in zip(self._recent, off, strict=True) if is_off)
        several = sum(count >= 3 for count in kinds.values()) > 1 and off.sum() >= 2 * PARTS / 3
        if off.sum() < PARTS and not several:
            self.fault = None
        elif not self.fault:
            self.fault = Fault(
                "scale_changed",
                f"Parts that look like taught kinds measure {np.expm1(np.median(sizes[off])):+.0%} off.",
                "If the camera or lens has moved, run: beltsort calibrate scale --moved. "
                "Otherwise these are parts of another size.",
            )
