"""What a check answers, and the blemishes in it."""

from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np

from models.base.pictures import Picture

Heat = np.ndarray
"""float32, the size of the view. Its magnitude is how unusual a pixel is; it is negative where too dark."""
Affine = np.ndarray
"""2 × 3, from pixels of an aligned picture to pixels of a view."""

MOST_BLEMISHES = 100
GAP = np.ones((5, 5), np.uint8)


@dataclass(frozen=True, eq=False)
class Evidence:
    score: float
    """The peak of the heat."""
    heat: Callable[[], Heat]
    """Drawn on demand, since a good part needs none."""
    to_view: Affine
    golden: Picture | None = None
    """The golden picture, laid over the view."""


@dataclass(frozen=True, eq=False)
class Blemish:
    """One connected patch of heat, in pixels of the view."""

    box: tuple[int, int, int, int]
    pixels: Picture
    """1 on the blemish, the size of its box."""
    score: float
    sign: int
    check: str

    @property
    def length_px(self) -> float:
        return 2 * cv2.minEnclosingCircle(cv2.findNonZero(self.pixels))[1] + 1

    def overlaps(self, other: Blemish) -> bool:
        a, b = self.box, other.box
        return all(a[i] < b[i] + b[i + 2] and b[i] < a[i] + a[i + 2] for i in (0, 1))


def peak(heat: Heat) -> float:
    return cv2.norm(heat, cv2.NORM_INF)


def find_blemishes(heat: Heat, outline: float, least_score: float, check: str) -> list[Blemish]:
    """The patches above `outline` that peak above `least_score`, worst first."""
    blemishes = []
    for sign, side in ((1, cv2.CMP_GE), (-1, cv2.CMP_LE)):
        hot = cv2.morphologyEx(cv2.compare(heat, sign * outline, side), cv2.MORPH_CLOSE, GAP)
        contours, family = cv2.findContours(hot, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)
        for number, contour in enumerate(contours):
            if family[0, number, 3] >= 0:  # a hole
                continue
            x, y, w, h = box = cv2.boundingRect(contour)
            pixels = cv2.drawContours(np.zeros((h, w), np.uint8), [contour], 0, 1, -1, offset=(-x, -y))
            pixels &= hot[y : y + h, x : x + w]
            score = cv2.norm(heat[y : y + h, x : x + w], cv2.NORM_INF, pixels)
            if score >= least_score:
                blemishes.append(Blemish(box, pixels, score, sign, check))
    return sorted(blemishes, key=lambda blemish: -blemish.score)[:MOST_BLEMISHES]


def size_of(picture: np.ndarray) -> tuple[int, int]:
    return picture.shape[1], picture.shape[0]


def magnify(zoom_x: float, zoom_y: float) -> np.ndarray:
    """3 × 3: where a pixel goes when its picture is resized."""
    return np.array([[zoom_x, 0, (zoom_x - 1) / 2], [0, zoom_y, (zoom_y - 1) / 2], [0, 0, 1]])


def onto_view(picture: np.ndarray, to_view: Affine, size: tuple[int, int]) -> np.ndarray:
    return cv2.warpAffine(picture, to_view, size, borderMode=cv2.BORDER_REPLICATE)


def onto_aligned(
    picture: np.ndarray, to_view: Affine, size: tuple[int, int], border: int = cv2.BORDER_CONSTANT
) -> np.ndarray:
    return cv2.warpAffine(
        picture, to_view, size, flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, borderMode=border
    )
