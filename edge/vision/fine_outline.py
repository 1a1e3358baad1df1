"""Cuts a piece of a studied view out of the frame, at full resolution."""

import math

import cv2
import numpy as np

from edge.parts import Flaw
from edge.vision.appearance import Backdrop, own_cues, tones_of
from edge.vision.finder import Finder, Finding, Piece
from edge.vision.morphology import closed, grow, opened
from edge.vision.scene import Lookout
from edge.vision.sighting import Sighting
from models.base.pictures import Picture
from models.geometry import centroid
from models.parts import View

SMALLEST_BORE = 1 / 25
"""Of the part's area."""


def fine_outline(
    frame: Picture, piece: Piece, finding: Finding, finder: Finder, lookout: Lookout, mm_per_px: float | None
) -> Sighting:
    """Judges each of the frame's own pixels near the piece, with the cues of the cells around it."""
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
    if not piece.stranger:
        tones = tones_of(cv2.GaussianBlur(image, (3, 3), 0)) - finding.light
        backdrop = Backdrop(enlarged(finder.backdrop.usual[cells]), enlarged(finder.backdrop.spread[cells]))
        cues = np.dstack([own_cues(tones, backdrop), enlarged(finding.cues[cells][..., 4:])])
        near = cv2.compare(
            enlarged(own | (grow(own, 3) & cv2.compare(numbers, 0, cv2.CMP_EQ))), 127, cv2.CMP_GT
        )
        fine = opened(closed(cv2.compare(finder.look.odds(cues), 0, cv2.CMP_GT) & near, 3), 3)
        mask = _largest(fine) if cv2.countNonZero(fine) > 0.6 * cv2.countNonZero(mask) else mask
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
