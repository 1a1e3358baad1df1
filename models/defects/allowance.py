"""Checks that answer pixel by pixel, and how much of their answer good parts give at each place."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import cv2
import numpy as np

from models.base.pictures import Picture
from models.classifiers.stored import Stored
from models.defects.evidence import Affine, Evidence, Heat, onto_standard, onto_view, peak, size_of
from models.defects.standard import Placed
from models.parts import View

USUAL_SHARE = 0.98
FEW_NOTES = 5
"""With fewer good samples than this, the built-in limit is never tightened."""
OUTSIDE_AREA = 1e6


@dataclass(frozen=True, eq=False)
class Response:
    heat: Heat
    to_view: Affine
    standard: Picture | None = None


class Filter(Stored):
    """Its response is 1 at the limit that serves when nothing is taught."""

    LEAST_ALLOWANCE: ClassVar[float]
    """However clean the good parts are."""

    def respond(self, placed: Placed) -> Response:
        raise NotImplementedError


@dataclass(eq=False)
class Allowance(Stored):
    filter: Filter
    usual: np.ndarray
    """The size of the standard picture. An edge or a stamp that all good parts have is no defect."""

    def look(self, placed: Placed) -> Evidence:
        response = self.filter.respond(placed)
        heat = response.heat
        if self.usual.min() < self.usual.max():
            heat = heat * onto_view(1 / self.usual, response.to_view, size_of(heat))
        elif self.usual[0, 0] != 1:
            heat = heat / self.usual[0, 0]
        return Evidence(peak(heat), lambda: heat, response.standard)


def note_response(filter: Filter, placed: Placed) -> np.ndarray:
    """The greatest response near each pixel of the standard picture."""
    response = filter.respond(placed)
    reach = 2 * math.ceil(np.linalg.norm(response.to_view[:, :2], 2) + 1) + 1
    heat = cv2.dilate(np.abs(response.heat), np.ones((reach, reach), np.uint8))
    return onto_standard(heat, response.to_view, size_of(placed.mask), cv2.BORDER_REPLICATE)


def fit_allowance(filter: Filter, notes: Sequence[np.ndarray], area: np.ndarray) -> Allowance:
    usual = np.ones(area.shape, np.float32)
    if notes:
        rank = math.ceil(USUAL_SHARE * (len(notes) - 1))
        usual = cv2.dilate(np.partition(np.array(notes), rank, axis=0)[rank], None)
        typical = np.median(usual[usual > 0.1]) if usual.max() > 0.1 else 0
        usual = np.maximum(
            usual, max(float(typical), filter.LEAST_ALLOWANCE if len(notes) >= FEW_NOTES else 1)
        )
    return Allowance(filter, np.where(area > 0, usual, np.float32(OUTSIDE_AREA)))


def without_belt(view: View, bright_part: bool) -> Picture:
    """The part on plain black or white, so that its outline shows and the belt's texture does not."""
    plain = np.full_like(view.image, 0 if bright_part else 255)
    return cv2.copyTo(view.image, view.mask, plain)


def is_bright(view: View) -> bool:
    return max(cv2.mean(view.image, view.mask)) > 80
