"""Measures of a part's outline and rings. None depends on its size, or on which face is up."""

import math

import cv2
import numpy as np
from numba import njit

from models.base.pictures import Picture
from models.features.pose import MARGIN, Pose

F = np.float32
STATIONS = 16
END_STATIONS = 6
RAYS = 48
RIPPLES = 8
RINGS = 10


def silhouette(pose: Pose, cover: Picture) -> np.ndarray:
    """`cover` is the straightened mask. Each measure is scaled so that 0.1 is a plain difference."""
    hull_area = cv2.contourArea(cv2.convexHull(pose.outline)) + pose.length_px + pose.width_px
    return _silhouette(pose.outline, cover, pose.length_px, pose.width_px, pose.area_px, hull_area)


@njit(cache=True, nogil=True, error_model="numpy")
def _silhouette(
    outline: np.ndarray, cover: np.ndarray, length: float, width: float, area: float, hull_area: float
) -> np.ndarray:
    # Rows: the whole length; from the heavy end; from the light end. The ends are measured in
    # thicknesses, so that a tip looks the same on a long screw as on a short one.
    low, high = np.zeros((3, STATIONS), F) + F(1e9), np.zeros((3, STATIONS), F) - F(1e9)
    reach = np.zeros(RAYS, F)
    thickness = min(hull_area / length, length / 2)
    for i in range(len(outline)):
        along, across = outline[i, 0], outline[i, 1]
        depth = along + length / 2
        places = (
            depth / length * STATIONS,
            depth / thickness * END_STATIONS,
            (length - depth) / thickness * END_STATIONS,
        )
        for row in range(3):
            if 0 <= places[row] < STATIONS:
                station = int(places[row])
                low[row, station] = min(low[row, station], across)
                high[row, station] = max(high[row, station], across)
        x, y = along / length, across / width
        ray = int((math.atan2(y, x) / (2 * math.pi) + 1) * RAYS) % RAYS
        reach[ray] = max(reach[ray], math.sqrt(x * x + y * y))
    measures = np.zeros(6 + STATIONS + 2 * END_STATIONS + RIPPLES, F)
    enclosed = lopsided = two_ended = total = 0.0
    for station in range(STATIONS):
        span = max(high[0, station] - low[0, station] + 1, 0)
        measures[6 + station] = 0.5 * span / width
    for end in range(2):
        for station in range(END_STATIONS):
            span = max(high[end + 1, station] - low[end + 1, station] + 1, 0)
            measures[6 + STATIONS + end * END_STATIONS + station] = 0.5 * span * length / hull_area
    side = len(cover)
    for y in range(side):
        for x in range(side):
            here = np.int32(cover[y, x])
            total += here
            lopsided += abs(here - np.int32(cover[side - 1 - y, x]))
            two_ended += abs(here - np.int32(cover[y, side - 1 - x]))
    for ray in range(2 * RAYS):  # a small part has fewer edge pixels than there are rays
        if reach[ray % RAYS] == 0:
            reach[ray % RAYS] = reach[(ray - 1) % RAYS]
    for ray in range(RAYS):
        enclosed += reach[ray]
    for corners in range(2, 2 + RIPPLES):
        ripple, turn = 0j, 1 + 0j
        step = complex(math.cos(2 * math.pi * corners / RAYS), math.sin(2 * math.pi * corners / RAYS))
        for ray in range(RAYS):
            ripple, turn = ripple + reach[ray] * turn, turn * step
        measures[len(measures) - RIPPLES + corners - 2] = math.sqrt(abs(ripple) / (enclosed + 1e-9) + 0.002)
    measures[0] = 0.5 * math.log(length / width)
    measures[1] = area / (length * width)
    measures[2] = area / hull_area
    measures[3] = hull_area / (length * width)
    measures[4] = 0.5 * lopsided / (total + 1)
    measures[5] = 0.5 * two_ended / (total + 1)
    return measures


def rings(face: Picture, cover: Picture) -> np.ndarray:
    """For each ring about the middle: its cover, brightness, and change outwards and around."""
    return _rings(face, cover, len(face) / 2 / MARGIN).ravel()


@njit(cache=True, nogil=True, error_model="numpy", fastmath=True)
def _rings(face: np.ndarray, cover: np.ndarray, radius: float) -> np.ndarray:
    side = len(face)
    sums = np.zeros((RINGS + 1, 5), F)
    middle = F(side - 1) / F(2)
    for y in range(1, side - 1):
        for x in range(1, side - 1):
            out_x, out_y = F(x) - middle, F(y) - middle
            distance = np.sqrt(out_x * out_x + out_y * out_y) + F(1e-6)
            across, down = F(face[y, x + 1]) - F(face[y, x - 1]), F(face[y + 1, x]) - F(face[y - 1, x])
            ring = sums[min(int(distance * F(RINGS / radius)), RINGS)]
            ring[0] += 1
            ring[1] += F(cover[y, x])
            ring[2] += F(face[y, x])
            ring[3] += abs(across * out_x + down * out_y) / distance
            ring[4] += abs(across * out_y - down * out_x) / distance
    measures = np.zeros((4, RINGS + 1), F)
    for i in range(RINGS + 1):
        full = 255 * max(sums[i, 0], 1)
        measures[0, i], measures[1, i] = sums[i, 1] / full, sums[i, 2] / full
        measures[2, i], measures[3, i] = math.sqrt(sums[i, 3] / full), math.sqrt(sums[i, 4] / full)
    return measures
