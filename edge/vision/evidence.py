"""Background subtraction: how far each pixel is from what the belt looks like there."""

from typing import Any, NamedTuple

import cv2
import numba
import numpy as np

from models.base.pictures import Picture

# The bits of a pixel's evidence.
DARKER = 1
BRIGHTER = 2
DEEP = 4
"""Darker than most shadows."""
STRONG = 8
"""Far darker or brighter than the belt."""
TINTED = 16
"""Not the belt's colour, as its sheen could be."""
PALE = 32
"""Has lost much of a coloured belt's colour, which its shadows keep."""
VIVID = 64
"""Far from the belt's colour."""
ANY = 255

COLOURED_BELT = 0.4
"""The strength of colour, as a share of its brightness, from which a belt's own colour is enough to go by."""
PALE_SHARE = 0.62
USUAL_SHADOW = 0.62
DARKEST_SHADOW = 0.45
BRIGHTEST_STAIN = 1.5
NOISE_LEVELS = 7.0
"""Grey levels within which nothing counts, however dark the belt."""
DIM_LEVEL = 60.0
"""Below this grey level, a colour is judged by the camera's noise and not by the light."""
f32: Any = np.float32
"""One double in a kernel would halve the width of its vectors."""


class Tolerance(NamedTuple):
    """How far the belt itself strays, as shares of its brightness."""

    darker: float
    brighter: float
    edge: float
    """A step between near pixels that is steeper than the belt's texture."""
    colour: tuple[float, ...]
    """Too little blue, green and red; then too much. A belt's shadows and gaps each stray their own way."""


def compare(
    picture: Picture, belt: Picture, gain: np.ndarray, tolerance: Tolerance
) -> tuple[Picture, Picture]:
    """Each pixel's bits, and its contrast in grey levels. Both pictures are height × width × channels."""
    evidence, contrast = np.empty((2, *picture.shape[:2]), np.uint8)
    limits = np.array((tolerance.darker, tolerance.brighter, *tolerance.colour), np.float32)
    _compare(picture.reshape(-1), belt.reshape(-1), gain, limits, evidence.reshape(-1), contrast.reshape(-1))
    return evidence, contrast


def having(evidence: Picture, bits: int) -> Picture:
    """255 where any of the bits is set."""
    return cv2.threshold(evidence & bits, 0, 255, cv2.THRESH_BINARY)[1]


@numba.njit(inline="always")
def _grade(level: Any, belt_level: Any, limits: tuple[float, float]) -> np.uint8:
    darker = max(belt_level * limits[0], f32(NOISE_LEVELS))
    brighter = max(belt_level * limits[1], f32(NOISE_LEVELS))
    change = level - belt_level
    strong = (change < -max(belt_level * f32(1 - DARKEST_SHADOW), darker * f32(1.5))) | (
        change > max(belt_level * f32(BRIGHTEST_STAIN - 1), brighter * f32(2))
    )
    deep = (change < -darker) & (level < belt_level * f32(USUAL_SHADOW))
    return np.uint8(
        (change < -darker) * DARKER + (change > brighter) * BRIGHTER + deep * DEEP + strong * STRONG
    )


