"""From a view to the numbers that classifiers see."""

import math
from dataclasses import dataclass

import cv2
import numpy as np
from numba import njit

from models.base.pictures import Picture, as_grey
from models.features.gabor import gabor
from models.features.histograms import hog, lbp
from models.features.pose import find_pose, straighten
from models.features.shape import rings, silhouette
from models.parts import View
from models.settings import FeatureSettings

LARGEST_PX = 320
"""A larger view is shrunk first, so that a part costs the same on any camera."""
FAINT_GRADIENT = 8.0
"""HOG does not blow up gradients below this, which are noise."""


@dataclass(frozen=True, slots=True, eq=False)
class Description:
    blocks: dict[str, np.ndarray]
    """The classifier's features, by kind. They do not depend on size or colour."""
    outline: np.ndarray
    gauges: tuple[float, float, float, float, float]
    """Logarithms of: length and width in pixels; brightness; red and blue over green, NaN if grey."""


def describe(view: View, settings: FeatureSettings) -> Description:
    image, mask = view.image, view.mask
    shrink = 1
    while max(mask.shape) > LARGEST_PX and min(mask.shape) >= 32:
        image = cv2.resize(image, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
        mask = cv2.compare(
            cv2.resize(mask, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA), 127, cv2.CMP_GT
        )
        shrink *= 2
    pose, size = find_pose(mask), (settings.side_px, settings.side_px)
    cover = straighten(mask, pose, size)
    blue, green, red, _ = cv2.mean(image, mask)
    brightness = blue if image.ndim == 2 else 0.114 * blue + 0.587 * green + 0.299 * red
    if settings.straighten:
        face = _on_black(straighten(as_grey(image), pose, size), cover, brightness)
    else:
        face = cv2.resize(
            as_grey(image), size, interpolation=cv2.INTER_AREA if len(image) > size[0] else cv2.INTER_CUBIC
        )
    outline, blocks = silhouette(pose, cover), {}
    if "hog" in settings.use:
        blocks["hog"] = hog(
            face,
            settings.hog_cell_px,
            settings.hog_bins,
            interpolate=settings.hog_interpolate,
            floor=FAINT_GRADIENT,
        )
    if "lbp" in settings.use:
        blocks["lbp"] = lbp(face, settings.lbp_cell_px, settings.lbp_mapping)
    if "gabor" in settings.use:
        blocks["gabor"] = gabor(face)
    if settings.square_root:
        blocks = {kind: np.sqrt(block) for kind, block in blocks.items()}
    if "shape" in settings.use:
        blocks |= {"outline": outline, "rings": rings(face, cover)}
    coloured = image.ndim == 3 and not blue == green == red
    hues = [math.log((channel + 8) / (green + 8)) if coloured else math.nan for channel in (red, blue)]
    length, width = math.log(pose.length_px * shrink), math.log(pose.width_px * shrink)
    return Description(blocks, outline, (length, width, math.log(brightness + 8), hues[0], hues[1]))


@njit(cache=True, nogil=True, fastmath=True)
def _on_black(grey: Picture, cover: Picture, brightness: float) -> Picture:
    """The part at one brightness, whatever the belt and the lamp. A pedestal keeps its dark edges."""
    face, gain = np.zeros(grey.shape, np.uint8), np.float32(80 / (brightness + 8))
    for y in range(grey.shape[0]):
        for x in range(grey.shape[1]):
            lit = min(np.float32(40) + gain * np.float32(grey[y, x]), np.float32(255))
            face[y, x] = np.uint8(lit * np.float32(cover[y, x]) * np.float32(1 / 255))
    return face
