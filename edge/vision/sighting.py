"""One part as one frame shows it."""

from dataclasses import dataclass

import cv2
import numpy as np

from edge.parts import Flaw
from edge.vision.belt_model import BeltModel
from edge.vision.clumps import Piece
from edge.vision.geometry import Box
from edge.vision.grid import Grid
from models.base.pictures import Picture
from models.geometry import centroid
from models.parts import View


@dataclass(frozen=True, slots=True, eq=False)
class Sighting:
    view: View
    flaw: Flaw | None
    box: Box
    x: float
    """The centroid in the whole frame, whose top left corner is 0, 0."""
    y: float
    area_px: float
    split: bool
    """It was taken out of a clump."""
    faint: bool


def sight(
    frame: Picture,
    piece: Piece,
    origin: tuple[int, int],
    grid: Grid,
    belt: BeltModel,
    mm_per_px: float | None,
) -> Sighting:
    """Cuts out the part that a mask at `origin` shows, as it would look in even, steady light."""
    x, y, w, h = cv2.boundingRect(piece.mask)
    mask = piece.mask[y : y + h, x : x + w]
    x, y = x + origin[0], y + origin[1]
    within = centroid(mask)
    centre_x, centre_y = x + within[0], y + within[1]
    margin = 6 + max(w, h) // 14
    left, top = max(x - margin, 0), max(y - margin, 0)
    right, bottom = min(x + w + margin, frame.shape[1]), min(y + h + margin, frame.shape[0])
    image = _evenly_lit(frame[top:bottom, left:right], centre_x, centre_y, grid, belt)
    framed = cv2.copyMakeBorder(mask, y - top, bottom - y - h, x - left, right - x - w, cv2.BORDER_CONSTANT)
    flaw: Flaw | None = None if piece.single else "touching"
    if _is_cut(mask, (x, y, w, h), grid, belt.usable):
        flaw = "partial"
    view = View(image, framed, mm_per_px, (left, top), frame)
    return Sighting(
        view, flaw, (x, y, w, h), centre_x, centre_y, cv2.countNonZero(mask), piece.split, piece.faint
    )


def contour_around(view: View, centre: tuple[float, float]) -> np.ndarray:
    """A part's outline in the frame, n × (x, y), when its centroid lies there."""
    contour = max(cv2.findContours(view.mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0], key=len)
    shift = np.subtract(centre, centroid(view.mask)) + 0.5  # a contour runs through pixel centres
    return cv2.approxPolyDP(contour, 1, True)[:, 0] + shift


def _evenly_lit(image: Picture, x: float, y: float, grid: Grid, belt: BeltModel) -> Picture:
    here = belt.picture[int(y - grid.roi[1]) // grid.cell_px, int(x - grid.roi[0]) // grid.cell_px]
    flat_field = min(max(sum(here.tolist()) / len(here) / max(belt.level, 1), 0.75), 1.4)
    factors = [1 / (max(gain, 0.1) * flat_field) for gain in belt.gain.tolist()]
    if all(abs(factor - 1) < 0.03 for factor in factors):
        return image.copy()
    if max(factors) - min(factors) < 0.02:
        return cv2.convertScaleAbs(image, alpha=factors[len(factors) // 2])
    return cv2.transform(image, np.diag(factors))


def _is_cut(mask: Picture, box: Box, grid: Grid, usable: Picture) -> bool:
    """Whether it reaches the edge of the ROI, or a masked rail."""
    x, y, w, h = box[0] - grid.roi[0], box[1] - grid.roi[1], box[2], box[3]
    if x <= 0 or y <= 0 or x + w >= grid.roi[2] or y + h >= grid.roi[3]:
        return True
    cell = grid.cell_px
    near = usable[(y - 1) // cell : (y + h) // cell + 1, (x - 1) // cell : (x + w) // cell + 1]
    if cv2.countNonZero(near) == near.size:
        return False
    ys, xs = np.nonzero(cv2.dilate(np.pad(mask, 1), None))
    return not usable[(ys + y - 1) // cell, (xs + x - 1) // cell].all()
