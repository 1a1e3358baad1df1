"""How far the belt's own texture strays from its mean, so that no one has to choose a threshold."""

from dataclasses import dataclass

import cv2
import numpy as np

from edge.vision.belt_model import BeltModel
from edge.vision.evidence import DIM_LEVEL, FAINT, STRONG, TINTED, Tolerance, compare, having
from edge.vision.grid import Grid
from edge.vision.morphology import grow, opened
from models.base.pictures import Picture

SIGMAS = 4.0
THIN_MARK = 1 / 70
"""The widest line on the belt that is not taken for a part, as a share of the view."""
SAMPLES = 8000


@dataclass(frozen=True, slots=True)
class Texture:
    coarse: Tolerance
    """For cells."""
    fine: Tolerance
    """For the pixels of a smoothed frame."""
    mark_px: int
    """The width of the belt's own hinge lines, scuffs and holes."""
    coloured: bool


def learn_texture(frame: Picture, grid: Grid, belt: BeltModel) -> Texture:
    height, width = grid.shape
    cell = grid.cell_px
    cells = grid.shrink(frame)
    gain = belt.read_gain(cells)
    pixels, steepness = grid.smoothed(frame, (0, 0, width, height))
    rng = np.random.default_rng(0)
    ys, xs = np.divmod(rng.choice(np.flatnonzero(belt.usable), SAMPLES), width)
    within = ys * cell + rng.integers(cell, size=SAMPLES), xs * cell + rng.integers(cell, size=SAMPLES)
    expected = np.minimum(belt.picture[ys, xs] * gain, 255)
    limit = max(round(THIN_MARK * cell * (width * height) ** 0.5), 3)
    rough = belt.compare(cells, _tolerance(cells[ys, xs], expected, steepness[within]))
    clear = (
        grow(opened(cv2.compare(rough, 0, cv2.CMP_GT), 3 * limit // (2 * cell) + 1), 4 * limit // cell + 3)[
            ys, xs
        ]
        == 0
    )
    coarse = _tolerance(cells[ys, xs], expected, steepness[within], clear)
    fine = _tolerance(pixels[within], expected, steepness[within], clear)
    evidence = compare(pixels, grid.enlarge(belt.picture), gain, fine) & grid.enlarge(belt.usable)
    marks = having(evidence, FAINT) & ~having(evidence, TINTED)
    holes = cv2.inRange(belt.compare(cells, coarse), STRONG, TINTED - 1)
    hole_cells = max(_widest_perforation(holes), _widest_perforation(np.ascontiguousarray(holes.T)))
    saturation = np.median(np.ptp(expected, axis=1) / (expected.max(axis=1) + 20))
    return Texture(coarse, fine, max(_widest_thin_mark(marks, limit), hole_cells * cell), saturation > 0.25)


def _tolerance(
    seen: np.ndarray, belt: np.ndarray, steepness: np.ndarray, clear: np.ndarray | None = None
) -> Tolerance:
    """From pixels (n × channels) that are mostly belt, and what the belt model expects of them.

    `clear` marks those that lie away from anything thick: whatever colour they have is the belt's own.
    """
    power = (belt * belt).sum(axis=1) + 1
    shade = (seen * belt).sum(axis=1) / power
    level = np.sqrt(power / belt.shape[1])
    stray = np.abs(shade - 1)
    # The lowest quantiles are the belt's even when parts cover much of it; the rest is found from them.
    sigma = np.quantile(stray, 0.3) / 0.385
    for _ in range(3):
        bare = stray <= 3 * sigma
        sigma = np.median(stray[bare]) / 0.675
    tint = (seen - shade[:, None] * belt) / np.maximum(level * np.maximum(shade, 0.7), DIM_LEVEL)[:, None]
    tint = np.hstack([-tint, tint])
    colour = SIGMAS / 0.675 * np.median(np.abs(tint[bare]), axis=0)
    if clear is not None and clear.any():
        colour = np.maximum(colour, 1.15 * np.quantile(tint[clear], 0.998, axis=0))
    return Tolerance(
        darker=float(np.clip(SIGMAS * sigma, 0.14, 0.6)),
        brighter=float(np.clip(SIGMAS * sigma, 0.16, 1.2)),
        edge=float(np.clip(2.5 * np.median((steepness / level)[bare]), 0.08, 0.6)),
        colour=tuple(np.clip(colour, 0.06, 0.3).tolist()),
    )


def _widest_thin_mark(marks: Picture, limit: int) -> int:
    litter = cv2.subtract(marks, grow(opened(marks, limit + 1), 2 * limit + 1))
    return next((size for size in range(1, limit) if opened(litter, size + 1).mean() < 0.0004 * 255), limit)


def _widest_perforation(mask: Picture) -> int:
    """The width of holes that repeat exactly, many times in several rows, as no feed of parts does."""
    width = mask.shape[1]
    rows = mask[::2].astype(np.float32)
    rows -= rows.mean(axis=1, keepdims=True)
    likeness = np.fft.irfft((np.abs(np.fft.rfft(rows, 2 * width)) ** 2).sum(axis=0))[: width // 6]
    unlike = np.flatnonzero(likeness < 0)
    if not len(unlike):
        return 0
    period = int(unlike[0] + np.argmax(likeness[unlike[0] :]))
    if likeness[period] < 0.45 * likeness[0]:
        return 0
    repeating = mask[:, 2 * period :] & mask[:, period:-period] & mask[:, : -2 * period]
    marked_rows = (repeating > 0).mean(axis=1) > 0.15
    if np.count_nonzero(np.diff(marked_rows, prepend=False) & marked_rows) < 4 and marked_rows.mean() < 0.8:
        return 0
    depth = cv2.distanceTransform(mask, cv2.DIST_C, 3)[:, period:-period]
    ridge = (depth == cv2.dilate(depth, None)) & (repeating > 0)
    return min(int(2 * np.quantile(depth[ridge], 0.9)) + 1, period) if ridge.any() else 0