@numba.njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _compare(
    picture: np.ndarray,
    belt: np.ndarray,
    gain: np.ndarray,
    limits: np.ndarray,
    evidence: np.ndarray,
    contrast: np.ndarray,
) -> None:
    level_limits = limits[0], limits[1]
    white = f32(255)
    if len(gain) == 1:
        only_gain = gain[0]
        for i in range(len(evidence)):
            level, belt_level = f32(picture[i]), min(belt[i] * only_gain, white)
            evidence[i] = _grade(level, belt_level, level_limits)
            contrast[i] = np.uint8(abs(level - belt_level))
        return
    blue_gain, green_gain, red_gain = gain[0], gain[1], gain[2]
    per_limit = f32(1) / limits
    less_b, less_g, less_r = -per_limit[2], -per_limit[3], -per_limit[4]
    more_b, more_g, more_r = per_limit[5], per_limit[6], per_limit[7]
    third, black = f32(1 / 3), f32(5)
    for i in range(len(evidence)):
        b, g, r = f32(picture[3 * i]), f32(picture[3 * i + 1]), f32(picture[3 * i + 2])
        belt_b = min(belt[3 * i] * blue_gain, white)
        belt_g = min(belt[3 * i + 1] * green_gain, white)
        belt_r = min(belt[3 * i + 2] * red_gain, white)
        contrast[i] = np.uint8(max(abs(b - belt_b), abs(g - belt_g), abs(r - belt_r)))
        mean, belt_mean = (b + g + r) * third, (belt_b + belt_g + belt_r) * third
        belt_colour = (belt_b - belt_mean) ** 2 + (belt_g - belt_mean) ** 2 + (belt_r - belt_mean) ** 2
        kept = b * (belt_b - belt_mean) + g * (belt_g - belt_mean) + r * (belt_r - belt_mean)
        pale = (kept * (belt_mean + black) < f32(PALE_SHARE) * belt_colour * (mean + black)) & (
            belt_colour > (f32(COLOURED_BELT) * (belt_mean + black)) ** 2
        )
        belt_power = belt_b * belt_b + belt_g * belt_g + belt_r * belt_r + f32(1)
        shade = (b * belt_b + g * belt_g + r * belt_r) / belt_power
        belt_level = np.sqrt(belt_power * third)
        # What no amount of light on the belt's own colour explains.
        b, g, r = b - shade * belt_b, g - shade * belt_g, r - shade * belt_r
        off_colour = max(b * less_b, g * less_g, r * less_r, b * more_b, g * more_g, r * more_r)
        allowed = max(belt_level * shade, f32(DIM_LEVEL))
        grade = _grade(shade * belt_level, belt_level, level_limits)
        evidence[i] = (
            grade + pale * PALE + (off_colour > allowed) * TINTED + (off_colour > allowed + allowed) * VIVID
        )


@numba.njit(cache=True, nogil=True)
def without_faint_rim(
    body: np.ndarray, inner: np.ndarray, evidence: np.ndarray, contrast: np.ndarray, peak: np.ndarray
) -> np.ndarray:
    """Drops rim pixels with under a quarter of the `peak` contrast near them; dark ones, under half."""
    trimmed = np.empty(body.shape, np.uint8)
    for y in range(body.shape[0]):
        for x in range(body.shape[1]):
            least = peak[y, x] >> 1 if evidence[y, x] & DARKER else peak[y, x] >> 2
            trimmed[y, x] = inner[y, x] if contrast[y, x] < least else body[y, x]
    return trimmed


@numba.njit(cache=True, nogil=True)
def peel_shadows(
    evidence: np.ndarray, steepness: np.ndarray, contrast: np.ndarray, edge_levels: int, distinct: bool
) -> np.ndarray:
    """The mask of parts: all evidence but the faint kind that fades into the belt with no edge.

    Faint pixels go if a straight line reaches them from the belt. A flood would instead pour through the
    spot where a grey part and its shadow are equally dark, and empty the part. Around a `distinct` part,
    one that is brighter than the belt or of another colour, even deep shadows can safely go.
    """
    height, width = evidence.shape
    no_shadow = STRONG | VIVID | (0 if distinct else DEEP)
    mask = np.empty((height, width), np.uint8)
    soft = np.empty((height, width), np.uint8)
    for y in range(height):
        for x in range(width):
            mask[y, x] = 255 if evidence[y, x] else 0
            steepest = (
                min(max(edge_levels, contrast[y, x] // 2), 2 * edge_levels) if distinct else edge_levels
            )
            shadowy = (evidence[y, x] & no_shadow == 0) & (evidence[y, x] & (TINTED | DARKER) != TINTED)
            soft[y, x] = 255 if shadowy & (steepness[y, x] < steepest) else 0
    lit = np.empty(width, np.uint8)
    for first, last, step in ((0, height, 1), (height - 1, -1, -1)):
        lit[:] = 0
        for y in range(first, last, step):
            for x in range(width):
                lit[x] = (255 if evidence[y, x] == 0 else 0) | (lit[x] & soft[y, x])
                mask[y, x] &= ~lit[x]
    for y in range(height):
        evidence_row, soft_row, mask_row = evidence[y], soft[y], mask[y]
        rightwards = leftwards = 0
        for x in range(width):
            rightwards = (255 if evidence_row[x] == 0 else 0) | (rightwards & soft_row[x])
            mask_row[x] &= ~rightwards
            back = np.uint64(width - 1 - x)
            leftwards = (255 if evidence_row[back] == 0 else 0) | (leftwards & soft_row[back])
            mask_row[back] &= ~leftwards
    return mask
