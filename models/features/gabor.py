"""Texture, as the energy that a bank of Gabor filters finds in each region of a picture."""

from functools import cache

import cv2
import numpy as np

from models.base.pictures import Picture

SIDE_PX = 32
WAVELENGTHS_PX = (3.0, 6.0, 12.0)
DIRECTIONS = 6
CELLS = 4


def gabor(grey: Picture) -> np.ndarray:
    """The mean response by wavelength, direction, row and column of cells, flat."""
    from scipy import fft

    small = cv2.resize(grey, (SIDE_PX, SIDE_PX), interpolation=cv2.INTER_AREA).astype(np.float32)
    responses = np.abs(fft.ifft2(fft.fft2(small - small.mean()) * _bank()))
    cells = cv2.resize(
        responses.reshape(-1, SIDE_PX), (CELLS, len(responses) * CELLS), interpolation=cv2.INTER_AREA
    )
    return cells.ravel()


@cache
def gabor_mirror() -> np.ndarray:
    """Where each value of `gabor` goes when the picture is turned upside down."""
    places = np.arange(len(_bank()) * CELLS**2).reshape(-1, DIRECTIONS, CELLS, CELLS)
    return np.roll(places[:, ::-1, ::-1], 1, axis=1).ravel()


@cache
def _bank() -> np.ndarray:
    """In the frequency domain a Gabor filter is a Gaussian about its frequency."""
    down, across = np.meshgrid(*[np.fft.fftfreq(SIDE_PX)] * 2, indexing="ij")
    centres = [
        np.exp(1j * np.pi * turn / DIRECTIONS) / wavelength
        for wavelength in WAVELENGTHS_PX
        for turn in range(DIRECTIONS)
    ]
    offsets = [np.abs(across + 1j * down - centre) / (0.3 * abs(centre)) for centre in centres]
    return np.exp(-0.5 * np.square(offsets)).astype(np.float32)
