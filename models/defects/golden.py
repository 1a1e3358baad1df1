"""`template` for flat things: the difference from a golden picture."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from models.base.pictures import Picture, as_grey
from models.defects.baseline import Filter, Response, is_bright, without_belt
from models.defects.evidence import Heat, magnify, size_of
from models.defects.fixture import Aligned
from models.defects.registration import GOOD_FIT, Coarse, Registration, find_fit, lay_over
from models.parts import View, is_surface

MOST_GOLDENS = 4
SPECK_PX = 1.5
LIMIT = 0.6
"""The share of a speck-sized neighbourhood that has to differ."""
NOISE_WIDTHS = 5
CLEAR_GREY_LEVELS = (20, 50)
"""The least and the most that a pixel away from edges has to differ by, whatever the noise."""


def difference(photo: Picture, golden: Picture, reach: Picture) -> Heat:
    """How much of each neighbourhood is clearly outside what the golden has within a pixel of there."""
    low, high = cv2.erode(golden, None), cv2.dilate(golden, None)
    noise = 1.48 * float(np.median(cv2.absdiff(photo[::9, ::9], golden[::9, ::9])))
    # An edge that is a little sharper or further than the golden's differs by a share of its contrast.
    contrast = cv2.subtract(cv2.dilate(high, None), cv2.erode(low, None))
    clear = cv2.convertScaleAbs(
        contrast, alpha=0.4, beta=float(np.clip(NOISE_WIDTHS * noise, *CLEAR_GREY_LEVELS))
    )
    sides = []
    for excess in (cv2.subtract(photo, high), cv2.subtract(low, photo)):
        share = cv2.divide(excess, clear, scale=255)
        if share.ndim == 3:
            blue, green, red = cv2.split(share)
            share = cv2.max(cv2.max(blue, green), red)
        share = cv2.GaussianBlur(cv2.bitwise_and(share, reach), (9, 9), SPECK_PX)
        # The wider term ranks a large defect above a small one.
        sides.append(cv2.addWeighted(share, 0.8, cv2.blur(share, (11, 11)), 0.2, 0))
    brighter, darker = sides
    darker_wins = cv2.compare(darker, brighter, cv2.CMP_GT)
    heat = cv2.subtract(brighter & ~darker_wins, darker & darker_wins, dtype=cv2.CV_32F)
    heat *= 1 / (255 * LIMIT)
    return heat


@dataclass(eq=False)
class Golden(Filter):
    LEAST_BASELINE = 0.7

    picture: Picture
    bright_part: bool = True
    mm_per_px: float | None = None
    other_face: Golden | None = None

    def respond(self, aligned: Aligned) -> Response:
        photo = without_belt(aligned.view, self.bright_part)
        coarse = Coarse(photo)
        golden, fit = self.best_face(coarse, aligned.view.mm_per_px)
        if golden.ndim != photo.ndim:
            golden, photo = as_grey(golden), as_grey(photo)
        laid, reach = lay_over(golden, photo, coarse, fit.to_photo)
        if not is_surface(aligned.view):
            return Response(difference(photo, laid, reach | aligned.view.mask), aligned.to_view, laid)
        to_view = fit.to_photo @ magnify(*np.divide(size_of(golden), size_of(aligned.mask)))
        return Response(difference(photo, laid, reach), to_view, laid)

    def best_face(self, photo: Coarse, mm_per_px: float | None) -> tuple[Picture, Registration]:
        picture = self.picture
        if self.mm_per_px and mm_per_px and self.mm_per_px != mm_per_px:
            zoom = self.mm_per_px / mm_per_px
            picture = cv2.resize(picture, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)
        faces = [(picture, find_fit(picture, photo))]
        if self.other_face:
            faces.append(self.other_face.best_face(photo, mm_per_px))
        return max(faces, key=lambda face: face[1].correlation)


def choose_goldens(views: Sequence[View]) -> tuple[Golden, list[int]] | None:
    """One view of each face, and which they are. None if there are too many: then nothing repeats."""
    bright = is_bright(views[0])
    golden = None
    chosen: list[int] = []
    for number, view in enumerate(views):
        picture = without_belt(view, bright)
        if golden is None or golden.best_face(Coarse(picture), view.mm_per_px)[1].correlation < GOOD_FIT:
            if len(chosen) == MOST_GOLDENS:
                return None
            golden = Golden(picture, bright, view.mm_per_px, golden)
            chosen.append(number)
    assert golden is not None
    return golden, chosen
