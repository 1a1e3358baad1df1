"""Takes out the moving bands that mains light draws in the pictures of a rolling shutter."""

from collections.abc import Sequence
from typing import Self

import cv2
import numba
import numpy as np

from models.base.pictures import Picture

ROWS, COLUMNS = 72, 48
LEAST_DEPTH = 0.025
CYCLES = np.geomspace(0.7, 8, 80)
"""The bands in a picture's height that are tried."""


class Bands:
    """A wave of one length down the picture, whose depth and place are read anew in each frame."""

    def __init__(self, usual: np.ndarray, cycles: float) -> None:
        self._usual, self._cycles = usual, cycles

    @classmethod
    def find(cls, pictures: Sequence[Picture]) -> Self | None:
        """Unlike rows of parts, bands are a pure wave, and as deep on the left as on the right."""
        levels = np.stack([_levels(picture) for picture in pictures])
        changes = levels - np.median(levels, axis=0)
        thirds = np.stack([np.median(third, axis=2) for third in np.split(changes, 3, axis=2)])
        thirds -= thirds.mean(axis=2, keepdims=True)
        rows = thirds.mean(axis=0)
        if rows.std() < LEAST_DEPTH / 2:
            return None
        fits = [rows @ _waves(cycles, ROWS) @ np.linalg.pinv(_waves(cycles, ROWS)) for cycles in CYCLES]
        misses = [((thirds - fit) ** 2).mean() for fit in fits]
        if min(misses) > 0.15 * rows.var():
            return None
        bands = cls(np.median(levels, axis=0), float(CYCLES[np.argmin(misses)]))
        # The median of so few frames still holds some of the wave.
        waves = _waves(bands._cycles, ROWS)[:, 1:]
        bands._usual = np.median([each - (waves @ bands._depths(each))[:, None] for each in levels], axis=0)
        return bands

    def remove(self, picture: Picture) -> Picture:
        gains = np.exp(-_waves(self._cycles, len(picture))[:, 1:] @ self._depths(_levels(picture)))
        return _scale_rows(picture.reshape(len(picture), -1), gains.astype(np.float32)).reshape(picture.shape)

    def _depths(self, levels: np.ndarray) -> np.ndarray:
        rows, waves = np.median(levels - self._usual, axis=1), _waves(self._cycles, ROWS)
        trust = np.ones(ROWS)
        for _ in range(3):  # rows that parts fill have no say
            depths = np.linalg.lstsq(waves * trust[:, None], rows * trust)[0]
            trust = 1 / (1 + ((rows - waves @ depths) / 0.05) ** 2)
        return depths[1:]


def _levels(picture: Picture) -> np.ndarray:
    small = cv2.resize(
        cv2.resize(picture, (4 * COLUMNS, 2 * ROWS)), (COLUMNS, ROWS), interpolation=cv2.INTER_AREA
    )
    return np.log(np.atleast_3d(small).mean(axis=2, dtype=np.float32) + 1)


def _waves(cycles: float, rows: int) -> np.ndarray:
    """With the second harmonic, which the logarithm of a wave has."""
    angles = 2 * np.pi * cycles * (np.arange(rows) + 0.5) / rows
    return np.column_stack([np.ones(rows), *(wave(n * angles) for n in (1, 2) for wave in (np.sin, np.cos))])


@numba.njit(cache=True, nogil=True, fastmath=True)
def _scale_rows(rows: np.ndarray, gains: np.ndarray) -> np.ndarray:
    scaled = np.empty_like(rows)
    for y in range(rows.shape[0]):
        for x in range(rows.shape[1]):
            scaled[y, x] = np.uint8(min(rows[y, x] * gains[y] + np.float32(0.5), np.float32(255)))
    return scaled
