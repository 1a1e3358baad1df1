"""`scratch`: long thin marks, bright or dark, straight or bent, at any angle.

A short stretch of a faint scratch looks like texture. So ridges are measured against the texture's own
spread in that direction, and then summed along the best gently bending path through each pixel.
"""

from dataclasses import dataclass
from functools import cache
from itertools import pairwise, product

import cv2
import numpy as np
from numba import njit

from models.base.pictures import Picture, as_grey
from models.defects.baseline import Filter, Response
from models.defects.evidence import Heat, size_of
from models.defects.fixture import Aligned
from models.defects.settings import Shade

DIRECTIONS = 12
STEP_PX, ARM_STEPS = 8, 3
"""A path has two arms, each of so many straight steps."""
FLANK_PX = 2
HALVINGS = 3
"""Each halving of the picture finds scratches twice as wide."""
LEAST_SIDE_PX = 20
TILE_PX = 160
LEAST_SPREAD = 0.4
"""In grey levels."""
LIMIT = 2.2
PAD = STEP_PX + 1
F = np.float32

_ANGLES = np.arange(2 * DIRECTIONS) * np.pi / DIRECTIONS
_HEADINGS = np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)])
_STEPS, _HALF_STEPS, _FLANKS = (
    np.rint(_HEADINGS * px).astype(int) for px in (STEP_PX, STEP_PX / 2, FLANK_PX)
)


@cache
def _step_kernel(direction: int) -> np.ndarray:
    cos, sin = _HEADINGS[direction]
    y, x = np.indices((STEP_PX + 1, STEP_PX + 1)) - STEP_PX // 2
    weights = np.clip(1 - abs(y * cos - x * sin), 0, 1) * np.clip(
        STEP_PX / 2 + 0.5 - abs(x * cos + y * sin), 0, 1
    )
    return (weights / weights.sum()).astype(F)


