"""What the vision shows of itself, for calibration and for people. Nothing here changes it."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from edge.cameras.camera import Frame
from edge.faults import Fault
from edge.parts import Reason, SeenPart
from edge.vision.belt import Belt
from edge.vision.geometry import Box, Geometry
from edge.vision.settings import Direction
from edge.vision.sighting import contour_around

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
    misread: bool = False
    """The direction or tilt was misread at first, so the first parts may be missed or counted twice."""
    doubts: tuple[Fault, ...] = ()
    """Why the count of all parts so far cannot be trusted."""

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
    frame: Frame | None, geometry: Geometry, roi: Box | None, belt: Belt | None, stops: Iterable[Fault]
) -> Snapshot:
    """`stops` are the faults that have stopped the sorting so far."""
    if belt is None:
        return Snapshot(frame, geometry, roi, geometry.direction, doubts=tuple(stops))
    travel = belt.travel
    return Snapshot(
        frame,
        geometry,
        belt.roi,
        belt.heading.direction,
        learning=False,
        travel_px=travel.px,
        speed_px_s=travel.speed_px_s,
        frame_period_s=travel.period_s,
        coasting=travel.coasting,
        by_encoder=travel.encoder_start_mm is not None,
        entry_px=belt.view[0],
        decision_px=belt.decision_px,
        doubts=tuple(dict.fromkeys(filter(None, (belt.doubt.verdict, *stops)))),
    )


def overlay_of(geometry: Geometry, belt: Belt | None, captions: Captions) -> Overlay:
    if belt is None:
        return Overlay([], geometry.roi, None, geometry.direction)
    heading, outlines = belt.heading, []
    for number, centre, contour in belt.in_view():
        decided = tuple(captions.get(number or 0, ()))
        for part, label, reason in decided:
            along, across = part.place_px
            own = heading.to_frame(belt.travel.px - along, across) if len(decided) > 1 else centre
            outlines.append(Outline(_points(contour_around(part.views[0], own)), True, label, reason))
        if not decided and contour is not None:
            outlines.append(Outline(_points(contour)))
    _, _, low, high = heading.extent(belt.roi)
    start, end = _points(np.array([heading.to_frame(0, across) for across in (low, high)]))
    return Overlay(outlines, belt.roi, (start, end), heading.direction)


def _points(contour: np.ndarray) -> list[Point]:
    return [(x, y) for x, y in np.rint(contour).astype(int).tolist()]
