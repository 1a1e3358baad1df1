"""From a view to the numbers that classifiers see."""

import math
from dataclasses import dataclass

import cv2
import numpy as np
from numba import njit

from models.base.pictures import Picture, as_grey
from models.features.colour import DARK, colour_blocks
from models.features.network import NetworkFeatures
from models.features.shape import RIPPLES, relief, rings, silhouette, thread
from models.features.texture import gabor, gabor_mirror, hog, hog_mirror, lbp, lbp_mirror
from models.geometry import Pose, find_pose, measure_posed, relative_scale, shrunk, straighten
from models.parts import View
from models.settings import FeatureSettings

FAINT_GRADIENT = 8.0
"""HOG does not blow up gradients below this, which are noise."""
TIP_PX = 32
TIP_THICKNESSES = 2.1
FAMILIES = {
    "form": {
        "hog": 1.0,
        "lbp": 0.81,
        "gabor": 1.0,
        "outline": 0.09,
        "rings": 0.49,
        "tip": 0.81,
        "thread": 0.36,
    },
    "network": {f"network {stage}": 1.0 for stage in (1, 2, 4, 6)},
    "grain": {"grain": 1.0},
    "colour": {"hue": 1.0, "palette": 0.7, "mottle": 0.7},
    "shade": {"shade": 1.0},
    "size": {"size": 1.0},
}
"""The blocks of each family of features, and their shares of its variance."""


@dataclass(frozen=True, slots=True, eq=False)
class Description:
    blocks: dict[str, np.ndarray]
    """The classifier's features, by kind."""
    outline: np.ndarray
    relief: np.ndarray
    """With the spread of its hues. Another part that lies on it shows here."""
    radii: np.ndarray
    """The outline's radius all round. It alone shows which hand the part is."""
    aspects: np.ndarray
    """The first block, the outline's ripples and the thread, end to end."""
    readings: tuple[float, ...]
    """Logarithms of length and width, brightness, and red and blue over green. NaN if not known."""
    box: tuple[float, ...]
    """Logarithms of the sides of the straightened part's box."""
    zoom: float
    """From the view's pixels to those in which sizes are given."""
    grey: bool
    whole: bool
    """It fills its picture, and so has no outline."""
    cut: bool
    """It reaches the edge of its picture."""

    @property
    def features(self) -> np.ndarray:
        return np.concatenate(list(self.blocks.values()))


