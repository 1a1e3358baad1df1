"""A part's colours, and its grain: how mottled, specked or smooth it is. Neither depends on how it lies."""

import math

import cv2
import numpy as np
from numba import njit

from models.base.pictures import Picture, as_colour
from models.features.texture import half_turns, lbp_codes, lbp_table

F = np.float32
DARK = 8
"""Grey levels added before a ratio is taken, so that noise in black gives no colour."""
AREA_PX = 2500
"""A part is brought to this area, so that its grain is in proportion to it."""
REACHES_PX = (1, 4, 11)
"""Of the three blurs whose differences are its fine, medium and coarse grain."""
SHARES = np.array([0.005, 0.03, 0.1, 0.25, 0.5, 0.75, 0.9, 0.97, 0.995])
HUES, VIVID = 12, (0.06, 0.25, 0.8)

_LOGARITHMS = np.log(np.arange(256, dtype=F) + DARK)


def colour_blocks(image: Picture, mask: Picture, area_px: float) -> dict[str, np.ndarray]:
    """`shade`, `hue` and `palette` say what colours it has; `grain` and `mottle` how shade and hue vary."""
    zoom = min(math.sqrt(AREA_PX / max(area_px, 1)), 160 / max(mask.shape))
    size = max(round(mask.shape[1] * zoom), 8), max(round(mask.shape[0] * zoom), 8)
    image = as_colour(image)
    while len(image) > 1.9 * size[1] and min(image.shape[:2]) > 2:
        image = cv2.resize(image, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    image, mask = cv2.resize(image, size), cv2.resize(mask, size, interpolation=cv2.INTER_NEAREST)
    depth = cv2.distanceTransform(mask, cv2.DIST_L1, 3, dstType=cv2.CV_8U)
    codes = lbp_codes(cv2.extractChannel(image, 1))
    planes, patterns, deep = _planes(image, depth, codes, lbp_table("invariant"), _LOGARITHMS)
    palette, zones = _palette(planes), _zones(planes, deep)
    planes.sort()
    shade, hue, grain, mottle = _summaries(planes, zones, patterns, SHARES)
    return {"shade": shade, "hue": hue, "palette": palette, "grain": grain, "mottle": mottle}


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _planes(
    image: Picture, depth: Picture, codes: Picture, patterns_of: np.ndarray, logarithms: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Planes × pixels: shade, red and yellow; shade in three bands of grain; and the two hues' own grain.

    Also the count of each binary pattern, and which pixels lie deep within the part.
    """
    (height, width), deepest = depth.shape, np.int64(depth.max())
    least = min(deepest, 3)  # the pixels on its edge are part belt
    planes, patterns, count = np.zeros((8, np.count_nonzero(depth >= least)), F), np.zeros(10, F), 0
    # Running sums of the part's pixels alone, so that the belt leaves no halo in a blur.
    sums, places = np.zeros((height + 1, width + 1, 4), F), np.zeros((planes.shape[1], 2), np.int32)
    for y in range(height):
        shades = reds = yellows = pixels = F(0)
        for x in range(width):
            if depth[y, x] >= least:
                blue, green, red = (
                    logarithms[image[y, x, 0]],
                    logarithms[image[y, x, 1]],
                    logarithms[image[y, x, 2]],
                )
                planes[0, count] = F(0.2) * blue + F(0.5) * green + F(0.3) * red - F(4.5)
                planes[1, count], planes[2, count] = red - green, F(0.5) * (red + green) - blue
                shades, reds, yellows = (
                    shades + planes[0, count],
                    reds + planes[1, count],
                    yellows + planes[2, count],
                )
                places[count, 0], places[count, 1], pixels, count = y, x, pixels + F(1), count + 1
                patterns[patterns_of[codes[y, x]]] += 1
            for tone, total in enumerate((shades, reds, yellows, pixels)):
                sums[y + 1, x + 1, tone] = sums[y, x + 1, tone] + total
    blurred, deep = np.zeros((3, 4), F), np.zeros(count, np.bool_)
    for i in range(count):
        y, x = places[i, 0], places[i, 1]
        for band, reach in enumerate(REACHES_PX):
            top, bottom = np.uint32(max(y - reach, 0)), np.uint32(min(y + reach + 1, height))
            left, right = np.uint32(max(x - reach, 0)), np.uint32(min(x + reach + 1, width))
            for tone in range(4):
                blurred[band, tone] = (
                    sums[bottom, right, tone]
                    - sums[top, right, tone]
                    - sums[bottom, left, tone]
                    + sums[top, left, tone]
                )
        fine, medium, coarse = F(1) / blurred[0, 3], F(1) / blurred[1, 3], F(1) / blurred[2, 3]
        planes[3, i] = planes[0, i] - fine * blurred[0, 0]
        planes[4, i] = fine * blurred[0, 0] - medium * blurred[1, 0]
        planes[5, i] = medium * blurred[1, 0] - coarse * blurred[2, 0]
        planes[6, i] = fine * blurred[0, 1] - coarse * blurred[2, 1]
        planes[7, i] = fine * blurred[0, 2] - coarse * blurred[2, 2]
        deep[i] = 2 * depth[y, x] > deepest
    return planes, patterns, deep


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _palette(planes: np.ndarray) -> np.ndarray:
    """The roots of the shares of grey, of each pale hue, and of each vivid one."""
    palette = np.zeros(1 + 2 * HUES, F)
    for i in range(0, planes.shape[1], 5):
        vivid, place = (
            math.sqrt(planes[1, i] ** 2 + planes[2, i] ** 2),
            half_turns(planes[1, i], planes[2, i]) * HUES / 2,
        )
        some = min(max((vivid - VIVID[0]) / (VIVID[1] - VIVID[0]), 0), 1)
        full = min(max((vivid - VIVID[1]) / (VIVID[2] - VIVID[1]), 0), 1)
        palette[0] += 1 - some
        first = int(place)
        for hue, share in ((first % HUES, 1 + first - place), ((first + 1) % HUES, place - first)):
            palette[1 + hue] += share * (some - full)
            palette[1 + HUES + hue] += share * full
    return np.sqrt(palette / palette.sum())


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _zones(planes: np.ndarray, deep: np.ndarray) -> np.ndarray:
    """The tones of the darker pixels, the lighter ones, the rim and the core, less those of the whole."""
    means, spread = (planes[0].mean(), planes[1].mean(), planes[2].mean()), planes[0].std()
    zones, members = np.zeros((4, 3), F), np.ones((4, 1), F)
    for i in range(0, len(deep), 3):
        lighter = planes[0, i] - means[0]
        for zone, member in enumerate((lighter < -spread, lighter > spread, not deep[i], deep[i])):
            members[zone, 0] += member
            for tone in range(3):
                zones[zone, tone] += member * (planes[tone, i] - means[tone])
    return zones / members


@njit(cache=True, nogil=True)
def _summaries(
    planes: np.ndarray, zones: np.ndarray, patterns: np.ndarray, shares: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Of sorted planes: shade, hue, grain and mottle."""
    levels, middle = np.zeros((len(planes), len(shares)), F), len(shares) // 2
    spreads = np.zeros((len(planes), len(shares) - 1), F)
    for plane in range(len(planes)):
        for place, share in enumerate(shares):
            levels[plane, place] = planes[plane, int(share * planes.shape[1])]
        for place in range(len(shares) - 1):
            spreads[plane, place] = np.sqrt(
                abs(levels[plane, place + (place >= middle)] - levels[plane, middle])
            )
    hue = np.concatenate(
        (
            levels[1, 2:7:2],
            levels[2, 2:7:2],
            zones[:2, 1] + levels[1, middle],
            zones[:2, 2] + levels[2, middle],
        )
    )
    grain = np.concatenate(
        (spreads[0], spreads[3:6].ravel(), zones[2:, 0], F(2) * np.sqrt(patterns / patterns.sum()))
    )
    mottle = np.concatenate((spreads[1:3].ravel(), spreads[6:].ravel(), zones[:, 1], zones[:, 2]))
    return levels[0, 1::2].copy(), np.tanh(hue), grain, mottle