def _ridges(grey: np.ndarray, inside: Picture) -> np.ndarray:
    """Bright and dark × directions × padded picture: how far each step stands out from both its flanks."""
    height, width = grey.shape
    ridges = np.zeros((2, DIRECTIONS, height + 2 * PAD, width + 2 * PAD), F)
    smooth = cv2.copyMakeBorder(cv2.GaussianBlur(grey, (3, 3), 0.6), *[FLANK_PX] * 4, cv2.BORDER_REPLICATE)
    y, x = np.divmod(np.flatnonzero(inside)[:: max(cv2.countNonZero(inside) // 1500, 1) | 1], width)
    y, x = y + FLANK_PX, x + FLANK_PX
    for direction in range(DIRECTIONS):
        steps = cv2.filter2D(smooth, -1, _step_kernel(direction), borderType=cv2.BORDER_REPLICATE)
        dx, dy = _FLANKS[direction + DIRECTIONS // 2]
        heights = np.abs(steps[y, x] - (steps[y + dy, x + dx] + steps[y - dy, x - dx]) / 2)
        spread = np.partition(heights, len(y) * 3 // 5)[len(y) * 3 // 5] / 0.84
        _measure_ridges(steps, inside, dx, dy, F(1 / np.hypot(spread, LEAST_SPREAD)), *ridges[:, direction])
    return ridges


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _measure_ridges(
    steps: np.ndarray,
    inside: np.ndarray,
    dx: int,
    dy: int,
    gain: np.float32,
    bright: np.ndarray,
    dark: np.ndarray,
) -> None:
    for y in range(inside.shape[0]):
        middle, counts = steps[y + FLANK_PX, FLANK_PX:], inside[y]
        left, right = steps[y + FLANK_PX + dy, FLANK_PX + dx :], steps[y + FLANK_PX - dy, FLANK_PX - dx :]
        bright_row, dark_row = bright[y + PAD, PAD:], dark[y + PAD, PAD:]
        for x in range(len(counts)):
            scale = gain * F(counts[x] > 0)
            above, below = (
                (middle[x] - max(left[x], right[x])) * scale,
                (min(left[x], right[x]) - middle[x]) * scale,
            )
            # Squashed, so that one glint or pit cannot carry a whole path.
            bright_row[x] = above / np.sqrt(F(1) + F(0.5) * abs(above))
            dark_row[x] = below / np.sqrt(F(1) + F(0.5) * abs(below))


@njit(cache=True, nogil=True, fastmath=True)
def _best_paths(ridges: np.ndarray, steps: np.ndarray, half_steps: np.ndarray) -> np.ndarray:
    """The mean ridge along the best path through each pixel. A path may turn by one direction a step."""
    headings, height, width = 2 * DIRECTIONS, ridges.shape[1] - 2 * PAD, ridges.shape[2] - 2 * PAD
    arms = np.zeros((2, headings, height + 2 * PAD, width + 2 * PAD), F)
    for grown in range(ARM_STEPS):
        shorter, longer = arms[grown % 2], arms[1 - grown % 2]
        for h in range(headings):
            for y in range(PAD, PAD + height):
                at_y, at_x = y + steps[h, 1], PAD + steps[h, 0]
                left, right = shorter[h - 1, at_y, at_x:], shorter[(h + 1) % headings, at_y, at_x:]
                ahead, arm = shorter[h, at_y, at_x:], longer[h, y, PAD:]
                first = ridges[h % DIRECTIONS, y + half_steps[h, 1], PAD + half_steps[h, 0] :]
                for x in range(width):
                    arm[x] = first[x] + max(left[x], ahead[x], right[x])
    whole, best = arms[ARM_STEPS % 2], np.zeros((height, width), F)
    for y in range(height):
        row = best[y]
        for h in range(DIRECTIONS):
            back, at_y = h + DIRECTIONS, y + PAD
            left, right = whole[back - 1, at_y, PAD:], whole[(back + 1) % headings, at_y, PAD:]
            ahead, arm, here = whole[back, at_y, PAD:], whole[h, at_y, PAD:], ridges[h, at_y, PAD:]
            for x in range(width):
                mean = (arm[x] + max(left[x], ahead[x], right[x])) * F(0.5 / ARM_STEPS)
                # A path that only runs into a scratch further on does not mark this pixel.
                row[x] = max(row[x], min(mean, F(1.5) * here[x]))
    return best


def _paths(grey: np.ndarray, inside: Picture) -> np.ndarray:
    """Bright and dark. Tile by tile, which bounds the memory and follows a texture that changes."""
    paths, reach = np.zeros((2, *grey.shape), F), (ARM_STEPS + 1) * STEP_PX
    rows, columns = (np.linspace(0, side, side // TILE_PX + 2).astype(int) for side in grey.shape)
    for (top, bottom), (left, right) in product(pairwise(rows), pairwise(columns)):
        y, x = max(top - reach, 0), max(left - reach, 0)
        tile = np.s_[y : bottom + reach, x : right + reach]
        if inside[tile].any():
            for side, ridges in zip(paths, _ridges(grey[tile], inside[tile].copy()), strict=True):
                best = _best_paths(ridges, _STEPS, _HALF_STEPS)
                side[top:bottom, left:right] = best[top - y : bottom - y, left - x : right - x]
    return paths


def scratch_heat(grey: Picture, mask: Picture, shade: Shade) -> Heat:
    level, layers = grey.astype(F), []
    for _ in range(HALVINGS + 1):
        inside = cv2.erode(mask, None, iterations=FLANK_PX, borderValue=0)
        if min(inside.shape) < LEAST_SIDE_PX or cv2.countNonZero(inside) < LEAST_SIDE_PX:
            break
        layers.append(_paths(level, inside))
        level, mask = cv2.pyrDown(level), cv2.compare(cv2.pyrDown(mask), 250, cv2.CMP_GT)
    if not layers:
        return np.zeros(grey.shape, F)
    bright, dark = layers.pop()
    for finer in reversed(layers):
        bright, dark = (
            cv2.max(fine, cv2.pyrUp(coarse, dstsize=size_of(fine)))
            for fine, coarse in zip(finer, (bright, dark), strict=True)
        )
    bright, dark = bright * F(shade != "dark"), dark * F(shade != "bright")
    return np.where(bright > dark, bright, -dark) / F(LIMIT)


@dataclass(eq=False)
class Scratch(Filter):
    LEAST_BASELINE = 0.3

    shade: Shade = "any"

    def respond(self, aligned: Aligned) -> Response:
        return Response(
            scratch_heat(as_grey(aligned.view.image), aligned.view.mask, self.shade), aligned.to_view
        )
