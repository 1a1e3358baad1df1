"""Opening and closing of masks."""

from collections.abc import Callable
from functools import cache

import cv2
import numpy as np

from models.base.pictures import Picture


@cache
def _element(size: int) -> np.ndarray:
    # A square is far quicker, and at these sizes nearly a disc.
    return cv2.getStructuringElement(cv2.MORPH_ELLIPSE if 3 < size < 24 else cv2.MORPH_RECT, (size, size))


def grow(mask: Picture, size: int) -> Picture:
    return cv2.dilate(mask, np.ones((size, size), np.uint8))


def opened(mask: Picture, size: int) -> Picture:
    """Without whatever is narrower than `size`."""
    return _twice(cv2.erode, cv2.dilate, mask, size)


def closed(mask: Picture, size: int) -> Picture:
    """With gaps narrower than `size` filled."""
    return _twice(cv2.dilate, cv2.erode, mask, size)


def _twice(
    first: Callable[..., Picture], second: Callable[..., Picture], mask: Picture, size: int
) -> Picture:
    if size < 2:
        return mask
    # Mirrored on the way back, so that an even size shifts nothing.
    element, back = _element(size), (size - 1) // 2
    return second(first(mask, element), element[::-1, ::-1].copy(), anchor=(back, back))


def share_of(chosen: Picture, among: Picture) -> float:
    return cv2.countNonZero(cv2.min(chosen, among)) / max(cv2.countNonZero(among), 1)
