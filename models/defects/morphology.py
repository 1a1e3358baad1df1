"""`morphology`: breaks and burrs are what opening and closing with a small non-flat element take away."""

from dataclasses import dataclass
from functools import cache, reduce

import cv2
import numpy as np

from models.base.pictures import Picture, as_grey
from models.defects.baseline import Filter, Response, without_belt
from models.defects.fixture import Aligned
from models.defects.settings import Element

GREY_LEVELS_PER_PX = 4
"""An element is as tall as its radius, at this rate."""
LIMIT = 0.35
"""As a share of the picture's contrast."""
LEAST_CONTRAST = 100


def element_heights(shape: Element, width_px: int) -> np.ndarray:
    """In grey levels; NaN outside the disc. An even width is made odd."""
    half = width_px // 2
    out = np.hypot(*np.mgrid[-half : half + 1, -half : half + 1]) / (half + 0.5)
    profiles = {
        "hemisphere": np.sqrt(np.maximum(1 - out**2, 0)),
        "cone": 1 - out,
        "cylinder": np.ones_like(out),
        "paraboloid": 1 - out**2,
    }
    return np.where(out <= 1, np.round(profiles[shape] * (half + 0.5) * GREY_LEVELS_PER_PX), np.nan)


@cache
def _terraces(shape: Element, width_px: int) -> list[tuple[int, Picture]]:
    """OpenCV has only flat elements, so a non-flat one is applied one height at a time."""
    heights = element_heights(shape, width_px)
    return [(int(h), (heights == h).astype(np.uint8)) for h in np.unique(heights[~np.isnan(heights)])]


def opening(grey: np.ndarray, shape: Element, width_px: int) -> np.ndarray:
    """Of an int16 picture. The closing is the negative of the opening of the negative."""
    terraces, edge = _terraces(shape, width_px), cv2.BORDER_REFLECT
    eroded = reduce(cv2.min, (cv2.erode(grey, flat, borderType=edge) - h for h, flat in terraces))
    return reduce(cv2.max, (cv2.dilate(eroded, flat, borderType=edge) + h for h, flat in terraces))


@dataclass(eq=False)
class Morphology(Filter):
    LEAST_BASELINE = 0.2

    element: Element
    element_px: int
    bright_part: bool = True

    def respond(self, aligned: Aligned) -> Response:
        grey = as_grey(without_belt(aligned.view, self.bright_part)).astype(np.int16)
        contrast = max(float(np.ptp(np.percentile(grey[::3, ::3], [1, 99]))), LEAST_CONTRAST)
        bright, dark = (
            cv2.GaussianBlur(side - opening(side, self.element, self.element_px), (3, 3), 0)
            for side in (grey, -grey)
        )
        heat = np.where(bright > dark, bright, -dark) * np.float32(1 / (LIMIT * contrast))
        return Response(heat, aligned.to_view)
