"""How far the belt's own texture strays from its mean, so that no one has to choose a threshold."""

import logging
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from edge.vision.belt_model import BeltModel
from edge.vision.evidence import (
    ANY,
    COLOURED_BELT,
    DARKER,
    DEEP,
    DIM_LEVEL,
    STRONG,
    TINTED,
    VIVID,
    Tolerance,
    compare,
    having,
)
from edge.vision.grid import Grid
from edge.vision.morphology import closed, grow, opened
from models.base.pictures import Picture, as_grey

log = logging.getLogger(__name__)
SIGMAS = 4.0
THIN_MARK = 1 / 70
"""The widest line on the belt that is not taken for a part, as a share of the view."""
SAMPLES = 8000
LEAST_TINT_LEVELS = 6.0
LEAST_HOLES = 30
COULD_BE_MARK = np.array([255 * bool(bits & DARKER and not bits & VIVID) for bits in range(256)], np.uint8)
ROUGH = 0.2
"""A belt that strays further than this hides parts, and is blurred if that helps."""


class Detail(NamedTuple):
    blur_px: int
    tolerance: Tolerance


@dataclass(frozen=True, slots=True)
class Texture:
    coarse: Tolerance
    """For the cells of the grid."""
    calm: Detail | None
    """For the cells of a rough belt, blurred."""
    sharp: Detail
    """For the frame's own pixels."""
    broad: Detail | None
    """For the pixels of a rough belt, blurred."""
    mark_px: int
    """The width of the belt's own dark hinge lines; 1 if it has none."""
    coloured: bool

    hole_px: int
    """The width of its perforations, through which any smaller part would fall; 0 if it has none."""

    def without_marks(self, evidence: Picture, cell_px: int) -> Picture:
        """The evidence, cleared where it shows the belt's own lines and holes."""
        if self.hole_px:
            black = cv2.inRange(evidence & ~np.uint8(TINTED), DARKER | DEEP | STRONG, DARKER | DEEP | STRONG)
            evidence = evidence & ~grow(black & ~opened(black, self.hole_px // cell_px + 1), 4 // cell_px + 1)
        if self.mark_px > 1:
            dark = cv2.LUT(evidence, COULD_BE_MARK)
            evidence = evidence & ~(dark & ~opened(dark, -(-self.mark_px // cell_px) + 1))
        return evidence


def learn_texture(frame: Picture, grid: Grid, belt: BeltModel) -> Texture:
    height, width = grid.shape
    cell = grid.cell_px
    cells = grid.shrink(frame)
    bare = np.flatnonzero(belt.usable & ~grow(belt.plainly_not_belt(cells), 3))
    gain = belt.gain
    rng = np.random.default_rng(0)
    at = ys, xs = np.divmod(rng.choice(bare if len(bare) else belt.usable.size, SAMPLES), width)
    within = ys * cell + rng.integers(cell, size=SAMPLES), xs * cell + rng.integers(cell, size=SAMPLES)
    expected = np.minimum(belt.picture[at] * gain, 255)
    limit = max(round(THIN_MARK * cell * (width * height) ** 0.5), 3)
    pixels, steepness = grid.smoothed(frame, (0, 0, width, height), 3)
    rough = belt.compare(cells, _tolerance(cells[at], expected, steepness[within]))
    thick = opened(having(rough, ANY), 3 * limit // (2 * cell) + 1)
    tiles = ys * 5 // height * 7 + xs * 7 // width
    clear = np.where(grow(thick, 4 * limit // cell + 3)[at] == 0, tiles, -1)

    def of_cells(blur: int) -> Detail:
        return Detail(blur, _tolerance(blurred(cells, blur)[at], expected, steepness[within], clear))

    def of_pixels(blur: int) -> Detail:
        smooth, steep = grid.smoothed(frame, (0, 0, width, height), blur)
        return Detail(blur, _tolerance(smooth[within], expected, steep[within], clear))

    coarse, sharp = of_cells(1), Detail(3, _tolerance(pixels[within], expected, steepness[within], clear))
    broad = _calmer(sharp, of_pixels, range(5, max(limit, 5) + 1, 2))
    if broad:
        # It is asked only where the grid has already found something, so it can be less wary.
        darker, brighter, edge, colour = broad.tolerance
        broad = Detail(broad.blur_px, Tolerance(0.75 * darker, 0.75 * brighter, 0.8 * edge, colour))
    calm = _calmer(coarse, of_cells, [2, 3])
    evidence = compare(pixels, grid.enlarge(belt.picture), gain, sharp.tolerance)[0] & grid.enlarge(
        belt.usable
    )
    marks = cv2.LUT(evidence, COULD_BE_MARK)
    on_grid = belt.compare(cells, coarse.tolerance)
    hole_cells = _widest_perforation(
        having(on_grid, STRONG) & having(on_grid, DARKER) & ~having(on_grid, VIVID)
    )
    strength = np.linalg.norm(expected - expected.mean(axis=1, keepdims=True), axis=1) / (
        expected.mean(axis=1) + 5
    )
    coloured = bool(np.median(strength) > COLOURED_BELT)
    mark_px = _widest_thin_mark(marks, limit)
    if mark_px == 1 and not broad and sharp.tolerance.darker > ROUGH:
        # A blotchy belt's wide tolerance hides all but the blackest of its lines, which would pass for parts.
        grey = as_grey(pixels) if pixels.shape[2] == 3 else pixels[..., 0]
        around = cv2.convertScaleAbs(closed(grey, limit + 1), alpha=0.8)
        mark_px = _widest_thin_mark(cv2.compare(grey, around, cv2.CMP_LT), limit)
    hole_px = hole_cells * cell if grid.hole_px is None else grid.hole_px
    if hole_px and grid.hole_px is None:
        log.warning(
            "The belt has holes %d px wide, so nothing smaller is a part. If they are parts, set "
            "segmentation.hole_px: 0",
            hole_px,
        )
    return Texture(coarse.tolerance, calm, sharp, broad, mark_px, coloured, hole_px)


def blurred(cells: Picture, size: int) -> Picture:
    return cv2.blur(cells, (size, size)).reshape(cells.shape) if size > 1 else cells


def _calmer(detail: Detail, blur: Callable[[int], Detail], sizes: Iterable[int]) -> Detail | None:
    """The least blur that takes a rough belt's roughness away, if any does."""
    calmer = None
    for size in sizes if detail.tolerance.brighter > ROUGH else ():
        trial = blur(size)
        if trial.tolerance.brighter < 0.8 * (calmer or detail).tolerance.brighter:
            calmer = trial
        if trial.tolerance.brighter < 0.75 * ROUGH:
            break
    return calmer


def _tolerance(
    seen: np.ndarray, belt: np.ndarray, steepness: np.ndarray, clear: np.ndarray | None = None
) -> Tolerance:
    """From pixels (n × channels) that are mostly belt, and what the belt model expects of them.

    `clear` gives the tile of the view of those that lie away from anything thick, and -1 for the rest.
    """
    seen, belt = np.asfortranarray(seen), np.asfortranarray(belt)  # sums over three channels are then quick
    power = (belt * belt).sum(axis=1) + 1
    shade = (seen * belt).sum(axis=1) / power
    level = np.sqrt(power / belt.shape[1])
    stray = np.abs(shade - 1)
    # The lowest quantiles are the belt's even when parts cover much of it; the rest is found from them.
    sigma = np.quantile(stray, 0.3) / 0.385
    for _ in range(3):
        bare = stray <= 3 * sigma
        sigma = np.median(stray[bare]) / 0.675
    tint = (seen - shade[:, None] * belt) / np.maximum(level * shade, DIM_LEVEL)[:, None]
    tint = np.hstack([-tint, tint])
    colour = SIGMAS / 0.675 * np.median(np.abs(tint.T.compress(bare, axis=1)), axis=1)
    if clear is not None and clear.max() >= 0:
        # A colour that shows in most tiles is the belt's own. A thin part shows in a few.
        extremes = [
            tint.T.compress(clear == tile, axis=1).max(axis=1) for tile in np.unique(clear[clear >= 0])
        ]
        colour = np.maximum(colour, 1.4 * np.quantile(extremes, 0.4, axis=0))
    return Tolerance(
        darker=float(np.clip(SIGMAS * sigma, 0.11, 0.6)),
        brighter=float(np.clip(SIGMAS * sigma, 0.12, 1.2)),
        edge=float(np.clip(2.5 * np.median((steepness / level)[bare]), 0.08, 0.6)),
        colour=tuple(
            np.clip(colour, max(0.06, LEAST_TINT_LEVELS / max(np.median(level), DIM_LEVEL)), 0.3).tolist()
        ),
    )


def _widest_thin_mark(dark: Picture, limit: int) -> int:
    """Thin parts lie here and there; the belt's own lines are in nearly every tile of the view."""
    lines = cv2.subtract(dark, grow(opened(dark, limit + 1), limit))
    height, width = dark.shape
    tile = (height * width / 70) ** 0.5
    tiles = max(round(width / tile), 1), max(round(height / tile), 1)
    if np.quantile(cv2.resize(opened(lines, 2), tiles, interpolation=cv2.INTER_AREA), 0.4) < 0.008 * 255:
        return 1
    least = 0.03 * cv2.countNonZero(lines)
    return next(
        (size for size in range(2, limit) if cv2.countNonZero(opened(lines, size + 1)) < least), limit
    )


def _widest_perforation(black: Picture) -> int:
    """The width of holes that are many, alike, and set close and evenly in rows."""
    _, _, stats, centres = cv2.connectedComponentsWithStats(opened(black, 3), connectivity=4)
    areas = stats[1:, cv2.CC_STAT_AREA]
    if len(areas) < LEAST_HOLES:
        return 0
    likes = np.abs(np.log(areas[:500, None] / areas[None, :500])) < 0.35
    alike = 1 + np.flatnonzero(likes[np.argmax(likes.sum(axis=1) * np.sqrt(areas[:500]))])
    if len(alike) < LEAST_HOLES:
        return 0
    offsets = centres[alike, None] - centres[None, alike]
    nearest = np.argsort(np.linalg.norm(offsets, axis=2), axis=1)[:, 1:5]
    neighbours = np.take_along_axis(offsets, nearest[..., None], axis=1)
    pitch = np.linalg.norm(neighbours[:, 0], axis=1)
    # In a row, a hole lies midway between its nearest neighbour and another.
    midway = np.linalg.norm(neighbours[:, :1] + neighbours[:, 1:], axis=2).min(axis=1) < 0.15 * pitch
    if np.mean(midway & (np.abs(pitch / np.median(pitch) - 1) < 0.2)) < 0.4:
        return 0
    width = float(np.quantile(stats[alike, 2:4].min(axis=1), 0.9))
    # Loosely set, they could be parts from a tray. Phantoms are safer than parts that no one sees.
    return int(width) + 2 if width > 0.55 * np.median(pitch) else 0
