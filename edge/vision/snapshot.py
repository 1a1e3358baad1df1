"""What the vision shows of itself, for calibration and for people. Nothing here changes it."""

from dataclasses import dataclass

import cv2
import numpy as np

from edge.cameras.camera import Frame
from edge.parts import Reason, SeenPart
from edge.vision.evidence import ANY, STRONG, TINTED, VIVID
from edge.vision.geometry import Box, Geometry
from edge.vision.grid import Grid
from edge.vision.moving_belt import MovingBelt
from edge.vision.settings import Direction
from models.base.pictures import Picture
from models.geometry import centroid
from models.parts import View

Point = tuple[int, int]
Captions = dict[int, list[tuple[SeenPart, str | None, Reason | None]]]
"""The label and reason of each decided part in view, by its number."""


@dataclass(frozen=True, slots=True, eq=False)
class Snapshot:
    """In pixels of the straightened picture. The belt's figures are 0 while it is being learnt."""

    frame: Frame | None
    geometry: Geometry
    roi: Box | None
    """What is really watched; None before the first frame."""
    direction: Direction | None
    learning: bool = True
    travel_px: float = 0.0
    speed_px_s: float = 0.0
    frame_period_s: float = 0.0
    coasting: bool = False
    by_encoder: bool = False
    entry_px: float = 0.0
    """Where parts come into view, past the datum line; so it is negative."""
    decision_px: float = 0.0
    """Where they are due to be decided."""

    @property
    def vertical(self) -> bool:
        return self.direction in ("up", "down")


@dataclass(frozen=True)
class Outline:
    points: list[Point]
    decided: bool = False
    label: str | None = None
    reason: Reason | None = None
    """The router may yet reject the part."""


@dataclass(frozen=True)
class Overlay:
    """In pixels of the latest straightened picture."""

    outlines: list[Outline]
    roi: Box | None
    datum: tuple[Point, Point] | None
    direction: Direction | None


def snapshot_of(
    frame: Frame | None, geometry: Geometry, grid: Grid | None, belt: MovingBelt | None
) -> Snapshot:
    if belt is None:
        return Snapshot(frame, geometry, grid.roi if grid else None, geometry.direction)
    return Snapshot(
        frame,
        geometry,
        belt.grid.roi,
        belt.heading.direction,
        learning=False,
        travel_px=belt.travel_px,
        speed_px_s=belt.speed_px_s,
        frame_period_s=belt.period_s,
        coasting=belt.coasting,
        by_encoder=belt.encoder_start_mm is not None,
        entry_px=belt.tracker.view[0],
        decision_px=belt.tracker.decision_px,
    )


def stages_of(belt: MovingBelt, cells: Picture, mask: Picture) -> dict[str, Picture]:
    """Small pictures of the ROI, from the learnt belt to the mask of the parts."""
    model, bits = belt.segmenter.belt, belt.segmenter.compare(cells)
    difference = np.zeros((*bits.shape, 3), np.uint8)
    for bit, colour in ((ANY, 90), (TINTED, (20, 110, 150)), (STRONG, 255), (VIVID, (40, 190, 255))):
        difference[bits & bit > 0] = colour
    return {
        "1 learnt belt": np.clip(model.picture * model.gain, 0, 255).astype(np.uint8),
        "2 difference (amber: in colour)": difference,
        "3 opened and closed": mask,
    }


def overlay_of(geometry: Geometry, belt: MovingBelt | None, captions: Captions) -> Overlay:
    if belt is None:
        return Overlay([], geometry.roi, None, geometry.direction)
    heading, outlines, centres = belt.heading, [], []
    for track in tuple(belt.tracker.tracks):
        decided = tuple(captions.get(track.number, ()))
        centres.append(heading.to_frame(belt.travel_px - track.spot.place, track.spot.across))
        for part, label, reason in decided:
            along, across = part.place_px
            centre = heading.to_frame(belt.travel_px - along, across) if len(decided) > 1 else centres[-1]
            outlines.append(Outline(_around(part.views[0], centre), True, label, reason))
        if not decided and not track.misses:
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
