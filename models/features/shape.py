"""Measures of a part's outline and rings. None depends on its size, or on which face is up."""

import math
from functools import cache

import cv2
import numpy as np
from numba import njit

from models.base.pictures import Picture
from models.features.histograms import half_turns
from models.features.pose import MARGIN, Pose

F = np.float32
STATIONS = 16
END_STATIONS = 6
RAYS = 48
HULL_POINTS = 128
RIPPLES = 8
"""A silhouette ends with the ripples that repeat 2 to 9 times a turn."""
RINGS = 14
RING_RIPPLES = 13


def silhouette(pose: Pose) -> np.ndarray:
    """Proportions, widths along the part, widths near each end, and the ripples of its radius.

    Each is scaled so that 0.1 is a plain difference.
    """
    length, width = pose.length_px, pose.width_px
    hull = cv2.convexHull(pose.outline[:: len(pose.outline) // HULL_POINTS + 1].copy())
    hull_area = cv2.contourArea(hull) + length + width  # the outline runs through the middles of pixels
    return _silhouette(pose.outline, length, width, pose.area_px, hull_area, _waves(RIPPLES + 2))


def rings(face: Picture) -> np.ndarray:
    """For each ring about the middle of a straightened part, how strongly it repeats 0 to 12 times a turn."""
    return _ripples(cv2.remap(face, *_ring_places(len(face)), cv2.INTER_LINEAR), _waves(RING_RIPPLES)).ravel()


@cache
def _ring_places(side_px: int) -> tuple[np.ndarray, np.ndarray]:
    radii = (np.arange(RINGS) + 0.5) / RINGS * 1.15 * side_px / 2 / MARGIN
    places = np.outer(radii, np.exp(2j * np.pi * np.arange(RAYS) / RAYS))
    middle = (side_px - 1) / 2
    return (places.real + middle).astype(F), (places.imag + middle).astype(F)


@cache
def _waves(count: int) -> np.ndarray:
    """Cosines and sines for the first Fourier terms of a ring."""
    angles = np.outer(np.arange(count), 2 * np.pi * np.arange(RAYS) / RAYS)
    return (np.stack([np.cos(angles), np.sin(angles)]) / RAYS).astype(F)


@njit(cache=True, nogil=True, fastmath=True)
def _ripples(circles: np.ndarray, waves: np.ndarray) -> np.ndarray:
    """Square roots of Fourier magnitudes, which do not change when a circle turns or is mirrored."""
    ripples = np.zeros((len(circles), waves.shape[1]), F)
    for ring in range(len(circles)):
        for repeats in range(waves.shape[1]):
            even = odd = F(0)
            for ray in range(RAYS):
                even += F(circles[ring, ray]) * waves[0, repeats, ray]
                odd += F(circles[ring, ray]) * waves[1, repeats, ray]
            ripples[ring, repeats] = np.sqrt(np.sqrt(even * even + odd * odd) / F(128))
    return ripples


@njit(cache=True, nogil=True, error_model="numpy")
def _silhouette(
    outline: np.ndarray, length: float, width: float, area: float, hull_area: float, waves: np.ndarray
) -> np.ndarray:
    # Rows: the whole length; from the heavy end; from the light end. The ends are measured in
    # thicknesses, so that a tip looks the same on a long screw as on a short one.
    low, high = np.zeros((3, STATIONS), F), np.zeros((3, STATIONS), F)
    seen, reach = np.zeros((3, STATIONS), F), np.zeros(RAYS, F)
    end_scale = END_STATIONS / min(hull_area / length, length / 2)
    for i in range(len(outline)):
        along, across = outline[i, 0], outline[i, 1]
        depth = along + length / 2
        for row, place in enumerate(
            (depth / length * STATIONS, depth * end_scale, (length - depth) * end_scale)
        ):
            if 0 <= place < STATIONS:
                station = int(place)
                first = seen[row, station] == 0
                low[row, station] = across if first else min(low[row, station], across)
                high[row, station] = across if first else max(high[row, station], across)
                seen[row, station] = 1
        x, y = F(along / length), F(across / width)
        ray = int(half_turns(x, y) * F(RAYS / 2) + F(0.5)) % RAYS
        reach[ray] = max(reach[ray], np.sqrt(x * x + y * y))
    measures = np.zeros(5 + STATIONS + 2 * END_STATIONS + RIPPLES, F)
    measures[0] = 0.5 * math.log(length / width)
    measures[1] = area / (length * width)
    measures[2] = area / hull_area
    measures[3] = hull_area / (length * width)
    at = 5
    for row in range(3):
        span = 0.0
        for station in range(END_STATIONS if row else STATIONS):
            if seen[row, station]:  # a small part has fewer pixels than there are stations
                span = high[row, station] - low[row, station] + 1
            measures[at] = 0.5 * span / (hull_area / length if row else width)
            at += 1
    for station in range(STATIONS):
        measures[4] += abs(high[0, station] + low[0, station]) / (width * STATIONS)
    for ray in range(2 * RAYS):
        if reach[ray % RAYS] == 0:
            reach[ray % RAYS] = reach[(ray - 1) % RAYS]
    for repeats in range(2, waves.shape[1]):
        even = odd = total = 1e-9
        for ray in range(RAYS):
            even, odd = even + reach[ray] * waves[0, repeats, ray], odd + reach[ray] * waves[1, repeats, ray]
            total += reach[ray] / RAYS
        measures[at + repeats - 2] = math.sqrt(math.hypot(even, odd) / total + 0.002)
    return measures
