"""Finds the moving belt in the picture.

Over time, the median of a moving belt is smooth, whatever its texture, and its rails are sharp edges. The
belt is the smooth region in which things keep passing. A shaking camera shows nothing new, and is ignored.
"""

import math
from collections.abc import Iterable, Sequence

import cv2
import numpy as np

from edge.calibration import Polygon
from edge.parts import Footprint
from edge.vision.geometry import Box
from models.base.pictures import Picture, as_colour

SIDE_PX = 320
SAMPLES = 48
EDGE = 0.09
"""A step of this share in the median picture, over three of its pixels, is something that stands still."""
CHANGE = 0.02
"""The least change of brightness, as a share, that is not noise."""
LIKE_BELT = 0.12
SEAM_PX = 13
"""Lengthwise ribs and rows of holes that are narrower than this do not divide the belt."""
EDGE_SHARE = 0.06
"""Of the belt's width: the most that its edge is taken to wander."""


def find_belt(pictures: Iterable[Picture]) -> tuple[Box, list[Polygon]] | None:
    """The ROI, and the belt's outline if it does not fill that. None if nothing moves."""
    samples, size = _thinned(pictures)
    levels = np.stack(samples).astype(np.float32)
    probes = levels[:, ::4, ::4] + 1
    flicker = np.median(probes / np.median(probes, axis=0), axis=(1, 2), keepdims=True)
    logs = np.log(levels / flicker + 24)
    still = np.median(logs, axis=0)
    edges = cv2.morphologyEx(cv2.GaussianBlur(still, (3, 3), 0), cv2.MORPH_GRADIENT, None).max(axis=2) > EDGE
    smooth = cv2.morphologyEx(np.uint8(~edges), cv2.MORPH_OPEN, None)
    belt = _belt_among(smooth, _changes(logs, still), still)
    return None if belt is None else _outline(belt, size)


def without_wandering_edges(roi: Box, vertical: bool, cut_off: Sequence[Footprint], mm_per_px: float) -> Box:
    """A belt's edge moves like the belt, so it gets into the ROI. It then shows as slivers along a side."""
    first = low = roi[not vertical]
    last = high = first + roi[2 + (not vertical)]
    reach = EDGE_SHARE * (last - first)
    slivers = [
        (each.across_mm[0] / mm_per_px, each.across_mm[1] / mm_per_px)
        for each in cut_off
        if each.length_mm > 2.5 * (each.across_mm[1] - each.across_mm[0])
    ]
    if len(inner := [side for _, side in slivers if side < first + reach]) > 1:
        low = math.ceil(max(inner))
    if len(inner := [side for side, _ in slivers if side > last - reach]) > 1:
        high = math.floor(min(inner))
    x, y, w, h = roi
    return (low, y, high - low, h) if vertical else (x, low, w, high - low)


def _thinned(pictures: Iterable[Picture]) -> tuple[list[Picture], tuple[int, int]]:
    """Small copies, spread evenly over footage of any length; and the full size."""
    samples: list[Picture] = []
    every = 1
    for place, picture in enumerate(pictures):
        size = picture.shape[1], picture.shape[0]
        if place % every == 0:
            shrink = min(1.0, SIDE_PX / max(size))
            samples.append(as_colour(cv2.resize(picture, None, None, shrink, shrink, cv2.INTER_AREA)))
        if len(samples) == 2 * SAMPLES:
            samples, every = samples[::2], 2 * every
    return samples, size


def _changes(logs: np.ndarray, still: np.ndarray) -> np.ndarray:
    """For each picture and pixel, how far it lies outside what its neighbours show in the still picture."""
    lowest, highest = cv2.erode(still, None, iterations=2), cv2.dilate(still, None, iterations=2)
    changes = []
    for log in logs:
        slow = cv2.blur(log - still, (41, 41))  # shadows of people, and the camera's own exposure
        readings = (cv2.GaussianBlur(reading, (3, 3), 0) for reading in (log, log - slow))
        changes.append(np.minimum(*(np.maximum(r - highest, lowest - r).mean(axis=2) for r in readings)))
    return np.stack(changes)


def _belt_among(smooth: np.ndarray, changes: np.ndarray, still: np.ndarray) -> np.ndarray | None:
    """The busiest smooth region, with the neighbours that look alike, are lanes beside it or never rest."""
    count, regions, boxes, _ = cv2.connectedComponentsWithStats(smooth, connectivity=4)
    areas = boxes[:, cv2.CC_STAT_AREA].clip(1)
    traffic = np.bincount(regions.ravel(), (changes - CHANGE).clip(0, 0.3).mean(axis=0).ravel(), count)
    traffic[0] = 0
    best = int(traffic.argmax())
    if (changes[:, regions == best] > CHANGE).any(axis=0).mean() < 0.01 or not best:
        return None
    colours = np.stack([np.bincount(regions.ravel(), plane.ravel(), count) for plane in cv2.split(still)], 1)
    colours = colours / areas[:, None]
    alike = (np.abs(colours - colours[best]).max(axis=1) < LIKE_BELT) & (areas > 0.04 * regions.size)
    upright = boxes[best, cv2.CC_STAT_HEIGHT] > boxes[best, cv2.CC_STAT_WIDTH]
    lengths = boxes[:, cv2.CC_STAT_HEIGHT if upright else cv2.CC_STAT_WIDTH]
    alike |= (traffic / areas > 0.2 * traffic[best] / areas[best]) & (lengths > 0.8 * lengths[best])
    alike[[0, best]] = False, True
    usual = np.quantile(changes, 0.7, axis=0)
    textured = np.quantile(usual[regions == best], 0.25) > CHANGE
    # Beside a plain belt, faint changes are reflections; and short patches are hands or machinery.
    restless = np.uint8(usual > (CHANGE if textured else 4 * CHANGE))
    strip = np.ones((2, int(lengths[best]) // 5 + 1))
    restless = cv2.morphologyEx(restless, cv2.MORPH_CLOSE, None)
    lanes = np.uint8(alike[regions]) | cv2.morphologyEx(
        restless, cv2.MORPH_OPEN, strip.T if upright else strip
    )
    lanes = cv2.morphologyEx(lanes, cv2.MORPH_CLOSE, np.ones((SEAM_PX, SEAM_PX)))
    _, groups = cv2.connectedComponents(lanes, connectivity=4)
    return (groups == groups[regions == best][0]).astype(np.uint8)


def _outline(belt: np.ndarray, size: tuple[int, int]) -> tuple[Box, list[Polygon]]:
    # The edge that ends a smooth region reaches a pixel into it.
    belt = cv2.resize(cv2.dilate(belt, None), size, interpolation=cv2.INTER_NEAREST)
    contours, _ = cv2.findContours(belt, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    hull = cv2.approxPolyDP(cv2.convexHull(np.concatenate(contours)), max(size) / SIDE_PX, True)
    x, y, w, h = cv2.boundingRect(hull)
    fills = cv2.contourArea(hull) > 0.995 * (w - 1) * (h - 1)
    return (x, y, w, h), [] if fills else [[(x, y) for x, y in hull[:, 0].tolist()]]
