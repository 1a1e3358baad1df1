"""Measures of a part's outline, rings and thread. None depends on its size, or on which face is up."""

import math
from functools import cache

import cv2
import numpy as np
from numba import njit

from models.base.pictures import Picture
from models.features.texture import half_turns
from models.geometry import ELONGATED, MARGIN, Pose

F = np.float32
STATIONS = 16
END_STATIONS = 6
RAYS = 48
HULL_POINTS = 128
RIPPLES = 8
"""A silhouette ends with the ripples that repeat 2 to 9 times a turn."""
RINGS = 14
RING_RIPPLES = 13
ZONES = 8

STEPS_A_THICKNESS = 23
THREAD_WINDOW = 64
PITCH_BANDS = (1, 2, 4, 6, 9, 13, 20)
"""Where each band starts, in repeats a window."""
SMOOTH = 4.0
"""A ripple of fewer grey levels than this counts as none."""


def silhouette(pose: Pose) -> tuple[np.ndarray, np.ndarray]:
    """Proportions, widths along the part, widths near each end, and the ripples of its radius.

    Each is scaled so that 0.1 is a plain difference.
    Also gives that radius, with the part stretched to a square.
    """
    length, width = pose.length_px, pose.width_px
    hull = cv2.convexHull(pose.outline[:: len(pose.outline) // HULL_POINTS + 1].copy())
    hull_area = cv2.contourArea(hull) + length + width  # the outline runs through the middles of pixels
    return _silhouette(pose.outline, length, width, pose.area_px, hull_area, _waves(RIPPLES + 2))


def rings(face: Picture) -> np.ndarray:
    """For each ring about the middle of a straightened part, how strongly it repeats 0 to 12 times a turn."""
    return _ripples(cv2.remap(face, *_ring_places(len(face)), cv2.INTER_LINEAR), _waves(RING_RIPPLES)).ravel()


def relief(face: Picture) -> np.ndarray:
    """For each zone about a straightened part's middle: its share of part, its steps, and its darkest."""
    return _relief(face, _zones(len(face)))


@cache
def _zones(side_px: int) -> np.ndarray:
    away = np.hypot(*np.indices((side_px, side_px)) - (side_px - 1) / 2) / (side_px / 2 / MARGIN)
    return np.minimum(away * (ZONES - 1), ZONES - 1).astype(np.uint8)


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _relief(face: Picture, zones: Picture) -> np.ndarray:
    pixels, inside, steps = np.zeros(ZONES, F) + F(1), np.zeros(ZONES, F) + F(1), np.zeros(ZONES, F)
    steepest, darkest = np.zeros(ZONES, F), np.zeros(ZONES, F) + F(120)
    for y in range(2, len(face) - 2):
        for x in range(2 + y % 2, len(face) - 2, 2):
            zone = zones[y, x]
            pixels[zone] += 1
            if (
                min(face[y - 2, x], face[y + 2, x], face[y, x - 2], face[y, x + 2]) > 30
            ):  # clear of its outline
                step = abs(F(face[y, x + 1]) - F(face[y, x - 1])) + abs(F(face[y + 1, x]) - F(face[y - 1, x]))
                inside[zone], steps[zone] = inside[zone] + 1, steps[zone] + step
                steepest[zone], darkest[zone] = max(steepest[zone], step), min(darkest[zone], F(face[y, x]))
    levels = np.log(steps / inside + F(3)), np.log(steepest + F(10)), np.log(darkest + F(10)) * F(3)
    return np.concatenate((inside / pixels * F(3), *levels))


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
) -> tuple[np.ndarray, np.ndarray]:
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
    return measures, reach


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
