"""Draws what an inspection saw over the photo."""

from collections.abc import Sequence

import cv2
import numpy as np

from models.base.pictures import Picture, as_colour
from models.defects.checks import Look
from models.parts import Defect

COLD, HOT = 0.6, 1.3
"""As shares of the limit: where the tint starts, and where it is fully red."""
_RAMP = np.linspace(0, 1, 256)
_COLOURS = np.column_stack([0 * _RAMP, 255 * np.clip(1.6 - 1.8 * _RAMP, 0, 1), 255 + 0 * _RAMP]).astype(
    np.uint8
)
BOX_COLOUR, AREA_COLOUR = (255, 130, 0), (0, 200, 0)


def draw_heat_map(photo: Picture, looks: Sequence[Look], defects: Sequence[Defect]) -> Picture:
    """Yellow is near the limit and red beyond it. Defects are boxed in blue, an inspected area in green."""
    picture, pen = as_colour(photo).copy(), 1 + max(photo.shape) // 1000
    for look in looks:
        warmth = cv2.convertScaleAbs(np.maximum(look.heat() - COLD, 0), alpha=255 / (HOT - COLD))
        (left, top), (height, width) = look.view.origin, warmth.shape
        under = picture[top : top + height, left : left + width]
        share = np.minimum(warmth, 128) * np.float32(0.6 / 128)
        under[:] = cv2.blendLinear(cv2.applyColorMap(warmth, _COLOURS[:, None]), under, share, 1 - share)
        if not look.area.all():
            x, y, w, h = cv2.boundingRect(look.area)
            corners = np.array([[x, y, 1], [x + w, y, 1], [x + w, y + h, 1], [x, y + h, 1]]) - (0.5, 0.5, 0)
            corners = corners @ next(iter(look.evidence.values())).to_view.T + look.view.origin
            cv2.polylines(picture, [corners.astype(np.int32)], True, AREA_COLOUR, pen, cv2.LINE_AA)
    for each in defects:
        cv2.rectangle(picture, (each.x - 2, each.y - 2, each.w + 4, each.h + 4), BOX_COLOUR, pen)
        corner = (each.x, max(each.y - 5 * pen, 10 * pen))
        cv2.putText(
            picture, each.kind, corner, cv2.FONT_HERSHEY_SIMPLEX, 0.45 * pen, BOX_COLOUR, pen, cv2.LINE_AA
        )
    return picture
