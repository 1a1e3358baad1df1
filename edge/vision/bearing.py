"""Which way a fast belt goes, and how fast, from whole pictures.

The odometer's lanes must lie along the belt to within a pixel a frame. Else links or a weave can fit at
a wrong shift better than the belt's grain does at the right one. Phase correlation needs no lanes, and
gives a repeating pattern no more say than any other detail.
"""

import itertools
import statistics
from collections.abc import Sequence

import cv2
import numpy as np

from edge.cameras.camera import Frame
from edge.vision.geometry import Box
from models.base.pictures import Picture, as_grey

FRAMES = 7
SIDE_PX = 400
STILL_LEVELS = 8
LEAST_SHIFT_PX = 4
"""In the shrunk picture. A slower belt's slope cannot be told, and does no harm."""
PLAIN_PEAK = 1.5
"""Times the next highest."""


def velocity_px_s(frames: Sequence[Frame], roi: Box) -> complex | None:
    """Along x and y, over the last frames; None unless they show it plainly."""
    frames, (x, y, width, height) = frames[-FRAMES:], roi
    zoom = min(SIDE_PX / max(width, height), 1)
    size = tuple(cv2.getOptimalDFTSize(max(round(side * zoom), 16)) for side in (width, height))

    def shrunk(frame: Frame) -> Picture:
        grey = as_grey(frame.image[y : y + height, x : x + width])
        return cv2.resize(grey, size, interpolation=cv2.INTER_AREA)

    first, last = shrunk(frames[0]), shrunk(frames[-1])
    if cv2.norm(first, last, cv2.NORM_INF) < STILL_LEVELS:
        return None  # a belt may stand for hours
    small = [first, *map(shrunk, frames[1:-1]), last]
    window = cv2.createHanningWindow(size, cv2.CV_32F) ** 0.5
    # What stands still is in no difference of two frames.
    changes = (cv2.subtract(after, before, dtype=cv2.CV_32F) for before, after in itertools.pairwise(small))
    spectra = [np.fft.rfft2(change * window) for change in changes]
    phases = [spectrum / (np.abs(spectrum) + 1e-3) for spectrum in spectra]
    crossed = sum(after * before.conj() for before, after in itertools.pairwise(phases))
    fit = cv2.GaussianBlur(np.fft.fftshift(np.fft.irfft2(crossed, window.shape)), (5, 5), 0.8)
    _, peak, _, at = cv2.minMaxLoc(fit)
    near = np.maximum(cv2.getRectSubPix(fit, (5, 5), at) - peak / 4, 0)
    if peak <= PLAIN_PEAK * cv2.circle(fit, at, 5, 0, cv2.FILLED).max():
        return None
    offsets = np.arange(-2, 3) / near.sum()
    shift = complex(
        at[0] + near.sum(0) @ offsets - size[0] // 2, at[1] + near.sum(1) @ offsets - size[1] // 2
    )
    period_s = statistics.median(after.t - before.t for before, after in itertools.pairwise(frames))
    if abs(shift) < LEAST_SHIFT_PX or period_s <= 0:
        return None
    return complex(shift.real * width / size[0], shift.imag * height / size[1]) / period_s
