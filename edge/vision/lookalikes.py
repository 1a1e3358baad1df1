"""Tells a part from a stain, a gleam, a rib or a place where hinge lines meet."""

from functools import cache, cached_property

import cv2
import numpy as np

from edge.vision.closeup import Closeup
from edge.vision.evidence import BRIGHTER, DARKER, DEEP, PALE, STRONG, TINTED, VIVID
from edge.vision.morphology import closed, opened, share_of
from edge.vision.texture import Texture
from models.base.pictures import Picture

PLAIN_CONTRAST = 30
"""Grey levels from which a thing is a part however blurred its edge is."""
DUST_CONTRAST = 22


class Candidate:
    def __init__(self, body: Picture, mask: Picture, closeup: Closeup) -> None:
        """`body` is its outline, filled; `mask` the pixels that differ from the belt."""
        self._body, self._seen, self._closeup = body, body & mask, closeup
        counts = cv2.calcHist([closeup.evidence], [0], self._seen, [128], [0, 128]).ravel()
        self._kinds = counts / max(cv2.countNonZero(self._seen), 1)

    @property
    def striking(self) -> bool:
        """Little of such a part can hide against the belt."""
        return self._share(STRONG | VIVID | PALE | DEEP) > 0.5 and self._contrast > PLAIN_CONTRAST

    @cached_property
    def _contrast(self) -> float:
        return float(cv2.mean(self._closeup.contrast, self._seen)[0])

    def slight(self, width_px: float) -> bool:
        return not (self.striking and self._thicker_than(width_px)) and not self._thicker_than(2 * width_px)

    def is_part(self, texture: Texture, least_width_px: float) -> bool:
        share = self._share
        blurred, area_px = self._closeup.blur_px > texture.sharp.blur_px, cv2.countNonZero(self._seen)
        if blurred and area_px < 2.5 * least_width_px**2 and self._contrast < DUST_CONTRAST:
            return False  # blurred, a grain of dust grows to a part's size
        if texture.hole_px and not self._thicker_than(texture.hole_px):
            return False
        if texture.mark_px > 1 and self._is_mark(texture):
            return False
        if (
            share(VIVID) > 0.2
            or share(PALE) > 0.5
            or share(STRONG if texture.coloured else STRONG | DEEP) > 0.3
        ):
            return self._contrast > PLAIN_CONTRAST or self._steep_rim(0.8) > 0.3
        if (
            texture.broad
            and share(STRONG) * area_px > least_width_px**2 / 5
            and self._contrast > DUST_CONTRAST / 1.5
        ):
            return True  # more than dust, on a belt too rough to gleam
        if blurred and share(BRIGHTER | TINTED) < 0.3:
            return False  # blurred, a dark stain has as good an edge as a part
        gleams = share(DARKER) < 0.03 and share(STRONG) < 0.1 and not (texture.broad or texture.mark_px > 1)
        if gleams and not self._thicker_than(least_width_px):
            return False
        return self._steep_rim(1.3) > 0.6 - 0.25 * share(TINTED)

    def _steep_rim(self, times_the_belt: float) -> float:
        rim = cv2.subtract(self._body, cv2.erode(self._body, None))
        closeup = self._closeup
        return share_of(cv2.compare(closeup.steepness, times_the_belt * closeup.edge_levels, cv2.CMP_GE), rim)

    def _is_mark(self, texture: Texture) -> bool:
        share = self._share
        if not texture.coloured:
            return share(BRIGHTER | VIVID) < 0.1 and not self._thicker_than(1.3 * texture.mark_px)
        if share(DEEP | STRONG | PALE | VIVID) < 0.6:
            return True
        return share(VIVID) < 0.2 and not self._thicker_than(
            (1 if share(PALE) > 0.5 else 2.5) * texture.mark_px
        )

    def _share(self, bits: int) -> float:
        return float(self._kinds @ _kinds_with(bits))

    def _thicker_than(self, width_px: float) -> bool:
        return bool(cv2.countNonZero(opened(np.pad(closed(self._seen, 3), 1), int(width_px))))


@cache
def _kinds_with(bits: int) -> np.ndarray:
    return (np.arange(128) & bits > 0).astype(np.float32)
