"""Checks that answer pixel by pixel, and how much of their answer good parts give at each place."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import cv2
import numpy as np

from models.base.pictures import Picture
from models.defects.evidence import Affine, Evidence, Heat, onto_aligned, onto_view, peak, size_of
from models.defects.fixture import Aligned
from models.parts import View, is_surface
from models.stored import Stored

USUAL_SHARE, NOW_AND_THEN = 0.98, 0.997
SLACK_PX, SURFACE_SLACK_PX = 1, 3
"""How far a usual response wanders, in aligned pixels. Nothing fixes where a surface lies."""
FEW_PARTS = 5
"""With fewer good samples than this, the built-in limit is never tightened."""
OUTSIDE_AREA = 1e6


@dataclass(frozen=True, eq=False)
class Response:
    heat: Heat
    to_view: Affine
    golden: Picture | None = None


class Filter(Stored):
    """Its response is 1 at the limit that serves when nothing is taught."""

    LEAST_BASELINE: ClassVar[float]
    """However clean the good parts are."""

    def respond(self, aligned: Aligned) -> Response:
        raise NotImplementedError


@dataclass(eq=False)
class Baseline(Stored):
    filter: Filter
    usual: np.ndarray
    """The aligned picture × bright and dark. An edge or a stamp that all good parts have is no defect."""

    def run(self, aligned: Aligned) -> Evidence:
        response = self.filter.respond(aligned)
        heat = response.heat
        if (self.usual != 1).any():
            bright, dark = cv2.split(onto_view(1 / self.usual, response.to_view, size_of(heat)))
            heat = np.maximum(heat, 0) * bright + np.minimum(heat, 0) * dark
        return Evidence(peak(heat), lambda: heat, response.to_view, response.golden)


def measure_response(filter: Filter, aligned: Aligned) -> np.ndarray:
    """The greatest bright and dark response near each pixel of the aligned picture."""
    response = filter.respond(aligned)
    slack_px = SURFACE_SLACK_PX if is_surface(aligned.view) else SLACK_PX
    reach = 2 * math.ceil(np.linalg.norm(response.to_view[:, :2], 2) * slack_px + 1) + 1
    sides = cv2.dilate(cv2.merge([response.heat, -response.heat]), np.ones((reach, reach), np.uint8))
    return onto_aligned(sides, response.to_view, size_of(aligned.mask), cv2.BORDER_REPLICATE)


def fit_baseline(filter: Filter, notes: Sequence[np.ndarray], area: np.ndarray) -> Baseline:
    usual, outside = np.ones((*area.shape, 2), np.float32), area == 0
    if notes:
        stack, rank = np.stack(notes, axis=-1), math.ceil(USUAL_SHARE * (len(notes) - 1))
        usual = cv2.dilate(np.partition(stack, rank)[..., rank], None)
        typical = float(np.median(usual[usual > 0.1])) if usual.max() > 0.1 else 0
        usual = np.maximum(usual, max(typical, filter.LEAST_BASELINE if len(notes) >= FEW_PARTS else 1))
        # Lint that good parts have now and then is bright, say. That must not dull the eye for dark cracks.
        peaks = (stack[~outside] / usual[~outside][..., None]).max(axis=0)
        usual *= np.maximum(np.quantile(peaks, NOW_AND_THEN, axis=1), 1)
    usual[outside] = OUTSIDE_AREA
    return Baseline(filter, usual)


def without_belt(view: View, bright_part: bool) -> Picture:
    """The part on plain black or white, so that its outline shows and the belt's texture does not."""
    plain = np.full_like(view.image, 0 if bright_part else 255)
    return cv2.copyTo(view.image, view.mask, plain)


def is_bright(view: View) -> bool:
    return max(cv2.mean(view.image, view.mask)) > 80
