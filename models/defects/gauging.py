"""Gauging: a part's length, width and hole against their tolerances."""

import math
import statistics
from collections.abc import Mapping, Sequence

import cv2

from models.defects.standard import holes_of
from models.outline import measure
from models.parts import Defect, View

LEAST_OUT_OF_TOLERANCE = 1.001


def dimensions_mm(view: View, mm_per_px: float) -> dict[str, float]:
    """The hole's diameter is that of a circle of the largest hole's area; 0 if there is none."""
    length_px, width_px = measure(view.mask)
    holes = holes_of(view.mask)
    # A hole's contour runs through the part's pixels around it, which adds 0.9 px on average.
    hole_px = 2 * math.sqrt(cv2.contourArea(holes[0]) / math.pi) - 0.9 if holes else 0
    return {"length": length_px * mm_per_px, "width": width_px * mm_per_px, "hole": hole_px * mm_per_px}


def gauge(views: Sequence[View], tolerances: Mapping[str, tuple[float, float]]) -> list[Defect]:
    """A defect around the part for each dimension out of tolerance. It scores 1 at the tolerance's edge."""
    if not tolerances:
        return []
    x, y, w, h = cv2.boundingRect(views[0].mask)
    box = (x + views[0].origin[0], y + views[0].origin[1], w, h)
    measured = [dimensions_mm(view, view.mm_per_px) for view in views if view.mm_per_px]
    if not measured:
        return [Defect(*box, "no_scale", LEAST_OUT_OF_TOLERANCE)]
    defects = []
    for name, (least, most) in tolerances.items():
        value = statistics.median(each[name] for each in measured)
        if not least <= value <= most:
            score = max(abs(2 * value - least - most) / (most - least), LEAST_OUT_OF_TOLERANCE)
            defects.append(Defect(*box, name, round(score, 3), round(value, 2)))
    return defects
