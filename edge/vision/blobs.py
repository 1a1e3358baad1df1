"""The connected pieces of the coarse mask."""

from dataclasses import dataclass

import cv2
import numpy as np

from edge.vision.geometry import Box
from edge.vision.grid import Grid
from models.base.pictures import Picture


@dataclass(frozen=True, slots=True, eq=False)
class Blob:
    """Something that is not plain belt: parts with their shadows, or a stain."""

    contour: np.ndarray
    cells: Box
    x: float
    y: float
    area_px: float


def find_blobs(mask: Picture, grid: Grid, boxes: list[Box] | None = None) -> list[Blob]:
    """Those that are large enough to be a part. `boxes` is given that of every piece, however small."""
    cell, (left, top, _, _) = grid.cell_px, grid.roi
    blobs = []
    for contour in cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]:
        box = cv2.boundingRect(contour)
        if boxes is not None:
            boxes.append(box)
        if box[2] * box[3] * cell**2 < grid.min_area_px:
            continue
        moments = cv2.moments(contour)
        if moments["m00"]:
            x, y = moments["m10"] / moments["m00"] + 0.5, moments["m01"] / moments["m00"] + 0.5
        else:
            x, y = box[0] + box[2] / 2, box[1] + box[3] / 2
        area_px = (moments["m00"] + box[2] + box[3]) * cell**2
        blobs.append(Blob(contour, box, left + x * cell, top + y * cell, area_px))
    return blobs
