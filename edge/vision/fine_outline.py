"""Cuts a piece of a studied view out of the frame, at full resolution."""

import math

import cv2
import numpy as np

from edge.parts import Flaw
from edge.vision.appearance import novel, tones_of
from edge.vision.finder import Finding, Piece
from edge.vision.morphology import closed, grow, opened
from edge.vision.scene import Lookout
from edge.vision.sighting import Sighting
from models.base.pictures import Picture
from models.geometry import centroid
from models.parts import View

SMALLEST_BORE = 1 / 25
"""Of the part's area."""


def fine_outline(
    frame: Picture, piece: Piece, finding: Finding, lookout: Lookout, mm_per_px: float | None
) -> Sighting:
    """Gives each pixel near the piece's rim to the side, part or backdrop, whose tones it is nearer to."""
    x, y, w, h = cv2.boundingRect(piece.pixels)
    margin, (columns, rows) = 2 + max(w, h) // 12, lookout.size
    cells = np.s_[
        max(y - margin, 0) : min(y + h + margin, rows), max(x - margin, 0) : min(x + w + margin, columns)
    ]
    left, top, width, height = lookout.within(cells).roi

    def enlarged(small: np.ndarray) -> np.ndarray:
        return cv2.resize(small, (width, height))

    numbers = finding.numbers[cells]
    own = cv2.compare(numbers, int(finding.numbers[piece.where][0]), cv2.CMP_EQ)
    image, mask = frame[top : top + height, left : left + width], cv2.compare(enlarged(own), 127, cv2.CMP_GT)
    shown = novel(finding.cues[cells]) if piece.stranger else cv2.compare(finding.odds[cells], 0, cv2.CMP_GT)
    body, others = own & shown, cv2.compare(numbers, 0, cv2.CMP_GT) & ~own
    inner, outer = cv2.erode(body, None), ~grow(body | others, 3)
    tones, distances = tones_of(cv2.GaussianBlur(image, (3, 3), 0)), []
    for side in (inner | body // 64, outer):  # a thin part has no inner cells
        weights = cv2.merge([side.astype(np.float32) + 1e-3] * 3)
        usual = cv2.blur(finding.tones[cells] * weights, (7, 7)) / cv2.blur(weights, (7, 7)) + finding.light
        distances.append(cv2.transform((tones - enlarged(usual)) ** 2, np.ones((1, 3), np.float32)))
    near, sure = (cv2.compare(enlarged(each), 127, cv2.CMP_GT) for each in (grow(body, 5) & ~others, inner))
    fine = opened(closed(sure | (near & cv2.compare(distances[0], distances[1], cv2.CMP_LT)), 3), 3)
    mask = _largest(fine) if cv2.countNonZero(fine) > 0.5 * cv2.countNonZero(mask) else mask
    x, y, w, h = cv2.boundingRect(mask)
    view = View(
        cv2.convertScaleAbs(image, alpha=math.exp(-finding.light[0])), mask, mm_per_px, (left, top), frame
    )
    centre_x, centre_y = np.add(centroid(mask), (left, top)).tolist()
    flaw: Flaw | None = "partial" if piece.touches_edge(finding.odds.shape) else None
    return Sighting(
        view, flaw, (left + x, top + y, w, h), centre_x, centre_y, cv2.countNonZero(mask), False, False
    )


def _largest(mask: Picture) -> Picture:
    """The largest piece, with its bores but without pinholes."""
    contours, tree = cv2.findContours(mask, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)
    areas = [cv2.contourArea(contour) for contour in contours]
    outer = int(np.argmax(areas))
    bores = [
        contour
        for contour, area, parent in zip(contours, areas, tree[0, :, 3], strict=True)
        if parent == outer and area > SMALLEST_BORE * areas[outer]
    ]
    return cv2.drawContours(np.zeros_like(mask), [contours[outer], *bores], -1, 255, cv2.FILLED)
