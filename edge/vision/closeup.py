"""A blob at full resolution, with the belt subtracted."""

import math
from dataclasses import dataclass

import cv2

from edge.vision.belt_model import BeltModel
from edge.vision.evidence import ANY, STRONG, VIVID, compare, having
from edge.vision.geometry import Box
from edge.vision.grid import Grid
from edge.vision.morphology import grow
from edge.vision.seams import with_seam
from edge.vision.texture import Detail
from models.base.pictures import Picture

NO_SEAMS = math.inf, math.inf
LEAST_EDGE_LEVELS = 5


@dataclass(frozen=True, slots=True, eq=False)
class Closeup:
    pixels: Picture
    steepness: Picture
    evidence: Picture
    contrast: Picture
    blur_px: int
    edge_levels: int
    """The steepness that the belt's own texture does not reach."""


def look_closely(
    frame: Picture,
    cells: Box,
    own: Picture,
    detail: Detail,
    grid: Grid,
    belt: BeltModel,
    seam_cells: tuple[float, float],
) -> Closeup:
    """`own` marks the blob among the cells. One as wide or as high as `seam_cells` may be a seam."""
    x, y, w, h = cells
    pixels, steepness = grid.smoothed(frame, cells, detail.blur_px)
    bare = grid.enlarge(belt.picture[y : y + h, x : x + w])
    near = grid.enlarge(grow(own, 5) & belt.usable[y : y + h, x : x + w])
    evidence, contrast = compare(pixels, bare, belt.gain, detail.tolerance)
    _, _, own_width, own_height = cv2.boundingRect(own)
    if own_width >= seam_cells[0] or own_height >= seam_cells[1]:
        pictures = [bare, pixels, having(evidence & near, ANY), having(evidence & near, STRONG | VIVID)]
        if own_height >= seam_cells[1]:
            bare = with_seam(*pictures, gain=belt.gain)
        else:
            bare = cv2.transpose(with_seam(*map(cv2.transpose, pictures), gain=belt.gain))
        evidence, contrast = compare(pixels, bare, belt.gain, detail.tolerance)
    level = belt.level_at(x + w // 2, y + h // 2)
    edge_levels = max(round(detail.tolerance.edge * level), LEAST_EDGE_LEVELS)
    return Closeup(pixels, steepness, evidence & near, contrast, detail.blur_px, edge_levels)
