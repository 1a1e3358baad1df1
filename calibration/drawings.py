"""Pictures of what each step found."""

from collections.abc import Iterable, Sequence

import cv2
import numpy as np

from calibration.meters import WHITE, brightest_channel
from edge.calibration import datum_px
from edge.vision.geometry import Geometry
from models.base.pictures import Picture, as_colour
from models.parts import View

GREEN, YELLOW, RED, MAGENTA = (80, 255, 80), (0, 230, 255), (0, 0, 255), (255, 0, 255)
BLUE = (255, 110, 0)
ARROWS = {"left": (-1, 0), "right": (1, 0), "up": (0, -1), "down": (0, 1)}


def belt_drawing(picture: Picture, geometry: Geometry, views: Iterable[View] = ()) -> Picture:
    """The ROI, the datum line, the direction and the parts of this frame. What is not watched is tinted."""
    canvas, pen = as_colour(picture).copy(), _pen_px(picture)
    x, y, w, h = geometry.roi or (0, 0, *picture.shape[1::-1])
    watched = np.zeros(picture.shape[:2], bool)
    watched[y : y + h, x : x + w] = True
    if geometry.belt_mask is not None:
        watched &= geometry.belt_mask > 0
    canvas[~watched] = canvas[~watched] // 2 + (0, 0, 60)
    cv2.rectangle(canvas, (x, y, w, h), GREEN, pen)
    if geometry.direction:
        step, datum = np.array(ARROWS[geometry.direction]), round(datum_px(geometry))
        ends = np.array([(datum, y), (datum, y + h)] if step[0] else [(x, datum), (x + w, datum)])
        cv2.line(canvas, *ends.tolist(), YELLOW, pen)
        start = ends.sum(axis=0) // 2
        cv2.arrowedLine(
            canvas, start.tolist(), (start + step * min(w, h) // 3).tolist(), YELLOW, 2 * pen, tipLength=0.3
        )
    for view in views:
        if view.frame is picture:
            outlines, _ = cv2.findContours(
                view.mask, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE, offset=view.origin
            )
            cv2.drawContours(canvas, outlines, -1, MAGENTA, pen)
    return canvas


def lighting_drawing(picture: Picture, geometry: Geometry, field: np.ndarray) -> Picture:
    """Clipped pixels in blue, and each tile's share of the brightest tile's light."""
    marked = as_colour(picture).copy()
    marked[brightest_channel(picture) >= WHITE] = BLUE
    canvas = belt_drawing(marked, Geometry(roi=geometry.roi, belt_mask=geometry.belt_mask))
    x, y, w, h = geometry.roi or (0, 0, *picture.shape[1::-1])
    font = cv2.FONT_HERSHEY_SIMPLEX, min(w / 1400, h / 500) + 0.15
    for (row, column), level in np.ndenumerate(field / max(np.nanmax(field), 1)):
        if not np.isnan(level):
            place = x + int((column + 0.2) * w / len(field)), y + int((row + 0.6) * h / len(field))
            ink = (0, 0, 0) if field[row, column] > 150 else GREEN
            cv2.putText(canvas, f"{100 * level:.0f}", place, *font, ink, _pen_px(picture), cv2.LINE_AA)
    return canvas


def board_drawing(picture: Picture, corners: np.ndarray) -> Picture:
    canvas, pen = as_colour(picture).copy(), _pen_px(picture)
    for corner in corners.round().astype(int).tolist():
        cv2.circle(canvas, corner, 3 * pen, RED, pen, cv2.LINE_AA)
    return canvas


def captioned(canvas: Picture, lines: Sequence[str]) -> Picture:
    size = max(canvas.shape[1] / 1500, 0.35)
    line_px = round(40 * size)
    band = np.zeros((line_px * len(lines) + line_px // 2, canvas.shape[1], 3), np.uint8)
    for number, line in enumerate(lines, 1):
        cv2.putText(
            band, line, (6, number * line_px), cv2.FONT_HERSHEY_SIMPLEX, size, (255,) * 3, 1, cv2.LINE_AA
        )
    return np.vstack([as_colour(canvas), band])


def _pen_px(picture: Picture) -> int:
    return max(1, round(max(picture.shape) / 900))