@dataclass(frozen=True, eq=False)
class Describer:
    settings: FeatureSettings
    mm_per_px: float | None = None
    """Sizes are given in pixels of this scale."""
    colours: bool = False
    """Whether to spend time on the blocks of colour and grain."""
    network: NetworkFeatures | None = None

    def __call__(self, view: View) -> Description:
        settings, side, use = self.settings, self.settings.side_px, self.settings.use
        image, mask, shrink = shrunk(view)
        pose, grey = find_pose(mask), as_grey(image)
        blue, green, red, mottled, tinted = _mean_colour(image.reshape(len(image), -1), mask)
        brightness = DARK + 0.114 * blue + 0.587 * green + 0.299 * red
        if settings.straighten:
            grey = _on_black(grey, mask, brightness)
            face = straighten(grey, pose, (side, side))
        else:
            face = cv2.resize(
                grey, (side, side), interpolation=cv2.INTER_AREA if len(grey) > side else cv2.INTER_CUBIC
            )

        (outline, radii), pitches, blocks = silhouette(pose), thread(grey, pose), {}
        if "hog" in use:
            blocks["hog"] = _hog(face, settings.hog_cell_px, settings)
        if "lbp" in use:
            mirror = lbp_mirror(side // settings.lbp_cell_px, settings.lbp_mapping)
            blocks["lbp"] = _finish(lbp(face, settings.lbp_cell_px, settings.lbp_mapping), mirror, settings)
        if "gabor" in use:
            blocks["gabor"] = _finish(gabor(face), gabor_mirror(), settings)
        if "shape" in use:
            blocks["rings"], blocks["outline"], blocks["thread"] = rings(face), outline, pitches
            if settings.straighten:
                blocks["tip"] = _hog(straighten(grey, _tip_of(pose), (TIP_PX, TIP_PX)), TIP_PX // 4, settings)
        aspects = np.concatenate([next(iter(blocks.values())), outline[-RIPPLES:], pitches])

        zoom, readings, box = relative_scale(view, self.mm_per_px), [math.nan] * 5, [math.nan] * 2
        if "size" in use:
            sides = *measure_posed(pose), math.sqrt(pose.area_px), pose.length_px, pose.width_px
            *sizes, length, width = (math.log(each * shrink * zoom) for each in sides)
            blocks["size"], readings[:2], box = np.array(sizes, np.float32), sizes[:2], [length, width]
        if "colour" in use:
            readings[2] = math.log(brightness)
            if tinted:
                readings[3:] = (
                    math.log((red + DARK) / (green + DARK)),
                    math.log((blue + DARK) / (green + DARK)),
                )
            if self.colours:
                blocks |= colour_blocks(image, mask, pose.area_px)
        if self.network:
            blocks |= self.network.blocks(image, mask, pose)
        left, top, wide, tall = cv2.boundingRect(mask)
        cut = min(left, top, mask.shape[1] - left - wide, mask.shape[0] - top - tall) == 0
        return Description(
            blocks,
            outline,
            np.append(relief(face), np.float32(3 * math.log(mottled / brightness + 0.05))),
            radii,
            aspects,
            tuple(readings),
            tuple(box),
            zoom,
            not tinted,
            pose.area_px == mask.size,
            cut,
        )


def _tip_of(pose: Pose) -> Pose:
    """The light end, at the scale of the part's thickness: stretching a long screw to a square blunts it."""
    length = min(pose.length_px, TIP_THICKNESSES * pose.area_px / pose.length_px)
    shift = (pose.length_px - length) / 2
    x, y = pose.x + shift * math.cos(pose.angle), pose.y + shift * math.sin(pose.angle)
    return Pose(x, y, pose.angle, length, min(length, pose.width_px), pose.area_px, pose.outline)


def _hog(face: Picture, cell_px: int, settings: FeatureSettings) -> np.ndarray:
    bins, interpolate = settings.hog_bins, settings.hog_interpolate
    values = hog(face, cell_px, bins, interpolate=interpolate, floor=FAINT_GRADIENT)
    return _finish(values, hog_mirror(len(face) // cell_px, bins, interpolate), settings)


def _finish(values: np.ndarray, mirror: np.ndarray, settings: FeatureSettings) -> np.ndarray:
    """Adding a part to its mirror image hides which face is up, and which side the lamp is on."""
    if settings.square_root:
        np.sqrt(values, out=values)
    return _fold(values, mirror) if settings.straighten else values


@njit(cache=True, nogil=True)
def _fold(values: np.ndarray, mirror: np.ndarray) -> np.ndarray:
    folded, count = np.zeros(len(values), np.float32), 0
    for place in range(len(values)):
        if mirror[place] >= place:
            folded[count] = values[place] + values[mirror[place]]
            count += 1
    return folded[:count]


@njit(cache=True, nogil=True)
def _mean_colour(pixels: np.ndarray, mask: Picture) -> tuple[float, float, float, float, bool]:
    """The part's blue, green and red, the spread of its hue, and whether the picture has any colour.

    Each row of `pixels` is flat.
    """
    channels = pixels.shape[1] // mask.shape[1]
    count, blues = 0, np.int64(0)
    greens = reds = hues = tinted = blues
    for y in range(0, mask.shape[0], 2):
        row = pixels[y]
        for x in range(0, mask.shape[1], 2):
            at = x * channels
            blue, green, red = (
                np.int64(row[at]),
                np.int64(row[at + channels // 2]),
                np.int64(row[at + channels - 1]),
            )
            tinted |= (blue ^ green) | (red ^ green)
            if mask[y, x]:
                count, blues, greens, reds = count + 1, blues + blue, greens + green, reds + red
                hues += (red - blue) ** 2
    count = max(count, 1)
    spread = math.sqrt(max(hues / count - ((reds - blues) / count) ** 2, 0))
    return blues / count, greens / count, reds / count, spread, bool(tinted)


@njit(cache=True, nogil=True, fastmath=True)
def _on_black(grey: Picture, mask: Picture, brightness: float) -> Picture:
    """The part at one brightness, whatever the belt and the lamp. A pedestal keeps its dark edges.

    The pixels on its edge are part belt, so they all get one level.
    """
    part, gain, (height, width) = np.zeros(grey.shape, np.uint8), np.float32(80 / brightness), grey.shape
    inside = np.zeros(width, np.uint8)
    for y in range(height):
        above, level, below, out = mask[max(y - 1, 0)], mask[y], mask[min(y + 1, height - 1)], part[y]
        inside[0], inside[width - 1] = level[0], level[width - 1]
        for x in range(width - 2):
            inside[x + 1] = level[x] & level[x + 2]
        for x in range(width):
            lit = np.uint8(min(np.float32(40) + gain * np.float32(grey[y, x]), np.float32(255)))
            edge = np.uint8(112) if level[x] else np.uint8(0)
            out[x] = lit if inside[x] & above[x] & level[x] & below[x] else edge
    return part
