"""Opening and closing of masks."""

from functools import cache

import cv2
import numpy as np

from models.base.pictures import Picture


@cache
def _element(size: int, rounded: bool) -> tuple[np.ndarray, np.ndarray]:
    """And its mirror image, so that an even size shifts nothing on the way back."""
    element = cv2.getStructuringElement(cv2.MORPH_ELLIPSE if rounded else cv2.MORPH_RECT, (size, size))
    return element, element[::-1, ::-1].copy()


def square(size: int) -> np.ndarray:
    return _element(size, False)[0]


def grow(mask: Picture, size: int) -> Picture:
    return cv2.dilate(mask, square(size))


def opened(mask: Picture, size: int) -> Picture:
    """Without whatever is narrower than `size`."""
    if size < 2:
        return mask
    there, back = _element(size, 3 < size < 24)  # a square is far quicker
    return cv2.dilate(cv2.erode(mask, there), back, anchor=((size - 1) // 2,) * 2)


def closed(mask: Picture, size: int) -> Picture:
    """With gaps narrower than `size` filled."""
    if size < 2:
        return mask
    there, back = _element(size, 3 < size < 8)
    return cv2.erode(cv2.dilate(mask, there), back, anchor=((size - 1) // 2,) * 2)


def share_of(chosen: Picture, among: Picture) -> float:
    return cv2.countNonZero(cv2.min(chosen, among)) / max(cv2.countNonZero(among), 1)
