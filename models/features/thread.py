"""The pitch of a thread, knurl or flute along a part's shank, as a share of the part's thickness."""

import math
from functools import cache

import numpy as np
from numba import njit

from models.base.pictures import Picture
from models.features.pose import ELONGATED, Pose

F = np.float32
STEPS_A_THICKNESS = 23
THREAD_WINDOW = 64
PITCH_BANDS = (1, 2, 4, 6, 9, 13, 20)
"""Where each band starts, in repeats a window."""
SMOOTH = 4.0
"""A ripple of fewer grey levels than this counts as none."""


def thread(grey: Picture, pose: Pose) -> np.ndarray:
    """How the ripple of brightness along a part's middle is shared between pitches, coarse to fine."""
    thickness = pose.area_px / pose.length_px
    steps = min(max(int(0.7 * pose.length_px / thickness * STEPS_A_THICKNESS), 24), 4 * THREAD_WINDOW)
    # A compact part has no shank: the line would only cross its hole.
    shank = min(pose.length_px / pose.width_px - ELONGATED, 0.3) / 0.3
    if shank <= 0:
        return np.zeros(len(PITCH_BANDS), F)
    return shank * _thread(
        grey, pose.x, pose.y, pose.angle, pose.length_px, thickness, steps, *_pitch_waves()
    )


@cache
def _pitch_waves() -> tuple[np.ndarray, np.ndarray]:
    """Tapered cosines and sines, and the band that each belongs to."""
    repeats = np.arange(1, THREAD_WINDOW // 2)
    angles = np.outer(repeats, 2 * np.pi * np.arange(THREAD_WINDOW) / THREAD_WINDOW)
    waves = np.stack([np.cos(angles), np.sin(angles)]) * np.hanning(THREAD_WINDOW)
    return waves.astype(F), np.searchsorted(PITCH_BANDS, repeats, "right") - 1


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _thread(
    grey: np.ndarray,
    x: float,
    y: float,
    angle: float,
    length: float,
    thickness: float,
    steps: int,
    waves: np.ndarray,
    bands: np.ndarray,
) -> np.ndarray:
    cos, sin = math.cos(angle), math.sin(angle)
    line = np.zeros(max(steps, THREAD_WINDOW), F)
    for step in range(steps):
        along = length * (0.7 * (step + 0.5) / steps - 0.3)  # past the head, and short of the tip
        for lane in range(4):
            across = thickness * (lane - 1.5) / 8
            column = min(max(x + along * cos - across * sin, 0), grey.shape[1] - 1)
            row = min(max(y + along * sin + across * cos, 0), grey.shape[0] - 1)
            left, top = int(column), int(row)
            right, bottom = min(left + 1, grey.shape[1] - 1), min(top + 1, grey.shape[0] - 1)
            above = grey[top, left] * (1 - column + left) + grey[top, right] * (column - left)
            below = grey[bottom, left] * (1 - column + left) + grey[bottom, right] * (column - left)
            line[step] += above * (1 - row + top) + below * (row - top)
    powers, total = np.zeros(len(PITCH_BANDS), F), F(0)
    for start in range(0, len(line) - THREAD_WINDOW + 1, THREAD_WINDOW // 4):
        window, mean = line[start : start + THREAD_WINDOW], F(0)
        filled = min(steps, THREAD_WINDOW)
        for i in range(filled):
            mean += window[i] / F(filled)
        for wave in range(len(bands)):
            even = odd = F(0)
            for i in range(filled):
                even += (window[i] - mean) * waves[0, wave, i]
                odd += (window[i] - mean) * waves[1, wave, i]
            powers[bands[wave]] += even * even + odd * odd
        total += F(SMOOTH * THREAD_WINDOW) ** 2
    for band in range(len(powers)):
        total += powers[band]
    for band in range(len(powers)):
        powers[band] = np.sqrt(powers[band] / total)
    return powers
