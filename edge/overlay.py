"""What the line sees in its latest frame, as outlines and drawn."""

from dataclasses import dataclass

import cv2
import numpy as np

from edge.line import Line
from edge.parts import Reason
from edge.vision.geometry import Box
from edge.vision.moving_belt import MovingBelt
from edge.vision.settings import Direction
from models.base.pictures import Picture, as_colour
from models.geometry import centroid
from models.parts import View

GOOD, REJECTED, UNDECIDED, GUIDE = (110, 220, 70), (80, 80, 255), (235, 235, 235), (255, 200, 70)
Point = tuple[int, int]


@dataclass(frozen=True)
class Outline:
    points: list[Point]
    decided: bool = False
    label: str | None = None
    reason: Reason | None = None
    """Vision's; the router may yet reject the part."""


@dataclass(frozen=True)
class Overlay:
    """In pixels of `line.watcher.frame`."""

    outlines: list[Outline]
    roi: Box | None
    datum: tuple[Point, Point] | None
    direction: Direction | None


def overlay_of(line: Line) -> Overlay:
    """Only reads, so another thread may call it."""
    belt = line.watcher.belt
    if belt is None:
        return Overlay([], line.watcher.geometry.roi, None, line.watcher.direction)
    heading, outlines, centres = belt.heading, [], []
    for track in tuple(belt.tracker.tracks):
        verdicts = line.verdicts.get(track.number, [])
        centres.append(heading.to_frame(belt.travel_px - track.spot.place, track.spot.across))
        for verdict in verdicts:
            spot = verdict.spot if len(verdicts) > 1 else track.spot
            points = _around(verdict.views[0], heading.to_frame(belt.travel_px - spot.place, spot.across))
            outlines.append(Outline(points, True, verdict.label, verdict.reason))
        if not verdicts and not track.misses:
            outlines.append(Outline(_around(track.sightings[-1].view, centres[-1])))
    _, _, low, high = heading.extent(belt.grid.roi)
    start, end = (heading.to_frame(0, across) for across in (low, high))
    datum = (round(start[0]), round(start[1])), (round(end[0]), round(end[1]))
    return Overlay(outlines + _approaching(belt, centres), belt.grid.roi, datum, heading.direction)


def _around(view: View, centre: tuple[float, float]) -> list[Point]:
    contour = max(cv2.findContours(view.mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0], key=len)
    shift = np.subtract(centre, centroid(view.mask)) + 0.5  # a contour runs through pixel centres
    return np.rint(cv2.approxPolyDP(contour, 1, True)[:, 0] + shift).astype(int).tolist()


def _approaching(belt: MovingBelt, taken: list[tuple[float, float]]) -> list[Outline]:
    """The blobs that are still too far upstream to have been outlined."""
    looked_px, blobs = belt.last_look
    grid, heading, outlines = belt.grid, belt.heading, []
    moved = np.subtract(heading.to_frame(belt.travel_px - looked_px, 0), heading.to_frame(0, 0))
    for blob in blobs:
        x, y, w, h = grid.to_frame(blob.cells)
        outlined = any(0 <= cx - moved[0] - x <= w and 0 <= cy - moved[1] - y <= h for cx, cy in taken)
        if not outlined and heading.to_belt(blob.x, blob.y)[0] < belt.tracker.first_outline_px:
            points = (blob.contour[:, 0] + 0.5) * grid.cell_px + grid.roi[:2] + moved
            outlines.append(Outline(points.astype(int).tolist()))
    return outlines


def draw(picture: Picture, overlay: Overlay, caption: str = "") -> Picture:
    canvas = as_colour(picture).copy()
    size = max(max(canvas.shape[:2]) / 1280, 0.6)
    thickness = max(round(2 * size), 1)
    if overlay.roi:
        cv2.rectangle(canvas, overlay.roi, GUIDE, 1)
    if overlay.datum:
        cv2.line(canvas, *overlay.datum, GUIDE, thickness, cv2.LINE_AA)
    for outline in overlay.outlines:
        colour = UNDECIDED if not outline.decided else REJECTED if outline.reason else GOOD
        points = np.array(outline.points, np.int32)
        cv2.polylines(canvas, [points], True, colour, thickness if outline.decided else 1, cv2.LINE_AA)
        if text := ": ".join(filter(None, (outline.label, outline.reason))):
            _tag(canvas, text, (int(points[:, 0].min()), int(points[:, 1].min()) - 6), colour, size)
    if caption:
        _tag(canvas, caption, (8, 0), UNDECIDED, size)
    return canvas


def _tag(canvas: Picture, text: str, at: Point, colour: tuple[int, int, int], size: float) -> None:
    (width, height), below = cv2.getTextSize(text, cv2.FONT_HERSHEY_SIMPLEX, 0.65 * size, 1)
    x, y = at[0], max(at[1] - below, height + 8)
    cv2.rectangle(canvas, (x - 4, y - height - 3), (x + width + 4, y + below + 1), colour, cv2.FILLED)
    cv2.putText(canvas, text, (x, y), cv2.FONT_HERSHEY_SIMPLEX, 0.65 * size, (20, 20, 20), 1, cv2.LINE_AA)
